//! What a call asks of its decision.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::features::BLOCK_FRAMES;

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("the false-accept rate is a fraction from {} to {}, not {}", RATES.start(), RATES.end(), .0)]
    Rate(f64),
    #[error(
        "the least and most speech must lie in that order from {:?} to {:?}",
        Policy::LEAST_SPEECH,
        Policy::MOST_SPEECH
    )]
    Speech,
}

const RATES: RangeInclusive<f64> = 0.0001..=0.1;

/// The share of impostors' calls that may end in an accept.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct FalseAcceptRate(f64);

impl FalseAcceptRate {
    pub fn new(fraction: f64) -> Result<Self, PolicyError> {
        RATES.contains(&fraction).then_some(Self(fraction)).ok_or(PolicyError::Rate(fraction))
    }

    pub fn fraction(self) -> f64 {
        self.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Policy {
    false_accept_rate: FalseAcceptRate,
    least_speech: Duration,
    most_speech: Duration,
}

/// A policy in force, with the name of the operator's policy that it was made from, if any.
#[derive(Debug, Clone, PartialEq)]
pub struct NamedPolicy {
    pub name: Option<String>,
    pub policy: Policy,
}

impl From<Policy> for NamedPolicy {
    fn from(policy: Policy) -> Self {
        Self { name: None, policy }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            false_accept_rate: FalseAcceptRate(0.01),
            least_speech: Self::LEAST_SPEECH,
            most_speech: Self::MOST_SPEECH,
        }
    }
}

impl Policy {
    /// Thresholds are calibrated over every look from this much speech to [`Self::MOST_SPEECH`].
    pub const LEAST_SPEECH: Duration = Duration::from_secs(2);
    pub const MOST_SPEECH: Duration = Duration::from_secs(15);
    /// No policy can use more blocks of speech than this, so no more are kept.
    pub const MOST_BLOCKS: usize = Self::MOST_SPEECH.as_secs() as usize * 100 / BLOCK_FRAMES;

    pub fn new(rate: FalseAcceptRate, least_speech: Duration, most_speech: Duration) -> Result<Self, PolicyError> {
        [Self::LEAST_SPEECH, least_speech, most_speech, Self::MOST_SPEECH]
            .is_sorted()
            .then_some(Self { false_accept_rate: rate, least_speech, most_speech })
            .ok_or(PolicyError::Speech)
    }

    pub fn at_rate(false_accept_rate: FalseAcceptRate) -> Self {
        Self { false_accept_rate, ..Self::default() }
    }

    /// The stricter of the two in each respect. More speech means more looks, so a higher most is the looser.
    pub fn tightened(self, asked: Self) -> Self {
        let least_speech = self.least_speech.max(asked.least_speech);
        Self {
            false_accept_rate: FalseAcceptRate(self.false_accept_rate.0.min(asked.false_accept_rate.0)),
            least_speech,
            most_speech: self.most_speech.min(asked.most_speech).max(least_speech),
        }
    }

    /// The policy for each of this many speakers, so that the rate holds for a claim of them all together.
    pub fn shared_by(self, speakers: usize) -> Self {
        Self { false_accept_rate: FalseAcceptRate(self.false_accept_rate.0 / speakers as f64), ..self }
    }

    pub fn false_accept_rate(self) -> FalseAcceptRate {
        self.false_accept_rate
    }

    pub fn least_speech(self) -> Duration {
        self.least_speech
    }

    pub fn most_speech(self) -> Duration {
        self.most_speech
    }
}
