//! What a call reports.

use std::time::Duration;

use crate::decision::{Evidence, Reason, Scores};

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// After each half second of speech.
    Score(Score),
    /// Exactly once.
    Decision(Decision),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Score {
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
    /// All zero where no speech was scored.
    pub scores: Scores,
    /// The log-likelihood ratio that an accept needed.
    pub threshold: f32,
    pub speech: Duration,
    pub audio: Duration,
}
