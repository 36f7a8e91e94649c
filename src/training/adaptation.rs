//! Fits a bundle to a deployment's own speakers, from the one that it runs. No speaker's model is kept.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::corpus::Corpus;
use super::scene::Stage;
use super::{Progress, Run, TrainingError, TrainingSettings, fit_decision, network, world};
use crate::bundle::{Bundle, Engine, Provenance, Voiceprint};
use crate::decision::Shared;
use crate::embedding::Network;

const SCENES_PER_FOLD: usize = 8;

/// Most speakers have one recording, which cannot show how a voice differs from call to call. So the
/// discriminants stay, and only what impostors' calls can teach is fitted.
pub fn adapt(base: &Bundle, enrolled: &Corpus, seed: u64, progress: &dyn Progress) -> Result<Bundle, TrainingError> {
    let run = Run { settings: &TrainingSettings { seed, ..Default::default() }, progress };
    let gmms = world::adapt_engines(&base.engine.gmm, enrolled, &run);
    let [engine, fold_engines @ ..] = gmms.map(|gmm| Engine::new(gmm, base.engine.embedding.clone()));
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

/// A new source of evidence needs a new decision, and so genuine trials: each speaker's speech is cut in two.
pub fn add_network(
    base: &Bundle,
    network: &Network,
    mut enrolled: Corpus,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Bundle, TrainingError> {
    let run =
        Run { settings: &TrainingSettings { seed, network: Some(network.clone()), ..Default::default() }, progress };
    enrolled.halve_recordings();
    let engines = network::with_network(std::array::from_fn(|_| base.engine.gmm.clone()), network, &enrolled, &run)?;
    // The pool's speech is not at hand, so the network knows its members as strangers to everyone.
    let pool = |engine: &Engine| {
        let (embedding, mut rng) = (engine.embedding.as_ref().expect("it was just added"), run.rng("strangers", 0));
        let stranger = |member: &Voiceprint| {
            let anywhere = (0..network.dimension()).map(|_| rng.sample::<f32, _>(StandardNormal)).collect();
            (None, member.clone().with_direction(embedding.direction(&anywhere)))
        };
        Ok(base.pool.iter().map(|member| &**member).map(stranger).collect())
    };
    let provenance =
        Provenance { adaptation_speakers: enrolled.speakers.len(), has_network: true, ..base.provenance.clone() };
    fit_decision(engines, pool, provenance, &enrolled, &run)
}
