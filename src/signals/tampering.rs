//! Keeps speech that has been reversed or chopped up from being accepted.

use super::signal::{Alert, Answer, CallSoFar, Proposal, ScoredBlock, Signal, Verdict};
use crate::decision::{AudioDoubt, Reason};
use crate::features::{Spectrogram, tampering};

/// Speech over these log odds is never accepted. Speech within the margin under them is heard for longer, where it can be.
const MOST_LOG_ODDS: f32 = 0.2;
const MARGIN: f32 = 0.2;

#[derive(Default)]
pub struct Tampering {
    samples: Vec<f32>,
}

impl Signal for Tampering {
    fn needs_samples(&self) -> bool {
        true
    }

    fn observe(&mut self, call: CallSoFar, scored: ScoredBlock) -> Option<Alert> {
        if call.has_just_begun() {
            self.samples.clear();
        }
        self.samples.extend(scored.block.audio());
        None
    }

    fn review(&mut self, _: CallSoFar, proposal: Proposal) -> Answer {
        let log_odds = (proposal.reason == Reason::Match).then(|| tampering(&Spectrogram::new(&self.samples)));
        match log_odds.flatten() {
            Some(log_odds) if proposal.can_wait && log_odds > MOST_LOG_ODDS - MARGIN => Answer::Wait,
            Some(log_odds) if log_odds > MOST_LOG_ODDS => {
                Answer::Veto(Verdict::doubting(Reason::Uncertain, AudioDoubt::Unnatural))
            }
            _ => Answer::Pass,
        }
    }
}
