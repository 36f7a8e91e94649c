//! Fits a bundle to a deployment's own speakers, from the one that it runs. No speaker's model is kept.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::StandardNormal;

use super::corpus::Corpus;
use super::error::TrainingError;
use super::pipeline::{Trained, fit_decision};
use super::run::{Progress, Run, TrainingSettings};
use super::simulation::deployment::{BundledPool, Simulation};
use super::simulation::setup::Family;
use super::{network, nuisance};
use crate::bundle::{Bundle, Provenance, Voiceprint};
use crate::decision::Trial;
use crate::engine::network::Network;
use crate::engine::{Engine, SpeakerModel};

const GROUPS_PER_FOLD: usize = 24;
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
        trials.extend(simulation.play_all(&[Family::Clean; GROUPS_PER_FOLD], &run).trials);
    }
    progress.begin("setting thresholds", 1);
    let provenance = Provenance { adaptation_speakers: enrolled.speakers.len(), ..base.provenance.clone() };
    let impostors: Vec<&Trial> = trials.iter().filter(|trial| trial.is_shared && !trial.is_genuine).collect();
    Ok(Bundle { provenance, engine, decider: base.decider.holding_for(OWN_SPEAKERS, &impostors), ..base.clone() })
}

/// A new source of evidence needs a new decision, and so genuine trials: each speaker's speech is cut in two.
pub fn add_network(
    base: &Bundle,
    network: &Network,
    mut enrolled: Corpus,
    seed: u64,
    progress: &dyn Progress,
) -> Result<Trained, TrainingError> {
    let run =
        Run { settings: &TrainingSettings { seed, network: Some(network.clone()), ..Default::default() }, progress };
    enrolled.halve_recordings();
    let engines = network::with_network(std::array::from_fn(|_| base.engine.gmm.clone()), network, &enrolled, &run)?;
    // The pool's speech is not at hand, so the network knows its members as strangers to everyone.
    let pool = |engine: &Engine| {
        let (added, mut rng) = (engine.network.as_ref().expect("it was just added"), run.rng("strangers", 0));
        let stranger = |member: &Voiceprint| {
            let anywhere = (0..network.dimension()).map(|_| rng.sample::<f32, _>(StandardNormal)).collect();
            let model = SpeakerModel { embedding: added.embedding(&anywhere), ..member.model.clone() };
            Arc::new(Voiceprint::of_model(model, member.novelty))
        };
        Ok(BundledPool::of_strangers(base.pool.iter().map(|member| &**member).map(stranger).collect()))
    };
    let provenance =
        Provenance { adaptation_speakers: enrolled.speakers.len(), has_network: true, ..base.provenance.clone() };
    fit_decision(engines, pool, provenance, &enrolled, &run)
}
