//! Fits the deciding system to calls whose truth is known.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::cohort::DuplicateRule;
use super::evidence::quantile;
use super::judge::{Decider, Rejection};
use super::novelty::NoveltyLimit;
use super::ramps::{fit_ramps, repetition_ramp};
use super::scorer::Scorer;
use super::threshold::{ScoredLook, Thresholds};
use super::trial::{FEWEST_TRIALS_PER_CLASS, FitError, Trial};

/// The kind of all impostors whose condition is not the account's.
const UNSHARED: &str = "unshared";
/// The share of genuine calls, on any line, that may fall to an early reject.
const EARLY_REJECTED_SHARE: f32 = 0.005;
/// The share of genuine calls on the enrolment's line that may be rejected at their end.
const LAST_REJECTED_SHARE: f32 = 0.012;
/// The share of enrolments, over all the kinds of condition, whose audio counts as familiar.
const FAMILIAR_SHARE: f32 = 0.99;
/// The share of calls on a clean line that count as being on the line of a clean enrolment.
const SAME_LINE_SHARE: f32 = 0.95;

impl Decider {
    /// The trials' cohorts were chosen with `duplicates`.
    pub fn fit(trials: &[Trial], duplicates: DuplicateRule) -> Result<Self, FitError> {
        let shared = || trials.iter().filter(|trial| trial.is_shared);
        let most_condition_distance =
            quantile(shared().map(|trial| trial.novelty.condition_distance), FAMILIAR_SHARE).ok_or(FitError)?;
        let clean_looks = shared().filter(|trial| *trial.kind == *Trial::CLEAN).flat_map(|trial| &trial.looks);
        let most_line_distance =
            quantile(clean_looks.map(|look| look.line_distance), SAME_LINE_SHARE).ok_or(FitError)?;
        let enrolments: Vec<_> = shared().map(|trial| trial.novelty).collect();
        let novelty_limit = NoveltyLimit::fit(&enrolments, FAMILIAR_SHARE).ok_or(FitError)?;
        // The daemon refuses the other enrolments.
        let trials: Vec<&Trial> = trials.iter().filter(|trial| novelty_limit.allows(trial.novelty)).collect();

        let scorer = Scorer::fit(&trials)?;
        let scored: Vec<Vec<ScoredLook>> = trials.par_iter().map(|trial| scorer.looks(trial)).collect();
        let (mut genuine, mut impostors) = (Vec::new(), BTreeMap::<&str, Vec<_>>::new());
        for (trial, looks) in trials.iter().zip(scored) {
            match trial.is_genuine {
                true => genuine.push(looks),
                false => impostors.entry(if trial.is_shared { &trial.kind } else { UNSHARED }).or_default().push(looks),
            }
        }
        impostors.retain(|_, calls| calls.len() >= FEWEST_TRIALS_PER_CLASS);

        let clean = impostors.get(Trial::CLEAN).ok_or(FitError)?;
        let mut ramps = fit_ramps(&impostors.values().map(Vec::as_slice).collect::<Vec<_>>(), clean, &genuine);
        ramps.extend(impostors.get(Trial::SCRIPT).and_then(|scripted| repetition_ramp(clean, scripted)));
        let mut thresholds = Thresholds { ramps, tails: Vec::new() };
        impostors.iter().for_each(|(kind, calls)| thresholds.hold_for(kind, calls));
        let rejection = rejection(&genuine, &thresholds, most_line_distance);
        Ok(Self {
            duplicates,
            scorer,
            thresholds,
            rejection,
            most_line_distance,
            most_condition_distance,
            novelty_limit,
        })
    }

    /// With thresholds that also hold the rate for these impostors, where they are enough to show a tail.
    pub fn holding_for(&self, kind: &str, impostors: &[&Trial]) -> Self {
        let mut decider = self.clone();
        if impostors.len() >= FEWEST_TRIALS_PER_CLASS {
            decider
                .thresholds
                .hold_for(kind, &impostors.par_iter().map(|trial| self.scorer.looks(trial)).collect::<Vec<_>>());
        }
        decider
    }
}

fn rejection(genuine: &[Vec<ScoredLook>], thresholds: &Thresholds, most_line_distance: f32) -> Rejection {
    // A call may end at any look.
    let on_own_line = genuine.iter().flatten().filter(|look| look.line_distance <= most_line_distance);
    let margins = on_own_line.map(|look| look.log_likelihood_ratio - thresholds.allowance(&look.cues));
    let last = quantile(margins, LAST_REJECTED_SHARE).unwrap_or(0.0).min(0.0);
    let lowest = genuine.iter().filter_map(|call| call.iter().map(|look| look.log_likelihood_ratio).reduce(f32::min));
    Rejection { early: quantile(lowest, EARLY_REJECTED_SHARE).unwrap_or(0.0).min(last), last }
}
