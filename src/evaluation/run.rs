//! Runs the trials.

use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::EvaluationError;
use super::lists::{Recording, TrialList};
use super::paper::PaperEvidence;
use crate::bundle::{Bundle, Voiceprint};
use crate::call::RecordedCall;
use crate::claim::{CohortPool, MOST_OWN_SPEAKERS, Neighbourhood};
use crate::decision::{COHORT_SIZE, Policy, Ranking, Reason};
use crate::enrolment::{Enrolment, voiceprint};
use crate::features::frames_in;
use crate::training::Progress;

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
    let own: Vec<Arc<Voiceprint>> = enrolled.collect::<Result<_, _>>()?;
    let own_in_pool = if most_others == 0 { 0 } else { own.len().min(MOST_OWN_SPEAKERS) };
    let pool = CohortPool::new(&bundle.pool, &own[..own_in_pool], bundle.decider.duplicates);
    let account = |model: usize| {
        // Each model meets its own draw of the other speakers, so that no lucky few set the result.
        let mut others: Vec<usize> = (0..own_in_pool).collect();
        others.shuffle(&mut ChaCha8Rng::seed_from_u64(model as u64));
        (pool.around(&own[model]), others)
    };
    let accounts: Vec<(Neighbourhood, Vec<usize>)> = (0..own.len()).into_par_iter().map(account).collect();

    let mut by_test = vec![Vec::new(); list.tests.len()];
    list.trials.iter().enumerate().for_each(|(place, trial)| by_test[trial.test].push(place));
    progress.begin("calling", list.tests.len());
    let call = |(test, places): (&Recording, &Vec<usize>)| -> Result<Vec<_>, EvaluationError> {
        let claimed = places.iter().map(|&place| &own[list.trials[place].model]);
        let speech = RecordedCall::speech_in(&bundle.engine, &test.audio.samples()?);
        let call = RecordedCall::new(&bundle.engine, pool.members().chain(claimed), speech);
        progress.advance();

        let trial = |&place: &usize| {
            let model = list.trials[place].model;
            let ((neighbourhood, others), parties) = (&accounts[model], [test.speaker, list.models[model].speaker]);
            let others = others.iter().copied().filter(|&other| !parties.contains(&list.models[other].speaker));
            let ranking = neighbourhood.ranking(others.take(most_others), |_| true);
            (place, judge(bundle, policy, &call, neighbourhood, &ranking))
        };
        Ok(places.iter().map(trial).collect())
    };
    let results: Vec<Vec<_>> = list.tests.par_iter().zip(&by_test).map(call).collect::<Result<_, _>>()?;
    let mut results: Vec<(usize, TrialResult)> = results.into_iter().flatten().collect();
    results.sort_unstable_by_key(|(place, _)| *place);
    Ok(Results { trials: results.into_iter().map(|(_, result)| result).collect(), list })
}

fn enrol(bundle: &Bundle, model: &Recording) -> Result<Arc<Voiceprint>, EvaluationError> {
    let enrolment = Enrolment::new(&[model.audio.samples()?]);
    let built = voiceprint(&bundle.engine, &enrolment.speech);
    built.map(Arc::new).map_err(|_| EvaluationError::NoSpeech(model.name.clone()))
}

fn judge(
    bundle: &Bundle,
    policy: Policy,
    call: &RecordedCall,
    neighbourhood: &Neighbourhood,
    ranking: &Ranking,
) -> TrialResult {
    let claim = neighbourhood.claim(ranking.cohort(COHORT_SIZE));
    let judge = claim.judge(bundle, policy);
    let score = |frames| judge.assess(&call.evidence_after(frames, &claim)).scores.log_likelihood_ratio;
    let decision = call.decide(bundle, claim.clone(), policy);
    let whole_pool = neighbourhood.claim(ranking.cohort(usize::MAX));
    TrialResult {
        score: score(usize::MAX),
        early_scores: SPEECH_SECONDS.map(|seconds| score(frames_in(Duration::from_secs(seconds)))),
        reason: decision.reason,
        frames: frames_in(decision.speech),
        evidence: PaperEvidence::new(&call.evidence_after(usize::MAX, &whole_pool)),
    }
}
