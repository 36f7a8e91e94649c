//! Ends a call as poor audio where it is clipped, drowned or unlike anything in training, or its true sample rate is a
//! neighbour of the declared one.
//!
//! Poor audio does not count towards a lock, so it must never be accepted either.

use std::collections::VecDeque;

use super::signal::{Alert, Answer, CallSoFar, Proposal, ScoredBlock, Signal};
use crate::audio::{AudioFormat, Resampler};
use crate::decision::{Policy, Reason};
use crate::features::{FrontEnd, Tolerance, fault, frames_in};

/// The audio is judged by this many of the latest blocks.
const JUDGED_BLOCKS: usize = 8;
/// A mistake of 9% in the rate may leave the speaker close enough to be accepted. Any larger one makes a stranger.
const NEIGHBOURS: [[u32; 2]; 3] = [[11_025, 12_000], [22_050, 24_000], [44_100, 48_000]];

pub struct AudioQuality {
    declared_rate: u32,
    latest: VecDeque<Vec<f32>>,
    /// Once a look could have won an accept, the call is an attempt, however its audio is spoilt afterwards.
    was_sound: bool,
    is_unfamiliar: bool,
}

impl AudioQuality {
    pub fn new(format: AudioFormat) -> Self {
        Self { declared_rate: format.sample_rate(), latest: VecDeque::new(), was_sound: false, is_unfamiliar: false }
    }

    fn neighbouring_rate(&self) -> Option<u32> {
        let [low, high] = NEIGHBOURS.into_iter().find(|pair| pair.contains(&self.declared_rate))?;
        Some(if self.declared_rate == low { high } else { low })
    }

    fn samples(&self) -> Vec<f32> {
        self.latest.iter().rev().flatten().copied().collect()
    }

    fn check(&mut self, call: CallSoFar) {
        self.is_unfamiliar = !call.bundle.decider.is_familiar(call.totals.condition.distance_from_clean());
        self.was_sound = self.was_sound || !self.is_unfamiliar && fault(&self.samples(), Tolerance::CALL).is_none();
    }

    /// Whether the speech would be more like the claimed speaker had it been declared at the neighbouring rate.
    fn is_misdeclared(&self, call: CallSoFar, verdict: Reason) -> bool {
        let Some(neighbour) = self.neighbouring_rate() else { return false };
        let (declared, mut corrected, engine) = (self.samples(), Vec::new(), &call.bundle.engine);
        Resampler::new(neighbour, self.declared_rate).push(&declared, &mut corrected);
        let [declared, corrected] = [declared, corrected].map(|samples| {
            let speech = FrontEnd::speech_in(engine.front_end(), &samples);
            call.claim.evidence(&engine.score_quickly(&call.claim.models(), &speech, None))
        });
        // Half of all impostors gain by chance, so a call that has not matched must match once it is corrected.
        let look = call.claim.judge(call.bundle, Policy::default()).assess(&corrected);
        corrected.speaker > declared.speaker
            && (verdict == Reason::Match || look.scores.log_likelihood_ratio > look.threshold)
    }
}

impl Signal for AudioQuality {
    fn needs_samples(&self) -> bool {
        !self.was_sound || self.neighbouring_rate().is_some()
    }

    fn observe(&mut self, call: CallSoFar, scored: ScoredBlock) -> Option<Alert> {
        if self.needs_samples() {
            self.latest.truncate(JUDGED_BLOCKS - 1);
            self.latest.push_front(scored.block.audio().to_vec());
        }
        if call.totals.frames >= frames_in(Policy::LEAST_SPEECH) {
            self.check(call);
        }
        None
    }

    fn review(&mut self, call: CallSoFar, proposal: Proposal) -> Answer {
        // A few words can seem unfamiliar by chance.
        if proposal.can_wait && !self.was_sound && self.is_unfamiliar {
            return Answer::Wait;
        }
        let is_poor = (proposal.reason != Reason::NotEnoughSpeech && !self.was_sound)
            || self.is_misdeclared(call, proposal.reason);
        if is_poor { Answer::Veto(Reason::PoorAudio.into()) } else { Answer::Pass }
    }
}
