//! Error rates, their confidence intervals, and tests between systems. Rates are fractions.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::lists::ListedTrial;
use super::own_calls::FEWEST_PEOPLE;
use super::resampling::{Draw, Draws, Estimate};
use super::run::{FailureToEnrol, Results, SPEECH_SECONDS, TrialResult};
use super::{EvaluationError, paper};
use crate::bundle::Bundle;
use crate::decision::{Costs, Decider, Outcome, ScoreSet};
use crate::features::duration_of;

/// One system's log-likelihood ratio for each trial.
pub struct SystemScores {
    pub name: String,
    pub scores: Vec<f64>,
    /// Fixed in training, for each of [`Costs::BOTH`].
    thresholds: [f64; 2],
}

impl SystemScores {
    pub fn names(bundle: &Bundle) -> Vec<&str> {
        std::iter::once(Decider::NAME)
            .chain(bundle.comparison_systems.iter().map(|system| system.name.as_str()))
            .collect()
    }

    pub fn check_name(bundle: &Bundle, name: &str) -> Result<(), EvaluationError> {
        Self::names(bundle).contains(&name).then_some(()).ok_or_else(|| Self::unknown(bundle, name))
    }

    fn unknown(bundle: &Bundle, name: &str) -> EvaluationError {
        EvaluationError::UnknownSystem { name: name.into(), known: Self::names(bundle).join(", ") }
    }

    pub fn new(bundle: &Bundle, name: &str, results: &Results) -> Result<Self, EvaluationError> {
        Self::check_name(bundle, name)?;
        let (scores, thresholds) = match bundle.comparison_systems.iter().find(|system| system.name == name) {
            Some(system) => {
                let scores = paper::scores(system, results.trials.iter().map(|trial| &trial.evidence));
                (scores.ok_or_else(|| Self::unknown(bundle, name))?, system.thresholds)
            }
            None => (
                results.trials.iter().map(|trial| trial.score.into()).collect(),
                Costs::BOTH.map(Costs::bayes_threshold),
            ),
        };
        Ok(Self { name: name.into(), scores, thresholds })
    }
}

#[derive(Debug, Serialize)]
pub struct SystemSummary {
    pub system: String,
    pub eer: Estimate,
    /// With a miss cost of 10 and a target prior of 0.05.
    pub min_dcf: Estimate,
    pub actual_dcf: Estimate,
    /// With equal costs and priors.
    pub min_dcf_equal_costs: f64,
    pub actual_dcf_equal_costs: f64,
    pub cllr: f64,
    /// McNemar's test against the first system, at the thresholds of `actual_dcf`.
    pub mcnemar_p: f64,
}

#[derive(Debug, Serialize)]
pub struct CallSummary {
    pub genuine_calls: usize,
    pub impostor_calls: usize,
    pub genuine_accepted: Option<Estimate>,
    pub genuine_rejected: Option<Estimate>,
    pub impostors_accepted: Option<Estimate>,
    pub impostors_rejected: Option<Estimate>,
    /// How many calls ended for each reason.
    pub genuine_reasons: BTreeMap<&'static str, usize>,
    pub impostor_reasons: BTreeMap<&'static str, usize>,
    pub median_speech_to_accept: Option<f64>,
    /// `(seconds of speech, equal error rate)` for the deciding system.
    pub eer_by_speech: Vec<(u64, f64)>,
}

#[derive(Debug, Serialize)]
pub struct Summary {
    /// Empty unless the list has both genuine and impostor trials.
    pub systems: Vec<SystemSummary>,
    pub calls: CallSummary,
    pub enrolled: usize,
    pub failures_to_enrol: Vec<FailureToEnrol>,
    /// How many people made the calls.
    pub callers: usize,
    /// If not, the intervals mean nothing.
    pub has_enough_speakers: bool,
}

/// Gives a list's figures with their intervals.
struct Resampler<'a> {
    results: &'a Results,
    draws: Draws,
}

impl<'a> Resampler<'a> {
    fn new(results: &'a Results) -> Self {
        let recordings = results.list.models.iter().chain(&results.list.tests);
        Self { results, draws: Draws::new(recordings.map(|recording| recording.speaker)) }
    }

    /// `(is genuine, weight)` of a trial in a draw.
    fn weigh(&self, draw: &Draw, trial: usize) -> (bool, f64) {
        let list = &self.results.list;
        let trial = list.trials[trial];
        (trial.is_genuine, draw.weight(list.models[trial.model].speaker, list.tests[trial.test].speaker))
    }

    fn rate(&self, of_genuine: bool, outcome: Outcome) -> Option<Estimate> {
        let [rate] = self.draws.estimates(|draw| {
            let (mut all, mut ended_so) = (0.0, 0.0);
            for (place, trial) in self.results.trials.iter().enumerate() {
                let (is_genuine, weight) = self.weigh(draw, place);
                if is_genuine == of_genuine {
                    all += weight;
                    ended_so += if trial.reason.outcome() == outcome { weight } else { 0.0 };
                }
            }
            [ended_so / all]
        });
        rate.value.is_finite().then(|| rate.allowing_for_unseen(self.results.parties(of_genuine).len()))
    }

