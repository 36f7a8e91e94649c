//! Ends a call as poor audio where it is clipped or drowned, or its true sample rate is a neighbour of the declared one.
//!
//! Poor audio does not count towards a lock, so it must never be accepted either.

use std::collections::VecDeque;

use super::signal::{Alert, Answer, CallSoFar, Proposal, ScoredBlock, Signal};
use crate::audio::{AudioFormat, Resampler};
use crate::decision::{Policy, Reason};
use crate::features::{BLOCK_FRAMES, FrontEnd, Tolerance, fault, frames_in};

/// The audio is judged by this many of the latest blocks.
const JUDGED_BLOCKS: usize = 8;
/// A mistake of 9% in the rate may leave the speaker close enough to be accepted. Any larger one makes a stranger.
const NEIGHBOURS: [[u32; 2]; 3] = [[11_025, 12_000], [22_050, 24_000], [44_100, 48_000]];

pub struct AudioQuality {
    declared_rate: u32,
    latest: VecDeque<Vec<f32>>,
    /// Once a look could have won an accept, the call is an attempt, however its audio is spoilt afterwards.
    was_sound: bool,
}

impl AudioQuality {
    pub fn new(format: AudioFormat) -> Self {
        Self { declared_rate: format.sample_rate(), latest: VecDeque::new(), was_sound: false }
    }

    fn neighbouring_rate(&self) -> Option<u32> {
        let [low, high] = NEIGHBOURS.into_iter().find(|pair| pair.contains(&self.declared_rate))?;
        Some(if self.declared_rate == low { high } else { low })
    }

    fn samples(&mut self) -> Vec<f32> {
        self.latest.make_contiguous().concat()
    }

    fn check(&mut self) {
        self.was_sound = self.was_sound || fault(&self.samples(), Tolerance::CALL).is_none();
    }

    /// Whether the speech would be more like the claimed speaker had it been declared at the neighbouring rate.
    fn is_misdeclared(&mut self, call: CallSoFar) -> bool {
        let Some(neighbour) = self.neighbouring_rate() else { return false };
        let (declared, mut corrected, engine) = (self.samples(), Vec::new(), &call.bundle.engine);
        Resampler::new(neighbour, self.declared_rate).push(&declared, &mut corrected);
        let likeness = |samples: &[f32]| {
            let speech = FrontEnd::speech_in(engine.front_end(), samples);
            let totals = engine.score_quickly(&[&call.claim.claimed().model], &speech, None);
            totals.ratios[0] / totals.frames as f64
        };
        likeness(&corrected) > likeness(&declared)
    }
}

impl Signal for AudioQuality {
    fn needs_samples(&self) -> bool {
        !self.was_sound || self.neighbouring_rate().is_some()
    }

    fn observe(&mut self, call: CallSoFar, scored: ScoredBlock) -> Option<Alert> {
        if self.needs_samples() {
            self.latest.pop_front_if(|_| call.totals.frames > JUDGED_BLOCKS * BLOCK_FRAMES);
            self.latest.push_back(scored.block.audio().to_vec());
        }
        if call.totals.frames >= frames_in(Policy::LEAST_SPEECH) {
            self.check();
        }
        None
    }

    fn review(&mut self, call: CallSoFar, proposal: Proposal) -> Answer {
        let is_poor = (proposal.reason != Reason::NotEnoughSpeech && !self.was_sound)
            || (proposal.reason == Reason::Match && self.is_misdeclared(call));
        if is_poor { Answer::Veto(Reason::PoorAudio.into()) } else { Answer::Pass }
    }
}
