//! A recorded call, scored once on many models. It then tells how a live call would go for any claim.

use super::tally::{MOST_KEPT_BLOCKS, Tally, evidence};
use crate::bundle::{Engine, Voiceprint};
use crate::decision::{Cohort, Judge, Reason};
use crate::features::{BLOCK_FRAMES, SpeechBlock};
use crate::gmm::LogLikelihoods;

pub struct Hearing {
    /// The totals at each score that a live call could decide on.
    pub looks: Vec<LogLikelihoods>,
    /// The totals for all the speech, normalised as one.
    pub whole: LogLikelihoods,
}

impl Hearing {
    pub fn new(engine: &Engine, models: &[&Voiceprint], blocks: &[SpeechBlock]) -> Self {
        let mut tally = Tally::new(engine, models.len());
        let look = |block: &SpeechBlock| {
            let stretch = tally.add(engine, models, block.clone());
            tally.hear(engine, stretch);
            tally.totals(engine, models)
        };
        let whole_blocks = blocks.iter().take(MOST_KEPT_BLOCKS).take_while(|block| block.frames() == BLOCK_FRAMES);
        let looks: Vec<_> = whole_blocks.map(look).collect();
        Self { whole: tally.finish(engine, models, blocks, looks.len()), looks }
    }

    /// The live call's decision, and the frames of speech that it would have taken.
    pub fn verdict(&self, judge: &Judge, claimed: usize, cohort: &Cohort) -> (Reason, usize) {
        let assess = |totals| judge.assess(&evidence(totals, claimed, cohort));
        let early = |look| judge.early_verdict(assess(look)).zip(Some(look.frames));
        let last = || (judge.last_verdict(assess(&self.whole)), self.whole.frames);
        self.looks.iter().find_map(early).unwrap_or_else(last)
    }
}
