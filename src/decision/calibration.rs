//! Fits the deciding system to calls whose truth is known.

use rayon::prelude::*;

use super::classes::Classes;
use super::cohort::DuplicateRule;
use super::evidence::quantile;
use super::judge::Decider;
use super::novelty::NoveltyLimit;
use super::ramps::{fit_enrolment_ramps, repetition_ramp};
use super::scorer::Scorer;
use super::tail::Caution;
use super::threshold::ScoredLook;
use super::trial::{FEWEST_TRIALS_PER_CLASS, FitError, Trial};

/// Real callers share more than any simulation or sample shows.
const CAUTION: Caution = Caution { rate_share: 0.3, fewest_in_tail: 20 };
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
        let classes = Classes::new(&trials, trials.par_iter().map(|trial| scorer.looks(trial)).collect());
        let clean = classes.impostors.get(Trial::CLEAN).ok_or(FitError)?;
        let mut ramps = fit_enrolment_ramps(&classes, clean);
        ramps.extend(classes.impostors.get(Trial::SCRIPT).and_then(|scripted| repetition_ramp(clean, scripted)));
        let thresholds = classes.thresholds(ramps, CAUTION);
        let rejection = classes.rejection(&thresholds, most_line_distance);
        Ok(Self {
            duplicates,
            scorer,
            thresholds,
            rejection,
            most_line_distance,
            most_condition_distance,
            novelty_limit,
            fusion: None,
        })
    }

    /// With thresholds that also hold the rate for these impostors, where they are enough to show a tail.
    pub fn holding_for(&self, kind: &str, impostors: &[&Trial]) -> Self {
        let mut decider = self.clone();
        if impostors.len() >= FEWEST_TRIALS_PER_CLASS {
            let calls: Vec<_> = impostors.par_iter().map(|trial| self.deciding_looks(trial)).collect();
            let thresholds = decider.fusion.as_mut().map_or(&mut decider.thresholds, |fusion| &mut fusion.thresholds);
            thresholds.hold_for(kind, &calls, CAUTION);
        }
        decider
    }

    /// The looks at a call, as the fusion scores them where there is one.
    pub(super) fn deciding_looks(&self, trial: &Trial) -> Vec<ScoredLook> {
        let two_sided = self.scorer.looks(trial);
        let Some(fusion) = &self.fusion else { return two_sided };
        let looks = trial.looks.iter().zip(&two_sided);
        looks.filter_map(|(evidence, look)| fusion.look(evidence, look, &self.thresholds)).collect()
    }
}
