//! What a call reports, and what it asks for.

use std::sync::Arc;
use std::time::Duration;

use crate::bundle::BundleFile;
use crate::decision::{Assessment, AudioDoubt, Evidence, Reason, Scores};
use crate::engine::{SlowResult, SlowWork};
use crate::features::duration_of;
use crate::signals::{Alert, Verdict};

/// Slow work that a call waits for.
pub struct Request {
    pub(super) bundle: Arc<BundleFile>,
    pub(super) work: SlowWork,
}

impl Request {
    pub fn run(self) -> SlowResult {
        self.work.run(&self.bundle.engine)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// After each half second of speech.
    Score(Score),
    /// Once for each check.
    Decision(Decision),
    /// A signal has found something after the decision, by this point of the audio.
    Alert { alert: Alert, audio: Duration },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Score {
    /// The place in the claim of the speaker whom it is for.
    pub holder: usize,
    pub scores: Scores,
    /// The log-likelihood ratio that an accept needs now.
    pub threshold: f32,
    pub evidence: Evidence,
    pub speech: Duration,
    /// How far into the audio the scored speech reaches.
    pub audio: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decision {
    pub reason: Reason,
    /// The place in the claim of the speaker who matched, or came nearest.
    pub holder: usize,
    pub doubt: Option<AudioDoubt>,
    /// All zero where no speech was scored.
    pub scores: Scores,
    /// The log-likelihood ratio that an accept needed.
    pub threshold: f32,
    pub speech: Duration,
    pub audio: Duration,
}

impl Decision {
    pub(super) fn new(
        &Verdict { reason, doubt, .. }: &Verdict,
        holder: usize,
        Assessment { frames, scores, threshold, .. }: Assessment,
        audio: Duration,
    ) -> Self {
        Self { reason, holder, doubt, scores, threshold, speech: duration_of(frames), audio }
    }
}
