//! Screens speech that no claim is being decided on: that of a caller with no voiceprint, and all after a decision.
//!
//! It hears 2 s, and goes on for as long as the voice may be a listed one. Then it rests, and starts afresh, so that it
//! notices a newcomer too.

use crate::bundle::Bundle;
use crate::decision::Policy;
use crate::engine::{Accumulator, SlowResult, SlowWork};
use crate::features::{BLOCK_FRAMES, SpeechBlock, frames_in};
use crate::signals::{Finding, Screening};

const BLOCKS_BETWEEN_LOOKS: usize = 4;
/// Each rest is one look longer than the last, up to this.
const LONGEST_REST_BLOCKS: usize = 16;

pub struct Screener {
    screening: Screening,
    stretch: Option<Accumulator>,
    resting_blocks: usize,
    next_rest_blocks: usize,
}

impl Screener {
    pub fn new(screening: Screening) -> Self {
        Self { screening, stretch: None, resting_blocks: 0, next_rest_blocks: 0 }
    }

    /// The result of any work that it returns must be added before the next look.
    pub fn add(&mut self, bundle: &Bundle, block: &SpeechBlock) -> Option<SlowWork> {
        if self.resting_blocks > 0 {
            self.resting_blocks -= 1;
            return None;
        }
        let stretch = self.stretch.get_or_insert_with(|| Accumulator::new(&bundle.engine, 0, Policy::MOST_BLOCKS));
        stretch.add(&bundle.engine, &[], block)
    }

    /// As [`Self::add`], where the audio has ended.
    pub fn finish(&mut self, bundle: &Bundle) -> Option<SlowWork> {
        self.stretch.as_mut()?.finish(&bundle.engine, &[])
    }

    pub fn add_result(&mut self, result: SlowResult) {
        if let Some(stretch) = &mut self.stretch {
            stretch.add_result(result);
        }
    }

    /// A hit or a clear, where the present stretch has come to its end.
    pub fn look(&mut self, bundle: &Bundle, has_ended: bool) -> Option<Finding> {
        let stretch = self.stretch.as_ref()?;
        let blocks = stretch.kept().len();
        let is_last = has_ended || blocks == Policy::MOST_BLOCKS;
        if blocks * BLOCK_FRAMES < frames_in(Policy::LEAST_SPEECH)
            || !(is_last || blocks.is_multiple_of(BLOCKS_BETWEEN_LOOKS))
        {
            return None;
        }
        let finding = match self.screening.screen(bundle, stretch.kept(), &stretch.totals(&bundle.engine, &[]), None) {
            Finding::Near | Finding::Suspect if !is_last => return None,
            hit @ Finding::Hit(_) => hit,
            _ => Finding::Clear,
        };
        (self.stretch, self.resting_blocks) = (None, self.next_rest_blocks);
        self.next_rest_blocks = (self.next_rest_blocks + BLOCKS_BETWEEN_LOOKS).min(LONGEST_REST_BLOCKS);
        Some(finding)
    }
}
