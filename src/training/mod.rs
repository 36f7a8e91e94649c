//! Fits bundles from a corpus, and voiceprints from enrolment speech.

mod adaptation;
mod added;
mod corpus;
mod enrolment;
mod held_out;
mod line;
mod network;
mod recipe;
mod scene;
mod vocabulary;
mod voices;
mod world;

use std::sync::Arc;

pub use adaptation::{adapt, add_network};
pub use added::{LEAST_ADDED_SPEECH, add_speech};
pub use corpus::Corpus;
use corpus::Speaker;
pub use enrolment::{Enrolment, EnrolmentAudio, EnrolmentError, LEAST_ENROLMENT_SPEECH, voiceprint};
pub use held_out::Performer;
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;
pub use recipe::Recipe;
use scene::Stage;

use crate::audio::FileError;
use crate::bundle::{Bundle, Engine, Provenance, Voiceprint};
use crate::decision::{Decider, FitError, OWN_SPEAKER_TIERS, Policy, ScoreSet, System, Trial};
use crate::embedding::Network;
use crate::features::FrontEnd;
use crate::gmm::InvalidGmm;

/// The sizes that a world model may have.
pub const MIXTURES: std::ops::RangeInclusive<usize> = 8..=2048;
/// Keeps a standard bundle under 10 MB.
const MOST_POOL_SPEAKERS: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum TrainingError {
    #[error("cannot read the corpus: {0}")]
    Folder(std::io::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}")]
    TooSmall(String),
    #[error("the speech is too uniform to fit a mixture")]
    Uniform(#[from] InvalidGmm),
    #[error(transparent)]
    Decision(#[from] FitError),
}

#[derive(Clone, Default)]
pub struct TrainingSettings {
    pub recipe: Recipe,
    /// The world model's size, where it is not the recipe's.
    pub mixtures: Option<usize>,
    pub seed: u64,
    pub credit: String,
    pub network: Option<Network>,
}

impl TrainingSettings {
    /// The paper's set-ups are for comparison, and they and a network are slow to score, so they play fewer.
    fn scenes_per_fold(&self) -> usize {
        match self.recipe {
            Recipe::Standard if self.network.is_none() => 24,
            Recipe::Standard => 12,
            Recipe::PaperMap | Recipe::PaperSeparate => 8,
        }
    }
}

/// Hears how a long job goes. It may stop the job by unwinding.
pub trait Progress: Sync {
    fn begin(&self, stage: &'static str, steps: usize);
    fn advance(&self);
}

/// What all the stages of one training run share.
struct Run<'a> {
    settings: &'a TrainingSettings,
    progress: &'a dyn Progress,
}

/// Random numbers for one task, which do not depend on what other threads draw.
fn task_rng(seed: u64, stage: &str, task: usize) -> ChaCha8Rng {
    let mut bytes = [0; 32];
    bytes[..8].copy_from_slice(&seed.to_le_bytes());
    bytes[8..16].copy_from_slice(&(task as u64).to_le_bytes());
    bytes[16..].iter_mut().zip(stage.bytes()).for_each(|(slot, byte)| *slot = byte);
    ChaCha8Rng::from_seed(bytes)
}

/// Works through `items` on every core, and returns the results in order.
fn in_parallel<T: Sync, R: Send, C: FromParallelIterator<R>>(
    progress: &dyn Progress,
    items: &[T],
    work: impl Fn(usize, &T) -> R + Sync,
) -> C {
    let results = items.par_iter().with_max_len(1).enumerate().map(|(task, item)| work(task, item));
    results.inspect(|_| progress.advance()).collect()
}

impl Run<'_> {
    fn rng(&self, stage: &str, task: usize) -> ChaCha8Rng {
        task_rng(self.settings.seed, stage, task)
    }

    /// A whole stage, with random numbers for each item.
    fn each<T: Sync, R: Send, C: FromParallelIterator<R>>(
        &self,
        stage: &'static str,
        items: &[T],
        work: impl Fn(&T, &mut ChaCha8Rng) -> R + Sync,
    ) -> C {
        self.progress.begin(stage, items.len());
        in_parallel(self.progress, items, |task, item| work(item, &mut self.rng(stage, task)))
    }
}

/// The same corpus and settings give the same bundle.
pub fn train(corpus: &Corpus, settings: &TrainingSettings, progress: &dyn Progress) -> Result<Bundle, TrainingError> {
    let run = Run { settings, progress };
    corpus.check_size()?;
    let gmms = world::fit_engines(corpus, &run)?;
    let engines = match &settings.network {
        Some(network) => network::with_network(gmms, network, corpus, &run)?,
        None => gmms.map(|gmm| Engine::new(gmm, None)),
    };
    let provenance = Provenance {
        recipe: settings.recipe.name().into(),
        seed: settings.seed,
        speakers: corpus.speakers.len(),
        audio_hours: corpus.hours(),
        credit: settings.credit.clone(),
        equal_error_rate: 0.0,
        adaptation_speakers: 0,
        has_network: settings.network.is_some(),
    };
    fit_decision(engines, |engine| pool(engine, corpus, &run), provenance, corpus, &run)
}

/// Cohort speakers, with the place of each that is in the corpus.
type Pool = Vec<(Option<usize>, Voiceprint)>;

/// Each fold's calls are scored by an engine that has not been fitted on that fold's speakers.
fn fit_decision(
    [engine, fold_engines @ ..]: [Engine; 3],
    pool: impl Fn(&Engine) -> Result<Pool, InvalidGmm>,
    provenance: Provenance,
    corpus: &Corpus,
    run: &Run,
) -> Result<Bundle, TrainingError> {
    let (mut trials, mut paper_trials) = (Vec::new(), Vec::new());
    for (fold, engine) in fold_engines.iter().enumerate() {
        let stage = Stage { engine, pool: pool(engine)?, corpus, fold };
        let (calls, utterances) = stage.play_all(&scene::programme(run.settings.scenes_per_fold()), run)?;
        trials.extend(calls);
        paper_trials.extend(utterances);
    }
    run.progress.begin("fitting the decision", 1);
    let decider = Decider::fit(&trials)?;
    let systems = System::all();
    let paper_systems: Result<_, _> =
        run.each("fitting other systems", &systems, |system, _| system.clone().fit(&paper_trials));
    let provenance = Provenance { equal_error_rate: equal_error_rate(&decider, &trials), ..provenance };
    let pool = pool(&engine)?.into_iter().map(|(_, member)| Arc::new(member)).collect();
    Ok(Bundle { provenance, engine, pool, decider, paper_systems: paper_systems? })
}

/// Those with the most speech go first.
fn pool(engine: &Engine, corpus: &Corpus, run: &Run) -> Result<Pool, InvalidGmm> {
    let mut speakers: Vec<&Speaker> = corpus.speakers.iter().collect();
    speakers.sort_by_key(|speaker| std::cmp::Reverse(speaker.usual_enrolment().len()));
    speakers.truncate(MOST_POOL_SPEAKERS);
    run.each("building the cohort pool", &speakers, |speaker, _| {
        let speech = FrontEnd::speech_in(engine.front_end(), &corpus::floats(speaker.usual_enrolment()));
        Ok((Some(speaker.index), Voiceprint::new(engine, &[speech])?))
    })
}

fn equal_error_rate(decider: &Decider, trials: &[Trial]) -> f32 {
    let score = |trial: &Trial| {
        let judge = decider.judge(&trial.cohort, trial.novelty, Policy::default());
        let scores = judge.assess(trial.last_look()).scores;
        (f64::from(scores.log_likelihood_ratio), trial.is_genuine, 1.0)
    };
    let warm = trials.iter().filter(|trial| trial.tier == OWN_SPEAKER_TIERS.len() - 1);
    ScoreSet::weighted(warm.map(score).collect()).equal_error_rate() as f32
}
