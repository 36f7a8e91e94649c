//! What every signal sees of a call, and how it answers.

use crate::bundle::Bundle;
use crate::claim::{Claim, Probe};
use crate::decision::{AudioDoubt, Reason, lead};
use crate::engine::Totals;
use crate::features::SpeechBlock;
use crate::ids::FraudsterId;

/// A call as it stands.
#[derive(Clone, Copy)]
pub struct CallSoFar<'a> {
    pub bundle: &'a Bundle,
    pub claim: &'a Claim,
    /// All the scored speech, without its samples. It is empty once the call is decided.
    pub speech: &'a [SpeechBlock],
    /// For the claim's models.
    pub totals: &'a Totals,
}

impl<'a> CallSoFar<'a> {
    /// The speech so far, to look for in a list.
    pub fn probe(&self) -> Option<Probe<'a>> {
        Some(Probe::with_sketch(self.bundle, self.speech, self.totals.sketch(&self.bundle.engine, self.speech).ok()?))
    }

    /// Whether the latest block is the first that counts. Scoring may have started again with it.
    pub fn has_just_begun(&self) -> bool {
        self.speech.len() == 1
    }

    /// The claimed model's lead over its cohort, summed over the frames.
    pub fn summed_lead(&self) -> f64 {
        lead(&self.totals.frame_ratios)
    }
}

/// A block that has just been scored.
#[derive(Clone, Copy)]
pub struct ScoredBlock<'a> {
    pub block: &'a SpeechBlock,
    /// What it added to [`CallSoFar::summed_lead`].
    pub lead: f32,
    /// The similarity to the claimed speaker of just the last few blocks, where the engine has measured one.
    pub segment_similarity: Option<f32>,
}

/// The verdict that the evidence alone would give.
#[derive(Clone, Copy)]
pub struct Proposal {
    pub reason: Reason,
    /// Whether more speech may still be heard. If not, a signal that asks to wait is taken to pass.
    pub can_wait: bool,
    pub has_hung_up: bool,
}

pub enum Answer {
    Pass,
    Wait,
    Veto(Verdict),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub reason: Reason,
    /// Whom a watchlist hit was on.
    pub fraudster: Option<FraudsterId>,
    pub doubt: Option<AudioDoubt>,
}

impl Verdict {
    pub fn doubting(reason: Reason, doubt: AudioDoubt) -> Self {
        Self { doubt: Some(doubt), ..reason.into() }
    }
}

impl From<Reason> for Verdict {
    fn from(reason: Reason) -> Self {
        Self { reason, fraudster: None, doubt: (reason == Reason::DifferentLine).then_some(AudioDoubt::DifferentLine) }
    }
}

/// Something that a signal has found after the verdict.
#[derive(Debug, Clone, PartialEq)]
pub enum Alert {
    /// Someone else has taken over an accepted call.
    SpeakerChange,
    /// The voice of this entry has been heard.
    Watchlist(FraudsterId),
}

pub trait Signal: Send + Sync {
    /// Whether `block` may be scored.
    fn admits(&mut self, _claim: &Claim, _block: &SpeechBlock) -> bool {
        true
    }

    /// Whether all the speech so far was not the caller's, so that scoring must start again.
    fn disowns(&self, _call: CallSoFar) -> bool {
        false
    }

    /// Whether blocks must still carry their samples.
    fn needs_samples(&self) -> bool {
        false
    }

    /// Whether it wants segments' similarities now. After the verdict, the engine otherwise measures only a few.
    fn needs_segments(&self) -> bool {
        false
    }

    fn observe(&mut self, _call: CallSoFar, _scored: ScoredBlock) -> Option<Alert> {
        None
    }

    fn review(&mut self, _call: CallSoFar, _proposal: Proposal) -> Answer {
        Answer::Pass
    }

    /// Takes the call's verdict, and returns whether it goes on watching.
    fn outlasts(&mut self, _call: CallSoFar, _verdict: Reason) -> bool {
        false
    }
}
