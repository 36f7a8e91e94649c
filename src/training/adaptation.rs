//! Adapts a bundle to a deployment's own speakers, and sets its thresholds by them.
//!
//! Most of them have one recording, which cannot show how a voice differs from call to call. So the
//! discriminants stay, and only what impostors' calls can teach is fitted. No speaker's model is kept.

use super::corpus::Corpus;
use super::scene::Stage;
use super::{Progress, Run, TrainingError, TrainingSettings, world};
use crate::bundle::{Bundle, Provenance};
use crate::decision::Shared;

const SCENES_PER_FOLD: usize = 8;

pub fn adapt(base: &Bundle, enrolled: &Corpus, seed: u64, progress: &dyn Progress) -> Result<Bundle, TrainingError> {
    let run = Run { settings: &TrainingSettings { seed, ..Default::default() }, progress };
    let [engine, fold_engines @ ..] = world::adapt_engines(&base.engine, enrolled, &run);
    let mut trials = Vec::new();
    for (fold, engine) in fold_engines.iter().enumerate() {
        let pool = base.pool.iter().map(|member| (None, (**member).clone())).collect();
        let stage = Stage { engine, pool, corpus: enrolled, fold };
        // Whatever the callers share is already in their speech.
        trials.extend(stage.play_all(&[Shared::default(); SCENES_PER_FOLD], &run)?.0);
    }
    progress.begin("setting thresholds", 1);
    let provenance = Provenance { adaptation_speakers: enrolled.speakers.len(), ..base.provenance.clone() };
    Ok(Bundle { provenance, engine, decider: base.decider.recalibrated(&trials), ..base.clone() })
}