    fn system(&self, system: &SystemScores, first: &SystemScores) -> SystemSummary {
        let mut order: Vec<usize> = (0..system.scores.len()).collect();
        order.sort_by(|&a, &b| system.scores[a].total_cmp(&system.scores[b]));
        let set = |draw: &Draw| {
            let entry = |&trial: &usize| {
                let (is_genuine, weight) = self.weigh(draw, trial);
                (system.scores[trial], is_genuine, weight)
            };
            ScoreSet::weighted(order.iter().map(entry).collect())
        };
        let [equal_threshold, threshold] = system.thresholds;
        let [eer, min_dcf, actual_dcf] = self.draws.estimates(|draw| {
            let set = set(draw);
            [set.equal_error_rate(), set.minimum_cost(Costs::ISCSLP).0, set.actual_cost(Costs::ISCSLP, threshold)]
        });
        let (whole, trials) = (set(self.draws.original()), &self.results.list.trials);
        let is_right =
            |system: &SystemScores, n: usize| (system.scores[n] >= system.thresholds[1]) == trials[n].is_genuine;
        let only = |a, b| (0..trials.len()).filter(|&n| is_right(a, n) && !is_right(b, n)).count() as u64;
        SystemSummary {
            system: system.name.clone(),
            eer,
            min_dcf,
            actual_dcf,
            min_dcf_equal_costs: whole.minimum_cost(Costs::XM2VTS).0,
            actual_dcf_equal_costs: whole.actual_cost(Costs::XM2VTS, equal_threshold),
            cllr: whole.cllr(),
            mcnemar_p: mcnemar(only(system, first), only(first, system)),
        }
    }
}

/// The exact two-sided p-value, from the trials that only one of two systems got right.
fn mcnemar(only_first: u64, only_second: u64) -> f64 {
    let disagreements = Binomial::new(0.5, only_first + only_second).expect("0.5 is a probability");
    (2.0 * disagreements.cdf(only_first.min(only_second))).min(1.0)
}

impl Results {
    fn of_class(&self, of_genuine: bool) -> impl Iterator<Item = (&ListedTrial, &TrialResult)> {
        self.list.trials.iter().zip(&self.trials).filter(move |(listed, _)| listed.is_genuine == of_genuine)
    }

    /// Each pair of speakers who meet in such a trial. Their trials are much alike, so they are as one try.
    fn parties(&self, of_genuine: bool) -> HashSet<[usize; 2]> {
        let parties = |(trial, _): (&ListedTrial, _)| {
            let (claimed, caller) = (self.list.models[trial.model].speaker, self.list.tests[trial.test].speaker);
            [claimed.min(caller), claimed.max(caller)]
        };
        self.of_class(of_genuine).map(parties).collect()
    }

    fn reasons(&self, of_genuine: bool) -> BTreeMap<&'static str, usize> {
        let mut counts = BTreeMap::new();
        self.of_class(of_genuine).for_each(|(_, trial)| *counts.entry(trial.reason.name()).or_default() += 1);
        counts
    }

    pub fn score_set(&self, scores: impl Iterator<Item = f64>) -> ScoreSet {
        ScoreSet::weighted(scores.zip(&self.list.trials).map(|(score, trial)| (score, trial.is_genuine, 1.0)).collect())
    }
}

impl Summary {
    pub fn new(results: &Results, systems: &[SystemScores]) -> Self {
        let resampler = Resampler::new(results);
        let genuine = || results.of_class(true).map(|(_, trial)| trial);
        let (genuine_calls, impostor_calls) = (genuine().count(), results.trials.len() - genuine().count());
        let has_both = genuine_calls > 0 && impostor_calls > 0;

        let accepted = genuine().filter(|trial| trial.reason.outcome() == Outcome::Accept);
        let mut frames: Vec<usize> = accepted.map(|trial| trial.frames).collect();
        frames.sort_unstable();
        let eer_after = |(place, seconds): (usize, u64)| {
            (
                seconds,
                results
                    .score_set(results.trials.iter().map(|trial| trial.early_scores[place].into()))
                    .equal_error_rate(),
            )
        };
        let (list, people) = (&results.list, |speakers: HashSet<usize>| speakers.len());
        let callers = people(list.trials.iter().map(|trial| list.tests[trial.test].speaker).collect());
        let claimed = people(list.trials.iter().map(|trial| list.models[trial.model].speaker).collect());
        Self {
            enrolled: list.models.len(),
            failures_to_enrol: results.failures_to_enrol.clone(),
            callers,
            has_enough_speakers: callers.min(claimed) >= FEWEST_PEOPLE,
            systems: systems.iter().filter(|_| has_both).map(|system| resampler.system(system, &systems[0])).collect(),
            calls: CallSummary {
                genuine_calls,
                impostor_calls,
                genuine_accepted: resampler.rate(true, Outcome::Accept),
                genuine_rejected: resampler.rate(true, Outcome::Reject),
                impostors_accepted: resampler.rate(false, Outcome::Accept),
                impostors_rejected: resampler.rate(false, Outcome::Reject),
                genuine_reasons: results.reasons(true),
                impostor_reasons: results.reasons(false),
                median_speech_to_accept: frames.get(frames.len() / 2).map(|&frames| duration_of(frames).as_secs_f64()),
                eer_by_speech: SPEECH_SECONDS.into_iter().enumerate().filter(|_| has_both).map(eer_after).collect(),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mcnemar_agrees_with_scipy() {
        // scipy.stats.binomtest(12, 66).pvalue, for the counts in the paper's table VI.
        assert!((mcnemar(54, 12) / 1.694_493_e-7 - 1.0).abs() < 1e-3, "{}", mcnemar(54, 12));
        assert_eq!(mcnemar(0, 0), 1.0);
    }
}
