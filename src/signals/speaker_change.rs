//! Notices that someone else has taken over an accepted call, by Page's cumulative sum.
//!
//! A block's lead is how far it favours the claimed speaker over their cohort. A stranger's is about zero.

use super::signal::{Alert, CallSoFar, ScoredBlock, Signal};
use crate::decision::Reason;
use crate::features::BLOCK_FRAMES;

/// Blocks whose lead is under this share of the caller's usual one add to the doubt, and the others take from it.
const EXPECTED_SHARE: f32 = 0.55;
/// The doubt that raises the alarm, in usual leads.
const MOST_DOUBT: f32 = 3.5;
/// A cough or a burst of noise must not raise it alone.
const MOST_STEP: f32 = 0.8;

/// Some blocks, and the sum of their leads.
#[derive(Clone, Copy, Default)]
struct Run {
    blocks: f32,
    lead: f32,
}

impl Run {
    fn add(&mut self, other: Self) {
        self.blocks += other.blocks;
        self.lead += other.lead;
    }
}

#[derive(Default)]
pub struct SpeakerChange {
    /// What is taken to be the caller's speech. It is absent before an accept, and after the one alert.
    trusted: Option<Run>,
    /// The speech since the doubt was last zero.
    doubted: Run,
    doubt: f32,
}

impl Signal for SpeakerChange {
    fn observe(&mut self, _: CallSoFar, ScoredBlock { block, lead }: ScoredBlock) -> Option<Alert> {
        let trusted = self.trusted.as_mut().filter(|_| block.frames() == BLOCK_FRAMES)?;
        let usual = (trusted.lead / trusted.blocks).max(f32::EPSILON);
        self.doubt = (self.doubt + (EXPECTED_SHARE - lead / usual).min(MOST_STEP)).max(0.0);
        self.doubted.add(Run { blocks: 1.0, lead });
        if self.doubt == 0.0 {
            trusted.add(std::mem::take(&mut self.doubted));
        }
        self.trusted.take_if(|_| self.doubt > MOST_DOUBT).map(|_| Alert::SpeakerChange)
    }

    fn outlasts(&mut self, call: CallSoFar, verdict: Reason) -> bool {
        self.trusted =
            Some(Run { blocks: call.totals.frames as f32 / BLOCK_FRAMES as f32, lead: call.summed_lead() as f32 });
        verdict == Reason::Match
    }
}
