//! Runs the trials.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::EvaluationError;
use super::lists::{Recording, TrialList};
use crate::bundle::{Bundle, Voiceprint};
use crate::call::{Hearing, MOST_OWN_SPEAKERS, evidence};
use crate::decision::{Neighbour, PaperEvidence, Policy, Ranking, Reason};
use crate::features::{FrontEnd, frames_in};
use crate::training::{Enrolment, Progress, voiceprint};

/// The amounts of speech at which a trial's score is also noted.
pub const SPEECH_SECONDS: [u64; 5] = [2, 3, 4, 6, 8];

pub struct TrialResult {
    /// The deciding system's log-likelihood ratio on the whole segment.
    pub score: f32,
    /// The same after each of [`SPEECH_SECONDS`], or on the whole segment where that is shorter.
    pub early_scores: [f32; SPEECH_SECONDS.len()],
    /// How the live call would have ended, and after how many frames of speech.
    pub reason: Reason,
    pub frames: usize,
    pub evidence: PaperEvidence,
}

pub struct Results {
    pub list: TrialList,
    /// In the order of the list's trials.
    pub trials: Vec<TrialResult>,
}

/// The list's models are the deployment's own speakers, but a trial's two speakers are left out of its
/// cohort, since a real impostor is not enrolled. `most_others` bounds the own speakers beside the claimed one.
pub fn evaluate(
    bundle: &Bundle,
    list: TrialList,
    policy: Policy,
    most_others: usize,
    progress: &dyn Progress,
) -> Result<Results, EvaluationError> {
    progress.begin("enrolling", list.models.len());
    let enrolled = list.models.par_iter().map(|model| enrol(bundle, model)).inspect(|_| progress.advance());
    let own: Vec<Voiceprint> = enrolled.collect::<Result<_, _>>()?;
    let own_in_pool = if most_others == 0 { 0 } else { own.len().min(MOST_OWN_SPEAKERS) };
    let pool: Vec<&Voiceprint> = bundle.pool.iter().map(|member| &**member).chain(&own[..own_in_pool]).collect();
    let neighbours = |(model, claimed): (usize, &Voiceprint)| {
        let mut neighbours: Vec<Neighbour> =
            (0..pool.len()).map(|index| claimed.neighbour(index, pool[index], index >= bundle.pool.len())).collect();
        // Each model meets its own draw of the other speakers, so that no lucky few set the result.
        neighbours[bundle.pool.len()..].shuffle(&mut ChaCha8Rng::seed_from_u64(model as u64));
        neighbours
    };
    let neighbours: Vec<Vec<Neighbour>> = own.par_iter().enumerate().map(neighbours).collect();

    let mut by_test = vec![Vec::new(); list.tests.len()];
    (0..).zip(&list.trials).for_each(|(place, trial)| by_test[trial.test].push((place, trial.model)));
    progress.begin("calling", list.tests.len());
    let call = |(test, claims): (&Recording, &Vec<(usize, usize)>)| -> Result<Vec<_>, EvaluationError> {
        let blocks = FrontEnd::speech_in(bundle.engine.front_end(), &test.audio.samples()?);
        let mut models = pool.clone();
        let mut column_of = |model: usize| {
            if model < own_in_pool {
                return bundle.pool.len() + model;
            }
            models.push(&own[model]);
            models.len() - 1
        };
        let columns: Vec<usize> = claims.iter().map(|&(_, model)| column_of(model)).collect();
        let hearing = Hearing::new(&bundle.engine, &models, &blocks);
        progress.advance();

        let trial = |(&(place, model), column)| {
            let (claimed, known): (&Recording, &Vec<Neighbour>) = (&list.models[model], &neighbours[model]);
            let is_party = |own: &Neighbour| {
                [test.speaker, claimed.speaker].contains(&list.models[own.index - bundle.pool.len()].speaker)
            };
            let (bundled, others) = known.split_at(bundle.pool.len());
            let others = others.iter().filter(|other| !is_party(other)).take(most_others);
            let ranking = Ranking::new(bundled.iter().chain(others).copied().collect());
            (place, judge(bundle, policy, &hearing, column, &own[model], &ranking))
        };
        Ok(claims.iter().zip(columns).map(trial).collect())
    };
    let results: Vec<Vec<_>> = list.tests.par_iter().zip(&by_test).map(call).collect::<Result<_, _>>()?;
    let mut results: Vec<(usize, TrialResult)> = results.into_iter().flatten().collect();
    results.sort_unstable_by_key(|(place, _)| *place);
    Ok(Results { trials: results.into_iter().map(|(_, result)| result).collect(), list })
}

fn enrol(bundle: &Bundle, model: &Recording) -> Result<Voiceprint, EvaluationError> {
    let enrolment = Enrolment::new(&[model.audio.samples()?]);
    voiceprint(&bundle.engine, &enrolment.speech).map_err(|_| EvaluationError::NoSpeech(model.name.clone()))
}

fn judge(
    bundle: &Bundle,
    policy: Policy,
    hearing: &Hearing,
    column: usize,
    claimed: &Voiceprint,
    ranking: &Ranking,
) -> TrialResult {
    let cohort = bundle.decider.cohort(ranking);
    let judge = bundle.decider.judge(&cohort, claimed.novelty, policy);
    let score = |totals| judge.assess(&evidence(totals, column, &cohort)).scores.log_likelihood_ratio;
    let early_score = |seconds| {
        let frames = frames_in(std::time::Duration::from_secs(seconds));
        score(hearing.looks.iter().find(|look| look.frames == frames).unwrap_or(&hearing.whole))
    };
    let (reason, frames) = hearing.verdict(&judge, column, &cohort);
    TrialResult {
        score: score(&hearing.whole),
        early_scores: SPEECH_SECONDS.map(early_score),
        reason,
        frames,
        evidence: PaperEvidence::new(|rule| evidence(&hearing.whole, column, &ranking.cohort(rule))),
    }
}
