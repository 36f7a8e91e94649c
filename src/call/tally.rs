//! Accumulates each model's frame log-likelihoods as speech arrives.

use crate::decision::{Cohort, Evidence, Policy};
use crate::features::{BLOCK_FRAMES, Cepstra, Normaliser, SpeechBlock};
use crate::gmm::{GmmEngine, LogLikelihoods, SpeakerModel};

/// No policy can use more speech than this, so no more is kept.
pub const MOST_KEPT_BLOCKS: usize = Policy::MOST_SPEECH.as_secs() as usize * 100 / BLOCK_FRAMES;

/// Early speech is normalised by statistics that are still poor. At these block counts it is all scored again.
const CHECKPOINTS: [usize; 2] = [4, 12];

pub struct Tally {
    views: Vec<(Cepstra, Normaliser)>,
    /// All the speech so far, until there is too much.
    kept: Option<Vec<SpeechBlock>>,
    totals: LogLikelihoods,
}

impl Tally {
    pub fn new(engine: &GmmEngine, models: usize) -> Self {
        let views = engine.cepstra().into_iter().map(|cepstra| (cepstra, Normaliser::default())).collect();
        Self { views, kept: Some(Vec::new()), totals: LogLikelihoods::new(models) }
    }

    pub fn totals(&self) -> &LogLikelihoods {
        &self.totals
    }

    pub fn add(&mut self, engine: &GmmEngine, models: &[&SpeakerModel], block: SpeechBlock) {
        self.kept.take_if(|kept| kept.len() == MOST_KEPT_BLOCKS);
        if let Some(kept) = &mut self.kept {
            kept.push(block.clone());
            if CHECKPOINTS.contains(&kept.len()) {
                return self.rescore(engine, models);
            }
        }
        self.score(engine, models, &[block]);
    }

    /// Scores all the speech again under its present statistics, if it is still kept.
    pub fn rescore(&mut self, engine: &GmmEngine, models: &[&SpeakerModel]) {
        if let Some(kept) = self.kept.take() {
            self.restart_with(engine, models, &kept);
            self.kept = Some(kept);
        }
    }

    /// Forgets the totals and the statistics, and scores `blocks` as one.
    pub fn restart_with(&mut self, engine: &GmmEngine, models: &[&SpeakerModel], blocks: &[SpeechBlock]) {
        self.views.iter_mut().for_each(|(_, normaliser)| *normaliser = Normaliser::default());
        self.totals = LogLikelihoods::new(models.len());
        self.score(engine, models, blocks);
    }

    fn score(&mut self, engine: &GmmEngine, models: &[&SpeakerModel], blocks: &[SpeechBlock]) {
        let features: Vec<_> =
            self.views.iter_mut().map(|(cepstra, normaliser)| normaliser.features(cepstra, blocks)).collect();
        engine.score(&features, models, &mut self.totals);
    }
}

/// Picks one claim's evidence out of `totals`, where `claimed` and the cohort's indices number its models.
pub fn evidence(totals: &LogLikelihoods, claimed: usize, cohort: &Cohort) -> Evidence {
    let members = cohort.members.iter().map(|member| totals.ratios[member.index]);
    Evidence::from_sums(totals.frames, totals.world, totals.ratios[claimed], members)
}
