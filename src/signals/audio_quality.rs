//! Ends a call as poor audio where it is clipped, drowned or unlike anything in training, or its true sample rate is a
//! neighbour of the declared one. A rate that is further off turns a reject into an inconclusive call.
//!
//! Poor audio does not count towards a lock, so it must never be accepted either.

use std::collections::VecDeque;

use super::signal::{Alert, Answer, CallSoFar, Proposal, ScoredBlock, Signal, Verdict};
use crate::audio::{AudioFormat, Resampler};
use crate::decision::{AudioDoubt, Evidence, Policy, Reason};
use crate::features::{Fault, FrontEnd, Tolerance, fault, frames_in};

/// The audio is judged by this many of the latest blocks.
const JUDGED_BLOCKS: usize = 8;
/// A mistake of 9% in the rate may leave the speaker close enough to be accepted. Any larger one makes a stranger.
const NEIGHBOURS: [[u32; 2]; 3] = [[11_025, 12_000], [22_050, 24_000], [44_100, 48_000]];

/// The rates that a stream is most often mistaken for, where the declared one is within a factor of two.
const COMMON_RATES: [u32; 5] = [8_000, 11_025, 16_000, 22_050, 32_000];

pub struct AudioQuality {
    declared_rate: u32,
    tries_common_rates: bool,
    latest: VecDeque<Vec<f32>>,
    /// Once a look could have won an accept, the call is an attempt, however its audio is spoilt afterwards.
    was_sound: bool,
    is_unfamiliar: bool,
    /// What was wrong at the last look, until then.
    doubt: Option<AudioDoubt>,
}

impl AudioQuality {
    pub fn new(format: AudioFormat, tries_common_rates: bool) -> Self {
        Self {
            declared_rate: format.sample_rate(),
            tries_common_rates,
            latest: VecDeque::new(),
            was_sound: false,
            is_unfamiliar: false,
            doubt: None,
        }
    }

    fn neighbouring_rate(&self) -> Option<u32> {
        let [low, high] = NEIGHBOURS.into_iter().find(|pair| pair.contains(&self.declared_rate))?;
        Some(if self.declared_rate == low { high } else { low })
    }

    fn samples(&self) -> Vec<f32> {
        self.latest.iter().rev().flatten().copied().collect()
    }

    fn check(&mut self, call: CallSoFar) {
        if self.was_sound {
            return;
        }
        self.is_unfamiliar = !call.bundle.decider.is_familiar(call.totals.condition.distance_from_clean());
        self.doubt = match fault(&self.samples(), Tolerance::CALL) {
            Some(Fault::Clipped) => Some(AudioDoubt::Clipped),
            Some(Fault::Noisy) => Some(AudioDoubt::Noisy),
            None => self.is_unfamiliar.then_some(AudioDoubt::Unfamiliar),
        };
        self.was_sound = self.doubt.is_none();
    }

    /// The GMMs' evidence on the latest speech, if its true rate is `rate`.
    fn evidence_at(&self, call: CallSoFar, rate: u32) -> Evidence {
        let (mut corrected, engine) = (Vec::new(), &call.bundle.engine);
        Resampler::new(rate, self.declared_rate).push(&self.samples(), &mut corrected);
        let speech = FrontEnd::speech_in(engine.front_end(), &corrected);
        call.claim.evidence(&engine.score_quickly(&call.claim.models(), &speech, None))
    }

    /// Whether the speech favours the claim at some other common rate.
    fn may_be_far_off(&self, call: CallSoFar) -> bool {
        let (declared, judge) = (self.declared_rate, call.claim.judge(call.bundle, Policy::default()));
        let mut rates =
            COMMON_RATES.into_iter().filter(|rate| *rate != declared && (declared / 2..=2 * declared).contains(rate));
        rates.any(|rate| judge.assess(&self.evidence_at(call, rate)).scores.log_likelihood_ratio > 0.0)
    }

    /// Whether the speech would be more like the claimed speaker had it been declared at the neighbouring rate.
    fn is_misdeclared(&self, call: CallSoFar, verdict: Reason) -> bool {
        let Some(neighbour) = self.neighbouring_rate() else { return false };
        let [declared, corrected] = [self.declared_rate, neighbour].map(|rate| self.evidence_at(call, rate));
        // Half of all impostors gain by chance, so a call that has not matched must match once it is corrected.
        let look = call.claim.judge(call.bundle, Policy::default()).assess(&corrected);
        corrected.speaker > declared.speaker
            && (verdict == Reason::Match || look.scores.log_likelihood_ratio > look.threshold)
    }
}

impl Signal for AudioQuality {
    fn needs_samples(&self) -> bool {
        !self.was_sound || self.tries_common_rates || self.neighbouring_rate().is_some()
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
        if proposal.reason != Reason::NotEnoughSpeech && !self.was_sound {
            Answer::Veto(Verdict { doubt: self.doubt, ..Reason::PoorAudio.into() })
        } else if self.is_misdeclared(call, proposal.reason) {
            Answer::Veto(Verdict::doubting(Reason::PoorAudio, AudioDoubt::WrongSampleRate))
        } else if proposal.reason == Reason::Mismatch && self.tries_common_rates && self.may_be_far_off(call) {
            // Unlike poor audio, this counts as an attempt.
            Answer::Veto(Verdict::doubting(Reason::DifferentLine, AudioDoubt::WrongSampleRate))
        } else {
            Answer::Pass
        }
    }
}
