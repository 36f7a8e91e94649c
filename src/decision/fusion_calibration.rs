//! Fits a [`Fusion`] to calls whose truth is known.

use rayon::prelude::*;

use super::classes::Classes;
use super::cues::Cue;
use super::evidence::quantile;
use super::fusion::Fusion;
use super::judge::{Decider, Rejection};
use super::logistic::fit_logistic;
use super::ramps::{FITTED_CUES, fit_ramps};
use super::tail::Caution;
use super::threshold::{Ramp, Thresholds};
use super::trial::{FitError, Trial};

/// On the training kinds of condition the GMMs earn four times this weight. But a kind that is new to them flatters
/// their ratio far more than it does a network's similarity, so they only settle close calls.
const RATIO_WEIGHT: f32 = 0.012;
const MOST_RATIO: f32 = 6.0;
/// The two-sided system's ramps are the only sign of a condition that no simulation has. A known condition moves
/// this ratio less than that one, so this share of them is added.
const INHERITED_SHARE: f32 = 0.35;
/// A condition's ramp is inherited whole from this many nats on, so that the small values of clean accounts cost little.
const WHOLLY_INHERITED_FROM: f32 = 0.12;
/// A call counts as wholly on another line once it is farther from the enrolment than this share of calls are.
const OTHER_LINE_SHARE: f32 = 0.9;
/// The worst of many small samples already overstates the worst kind, so they may use the whole rate.
const CAUTION: Caution = Caution { rate_share: 1.0, fewest_in_tail: 8 };

impl Decider {
    /// A condition that the network's projection has never met moves the fused ratio as far as the two-sided one. No fit
    /// can find that, so the rest of each ramp that measures a condition is added on top of the fitted `fusion`.
    pub fn with_fusion(self, mut fusion: Fusion) -> Self {
        let conditions = self.thresholds.ramps.iter().filter(|ramp| FITTED_CUES.contains(&ramp.cue));
        fusion.thresholds.ramps.extend(conditions.map(|&ramp| Ramp {
            centre: ramp.centre + WHOLLY_INHERITED_FROM / ramp.slope,
            slope: (1.0 - INHERITED_SHARE) * ramp.slope,
            ..ramp
        }));
        Self { fusion: Some(fusion), ..self }
    }

    /// The `trials` are from this decider's own engine, with a network added.
    pub fn fit_fusion(&self, trials: &[Trial]) -> Result<Fusion, FitError> {
        let trials: Vec<&Trial> = trials.iter().filter(|trial| self.novelty_limit.allows(trial.novelty)).collect();
        let (thresholds, unfitted) = (Thresholds { ramps: Vec::new(), tails: Vec::new() }, Rejection::default());
        let mut fusion = Fusion {
            ratio_weight: RATIO_WEIGHT,
            most_ratio: MOST_RATIO,
            weights: Default::default(),
            thresholds,
            rejection: unfitted,
        };
        let examples = trials.par_iter().flat_map_iter(|trial| {
            let looks = trial.looks.iter().zip(self.scorer.looks(trial));
            looks.filter_map(|(look, scored)| {
                Some((trial.is_genuine, fusion.inputs(look, scored.log_likelihood_ratio)?))
            })
        });
        fusion.weights = fit_logistic(&examples.collect::<Vec<_>>(), 1);

        let fused = Self { fusion: Some(fusion.clone()), ..self.clone() };
        let classes = Classes::new(&trials, trials.par_iter().map(|trial| fused.deciding_looks(trial)).collect());
        classes.impostors.get(Trial::CLEAN).ok_or(FitError)?;
        let inherited =
            Ramp { cue: Cue::TwoSidedAllowance, centre: 0.0, slope: INHERITED_SHARE, least: 0.0, most: f32::MAX };
        let distances = classes.genuine.iter().flatten().map(|look| look.cues.get(Cue::LineDistance));
        let other_line = quantile(distances, OTHER_LINE_SHARE).ok_or(FitError)?;
        let units = [
            Ramp { cue: Cue::Coldness, slope: 2.0, ..inherited },
            Ramp { cue: Cue::LineDistance, centre: other_line, slope: -2.0, ..inherited },
            Ramp { cue: Cue::SharedCondition, slope: 3.0, ..inherited },
        ];
        let mut ramps = fit_ramps(&classes, &[inherited], &units);
        ramps.push(inherited);
        let thresholds = classes.thresholds(ramps, CAUTION);
        let rejection = classes.rejection(&thresholds, self.most_line_distance);
        Ok(Fusion { thresholds: thresholds.summary(), rejection, ..fusion })
    }
}
