//! What a call is started with.

use crate::audio::AudioFormat;
use crate::decision::Policy;
use crate::signals::SignalSettings;

#[derive(Debug, Clone, Copy)]
pub struct CallSettings {
    pub format: AudioFormat,
    pub policy: Policy,
    /// Whether scores go on after the decision.
    pub continuous: bool,
    pub signals: SignalSettings,
}

impl CallSettings {
    /// With every signal on.
    pub fn new(format: AudioFormat) -> Self {
        Self { format, policy: Policy::default(), continuous: false, signals: SignalSettings::ALL }
    }
}
