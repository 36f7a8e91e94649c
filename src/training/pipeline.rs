//! The stages of training, in order.

use std::sync::Arc;

use super::corpus::{Corpus, Speaker, floats};
use super::error::TrainingError;
use super::network::{Calibration, Uncalibrated};
use super::recipe::Recipe;
use super::run::{Progress, Run, TrainingSettings};
use super::simulation::deployment::{BundledPool, Played, Simulation, Utterance};
use super::simulation::setup::Family;
use super::{nuisance, ubm};
use crate::bundle::{Bundle, Provenance, Voiceprint};
use crate::decision::{Decider, DuplicateRule, Policy, ScoreSet, Trial};
use crate::engine::Engine;
use crate::engine::gmm::InvalidGmm;
use crate::features::FrontEnd;

/// Each takes 50 kB of a standard bundle.
const MOST_POOL_SPEAKERS: usize = 100;

/// A bundle that has no comparison systems yet, and the trials that they can be fitted on.
pub struct Trained {
    pub bundle: Bundle,
    pub utterances: Vec<Utterance>,
}

/// The same corpus and settings give the same bundle.
pub fn train(corpus: &Corpus, settings: &TrainingSettings, progress: &dyn Progress) -> Result<Trained, TrainingError> {
    let run = Run { settings, progress };
    corpus.check_size()?;
    let plain = ubm::fit_engine(corpus, &run)?;
    let gmms = match settings.recipe {
        Recipe::Standard => nuisance::fit_engines(&plain, corpus, &run),
        Recipe::PaperMap | Recipe::PaperSeparate => std::array::from_fn(|_| plain.clone()),
    };
    let provenance = Provenance {
        recipe: settings.recipe.name().into(),
        seed: settings.seed,
        speakers: corpus.speakers.len(),
        audio_hours: corpus.hours(),
        credit: settings.credit.clone(),
        equal_error_rate: 0.0,
        adaptation_speakers: 0,
        has_network: false,
    };
    let trained = fit_decision(gmms.map(|gmm| Engine::new(gmm, None)), provenance, corpus, &run)?;
    let Some(network) = &settings.network else { return Ok(trained) };
    let bundle = Uncalibrated::new(&trained.bundle, network, progress);
    let known = Calibration::known_for(network).filter(|_| trained.bundle.engine.measures_conditions());
    let calibration = known.map_or_else(|| bundle.measure(corpus, settings.seed, progress), Ok)?;
    Ok(Trained { bundle: bundle.with(calibration), ..trained })
}

/// Each fold's calls are scored by an engine that has not been fitted on that fold's speakers.
fn fit_decision(
    [engine, fold_engines @ ..]: [Engine; 3],
    provenance: Provenance,
    corpus: &Corpus,
    run: &Run,
) -> Result<Trained, TrainingError> {
    let mut played = Played::default();
    for (fold, engine) in fold_engines.iter().enumerate() {
        let simulation = Simulation::new(engine, pool(engine, corpus, run)?, corpus, fold, run);
        let groups = run.settings.groups_per_kind(simulation.accounts.len());
        let families: Vec<Family> = (0..groups).flat_map(|_| Family::all(corpus)).collect();
        played.extend([simulation.play_all(&families, run)]);
    }
    run.progress.begin("fitting the decision", 1);
    let decider = Decider::fit(&played.trials, DuplicateRule::STANDARD)?;
    let provenance = Provenance { equal_error_rate: equal_error_rate(&decider, &played.trials), ..provenance };
    let pool = pool(&engine, corpus, run)?.voiceprints;
    let bundle = Bundle { provenance, engine, pool, decider, comparison_systems: Vec::new() };
    Ok(Trained { bundle, utterances: played.utterances })
}

/// Those with the most speech go first.
pub(super) fn pool_speakers(corpus: &Corpus) -> Vec<&Speaker> {
    let mut speakers: Vec<&Speaker> = corpus.speakers.iter().collect();
    speakers.sort_by_key(|speaker| std::cmp::Reverse(speaker.usual_enrolment().len()));
    speakers.truncate(MOST_POOL_SPEAKERS);
    speakers
}

fn pool(engine: &Engine, corpus: &Corpus, run: &Run) -> Result<BundledPool, InvalidGmm> {
    let speakers = pool_speakers(corpus);
    let voiceprints: Result<_, InvalidGmm> = run.each("building the cohort pool", &speakers, |speaker, _| {
        let speech = FrontEnd::speech_in(engine.front_end(), &floats(speaker.usual_enrolment()));
        Ok(Arc::new(Voiceprint::new(engine, &[speech])?))
    });
    Ok(BundledPool { voiceprints: voiceprints?, speakers: speakers.iter().map(|speaker| speaker.index).collect() })
}

pub(super) fn equal_error_rate(decider: &Decider, trials: &[Trial]) -> f32 {
    let score = |trial: &Trial| {
        let judge = decider.judge(&trial.cohort, trial.novelty, Policy::default());
        let scores = judge.assess(trial.last_look()).scores;
        (f64::from(scores.log_likelihood_ratio), trial.is_genuine, 1.0)
    };
    let unshared = trials.iter().filter(|trial| !trial.is_shared);
    ScoreSet::weighted(unshared.map(score).collect()).equal_error_rate() as f32
}
