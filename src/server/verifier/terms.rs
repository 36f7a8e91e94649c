//! What a call is judged by: the server's settings, its `start` message and its registration, taken together.

use prost::Message;

use crate::call::CallSettings;
use crate::ids::SpeakerId;
use crate::server::api;
use crate::server::config::Config;
use crate::server::error::ServerError;
use crate::server::messages::convert;
use crate::signals::SignalSettings;
use crate::store::{PhoneCall, Refusal, StoreError};

pub struct Terms {
    pub settings: CallSettings,
    pub speaker: Option<SpeakerId>,
    pub holds_speech: bool,
    pub with_log_likelihoods: bool,
}

impl Terms {
    /// The strictest policy holds, and an option is on if either side asks for it.
    pub fn new(config: &Config, start: &api::Start, registration: Option<&PhoneCall>) -> Result<Self, ServerError> {
        let options = registration.map_or(&[][..], |call| &call.options);
        let registered = api::Start::decode(options).map_err(|_| StoreError::Damaged("registration"))?;
        let own_claim = convert::optional("start.speaker_id", &start.speaker_id)?;
        let registered_claim = registration.and_then(|call| call.speaker.clone());
        if own_claim.as_ref().zip(registered_claim.as_ref()).is_some_and(|(own, registered)| own != registered) {
            return Err(Refusal::OtherClaim.into());
        }
        let policy = convert::policy("policy", registered.policy, config.policy)?;
        let settings = CallSettings {
            format: convert::audio_format("start.format", start.format)?,
            policy: convert::policy("start.policy", start.policy, policy)?,
            continuous: start.continuous || registered.continuous,
            signals: SignalSettings {
                detects_replay: config.signals.replay,
                detects_speaker_change: config.signals.speaker_change,
                ..SignalSettings::ALL
            },
        };
        Ok(Self {
            settings,
            speaker: own_claim.or(registered_claim),
            holds_speech: start.hold_speech || registered.hold_speech,
            with_log_likelihoods: start.include_log_likelihoods,
        })
    }
}
