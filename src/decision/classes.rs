//! Sorts scored calls into the genuine ones and each kind of impostor, and finds the level for a reject.

use std::collections::BTreeMap;

use super::cues::Cue;
use super::evidence::quantile;
use super::judge::Rejection;
use super::tail::Caution;
use super::threshold::{Ramp, ScoredLook, Thresholds};
use super::trial::{FEWEST_TRIALS_PER_CLASS, Trial};

/// The kind of all impostors whose condition is not the account's.
const UNSHARED: &str = "unshared";
/// The share of genuine calls, on any line, that may fall to an early reject.
const EARLY_REJECTED_SHARE: f32 = 0.005;
/// The share of genuine calls on the enrolment's line that may be rejected at their end.
const LAST_REJECTED_SHARE: f32 = 0.012;

pub struct Classes<'a> {
    pub genuine: Vec<Vec<ScoredLook>>,
    /// Each kind that has enough calls to show a tail.
    pub impostors: BTreeMap<&'a str, Vec<Vec<ScoredLook>>>,
}

impl<'a> Classes<'a> {
    /// `scored` has the looks of each of `trials`.
    pub fn new(trials: &[&'a Trial], scored: Vec<Vec<ScoredLook>>) -> Self {
        let (mut genuine, mut impostors) = (Vec::new(), BTreeMap::<&str, Vec<_>>::new());
        for (trial, looks) in trials.iter().zip(scored).filter(|(_, looks)| !looks.is_empty()) {
            match trial.is_genuine {
                true => genuine.push(looks),
                false => impostors.entry(if trial.is_shared { &trial.kind } else { UNSHARED }).or_default().push(looks),
            }
        }
        impostors.retain(|_, calls| calls.len() >= FEWEST_TRIALS_PER_CLASS);
        Self { genuine, impostors }
    }

    /// With levels that hold the rate for every kind.
    pub fn thresholds(&self, ramps: Vec<Ramp>, caution: Caution) -> Thresholds {
        let mut thresholds = Thresholds { ramps, tails: Vec::new() };
        self.impostors.iter().for_each(|(kind, calls)| thresholds.hold_for(kind, calls, caution));
        thresholds
    }

    pub fn rejection(&self, thresholds: &Thresholds, most_line_distance: f32) -> Rejection {
        // A call may end at any look.
        let looks = self.genuine.iter().flatten();
        let on_own_line = looks.filter(|look| look.cues.get(Cue::LineDistance) <= most_line_distance);
        let margins = on_own_line.map(|look| look.log_likelihood_ratio - thresholds.allowance(&look.cues));
        let last = quantile(margins, LAST_REJECTED_SHARE).unwrap_or(0.0).min(0.0);
        let lowest = |call: &Vec<ScoredLook>| call.iter().map(|look| look.log_likelihood_ratio).reduce(f32::min);
        let early = quantile(self.genuine.iter().filter_map(lowest), EARLY_REJECTED_SHARE).unwrap_or(0.0);
        Rejection { early: early.min(last), last }
    }
}
