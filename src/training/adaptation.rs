//! Fits a bundle to a deployment's own speakers, from the one that it runs. No speaker's model is kept.

use super::corpus::Corpus;
use super::error::TrainingError;
use super::network::Uncalibrated;
use super::nuisance;
use super::run::{Progress, Run, TrainingSettings};
use super::simulation::deployment::{BundledPool, Simulation};
use super::simulation::setup::Family;
use crate::bundle::{Bundle, Provenance};
use crate::decision::Trial;
use crate::engine::Engine;

/// A network is slow to score, so it plays fewer.
const GROUPS_PER_FOLD: [usize; 2] = [24, 4];
/// The kind of impostor whom adaptation adds to the thresholds.
const OWN_SPEAKERS: &str = "own speakers";

/// Most speakers have one recording, which cannot show how a voice differs from call to call. So the
/// discriminants stay, and only what impostors' calls can teach is fitted.
pub fn adapt(base: &Bundle, enrolled: &Corpus, seed: u64, progress: &dyn Progress) -> Result<Bundle, TrainingError> {
    let run = Run { settings: &TrainingSettings { seed, ..Default::default() }, progress };
    let gmms = nuisance::adapt_engines(&base.engine.gmm, enrolled, &run);
    let [engine, fold_engines @ ..] = gmms.map(|gmm| Engine::new(gmm, base.engine.network.clone()));
    let mut trials = Vec::new();
    for (fold, engine) in fold_engines.iter().enumerate() {
        let pool = BundledPool::of_strangers(base.pool.clone());
        let simulation = Simulation::new(engine, pool, enrolled, fold, &run);
        // Whatever the callers share is already in their speech.
        let groups = vec![Family::Clean; GROUPS_PER_FOLD[usize::from(engine.has_slow_work())]];
        trials.extend(simulation.play_all(&groups, &run).trials);
    }
    progress.begin("setting thresholds", 1);
    let provenance = Provenance { adaptation_speakers: enrolled.speakers.len(), ..base.provenance.clone() };
    let impostors: Vec<&Trial> = trials.iter().filter(|trial| trial.is_shared && !trial.is_genuine).collect();
    Ok(Bundle { provenance, engine, decider: base.decider.holding_for(OWN_SPEAKERS, &impostors), ..base.clone() })
}

/// Calibration needs genuine trials, so each speaker's speech is cut in two.
pub fn calibrate_on_enrolled(
    bundle: Uncalibrated,
    mut enrolled: Corpus,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Bundle, TrainingError> {
    enrolled.halve_recordings();
    let calibration = bundle.measure(&enrolled, seed, progress)?;
    let mut bundle = bundle.with(calibration);
    bundle.provenance.adaptation_speakers = enrolled.speakers.len();
    Ok(bundle)
}
