//! Runs the trials.

use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Serialize;

use super::EvaluationError;
use super::lists::{ListedTrial, Recording, TrialList};
use super::paper::PaperEvidence;
use crate::bundle::{Bundle, Voiceprint};
use crate::call::RecordedCall;
use crate::claim::{CohortPool, MOST_OWN_SPEAKERS, Neighbourhood};
use crate::decision::{COHORT_SIZE, Policy, Ranking, Reason};
use crate::enrolment::{Enrolment, VoiceSearch, voiceprint};
use crate::features::frames_in;
use crate::signals::{Account, Agents, agents_opening};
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

/// The deployment that the trials are run in.
pub struct Setting {
    pub policy: Policy,
    /// Bounds the own speakers beside the claimed one.
    pub most_others: usize,
    pub agents: Arc<Agents>,
}

impl Default for Setting {
    fn default() -> Self {
        Self { policy: Policy::default(), most_others: usize::MAX, agents: Arc::default() }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct FailureToEnrol {
    pub name: String,
    /// As the daemon names it.
    pub reason: String,
    pub message: String,
}

pub struct Results {
    /// Without the models that failed to enrol, and their trials.
    pub list: TrialList,
    /// In the order of the list's trials.
    pub trials: Vec<TrialResult>,
    pub failures_to_enrol: Vec<FailureToEnrol>,
}

/// Enrols the list's models with no refusals, but for want of any speech, and runs its trials.
pub fn evaluate(
    bundle: &Bundle,
    mut list: TrialList,
    setting: &Setting,
    progress: &dyn Progress,
) -> Result<Results, EvaluationError> {
    progress.begin("enrolling", list.models.len());
    let enrol = |model: &Recording| -> Result<_, EvaluationError> {
        let search = VoiceSearch { bundle, agents: &setting.agents };
        let enrolment = Enrolment::new(&[model.audio.samples(usize::MAX)?], search, None);
        progress.advance();
        Ok(voiceprint(&bundle.engine, &enrolment.speech).ok())
    };
    let built: Vec<Option<Voiceprint>> = list.models.par_iter().map(enrol).collect::<Result<_, _>>()?;

    let (mut own, mut places, mut failures_to_enrol) = (Vec::new(), Vec::new(), Vec::new());
    for (model, built) in std::mem::take(&mut list.models).into_iter().zip(built) {
        places.push(built.is_some().then_some(own.len()));
        match built {
            Some(built) => {
                own.push(Arc::new(built));
                list.models.push(model);
            }
            None => failures_to_enrol.push(FailureToEnrol {
                name: model.name,
                reason: "not_enough_speech".into(),
                message: "the recording holds no speech".into(),
            }),
        }
    }
    let renumbered = |trial: ListedTrial| Some(ListedTrial { model: places[trial.model]?, ..trial });
    list.trials = list.trials.into_iter().filter_map(renumbered).collect();
    Ok(Results { trials: run_trials(bundle, &list, &own, setting, progress)?, list, failures_to_enrol })
}

/// The `own` voiceprints are those of the list's models, who are the deployment's own speakers. But a trial's two
/// speakers are left out of its cohort, since a real impostor is not enrolled.
pub(super) fn run_trials(
    bundle: &Bundle,
    list: &TrialList,
    own: &[Arc<Voiceprint>],
    setting @ &Setting { most_others, .. }: &Setting,
    progress: &dyn Progress,
) -> Result<Vec<TrialResult>, EvaluationError> {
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
        let mut speech = RecordedCall::speech_in(&bundle.engine, &test.audio.samples(usize::MAX)?);
        speech.drain(..agents_opening(bundle, &setting.agents, &speech));
        let call = RecordedCall::new(&bundle.engine, pool.members().chain(claimed), speech);
        progress.advance();

        let trial = |&place: &usize| {
            let model = list.trials[place].model;
            let ((neighbourhood, others), parties) = (&accounts[model], [test.speaker, list.models[model].speaker]);
            let others = others.iter().copied().filter(|&other| !parties.contains(&list.models[other].speaker));
            let ranking = neighbourhood.ranking(others.take(most_others), |_| true);
            (place, judge(bundle, setting, &call, neighbourhood, &ranking))
        };
        Ok(places.iter().map(trial).collect())
    };
    let results: Vec<Vec<_>> = list.tests.par_iter().zip(&by_test).map(call).collect::<Result<_, _>>()?;
    let mut results: Vec<(usize, TrialResult)> = results.into_iter().flatten().collect();
    results.sort_unstable_by_key(|(place, _)| *place);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

fn judge(
    bundle: &Bundle,
    &Setting { policy, ref agents, .. }: &Setting,
    call: &RecordedCall,
    neighbourhood: &Neighbourhood,
    ranking: &Ranking,
) -> TrialResult {
    let claim = neighbourhood.claim(ranking.cohort(COHORT_SIZE));
    let judge = claim.judge(bundle, policy);
    let score = |frames| judge.assess(&call.evidence_after(frames, &claim)).scores.log_likelihood_ratio;
    let decision = call.decide(bundle, Account { agents: Arc::clone(agents), ..claim.clone().into() }, policy);
    let whole_pool = neighbourhood.claim(ranking.cohort(usize::MAX));
    TrialResult {
        score: score(usize::MAX),
        early_scores: SPEECH_SECONDS.map(|seconds| score(frames_in(Duration::from_secs(seconds)))),
        reason: decision.reason,
        frames: frames_in(decision.speech),
        evidence: PaperEvidence::new(&call.evidence_after(usize::MAX, &whole_pool)),
    }
}
