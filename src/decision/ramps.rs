//! Fits what each cue adds to the threshold, so as to accept the most genuine calls while the worst kind of impostor
//! is held to one rate.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use super::classes::Classes;
use super::cues::Cue;
use super::evidence::{mean_and_deviation, quantile};
use super::threshold::{Ramp, ScoredLook};

/// All three are measured at enrolment. On held-out speakers no other cue helped, and ten together did far worse.
pub const FITTED_CUES: [Cue; 3] = [Cue::ConditionDistance, Cue::UnusualResiduals, Cue::UnusualOffsets];
/// A kind's level is the mean margin of this share of its calls, which is steadier than a quantile and near the 1% one.
const TAIL_SHARE: f32 = 0.025;
/// Kinds whose levels are within about this many nats of the worst share the blame.
const WORST_KIND_NATS: f32 = 0.4;
/// Genuine calls within about this many nats of the threshold are the ones that a change wins or loses.
const DOUBTFUL_NATS: f32 = 3.0;
/// Genuine callers are taken to hang up after this many looks, so that an early accept is worth something.
const GENUINE_LOOKS: std::ops::Range<usize> = 4..24;
/// Keeps the slopes small where cues say nearly the same, or the calls are few.
const RIDGE: f64 = 0.02;
/// How far above free speech's repetition a script's ramp begins, and where it has its measured height, in deviations.
const REPETITION_DEVIATIONS: [f32; 2] = [0.75, 2.5];
/// A cue that the simulated conditions do not need may be the only sign of a real one. So each adds at least this many
/// nats for a deviation, and audio beyond what training saw can only make the threshold stricter.
const LEAST_WEIGHT: f32 = 0.3;
const STEPS: usize = 120;

/// Every look of some calls, with a row of the unit ramps' values for each.
struct Looks {
    ratios: Array1<f32>,
    values: Array2<f32>,
    lengths: Vec<usize>,
}

impl Looks {
    fn new<'a>(calls: impl Iterator<Item = &'a [ScoredLook]> + Clone, fixed: &[Ramp], units: &[Ramp]) -> Self {
        let looks: Vec<&ScoredLook> = calls.clone().flatten().collect();
        let added = |look: &ScoredLook| fixed.iter().map(|ramp| ramp.at(&look.cues)).sum::<f32>();
        Self {
            ratios: looks.iter().map(|look| look.log_likelihood_ratio - added(look)).collect(),
            values: Array2::from_shape_fn((looks.len(), units.len()), |(look, unit)| units[unit].at(&looks[look].cues)),
            lengths: calls.map(<[_]>::len).collect(),
        }
    }

    /// Each call's best margin, and the row of the look that gave it.
    fn best(&self, weights: &Array1<f32>) -> Vec<(f32, usize)> {
        let margins = &self.ratios - self.values.dot(weights);
        let mut looks = margins.into_iter().zip(0..);
        let best = |&length| looks.by_ref().take(length).max_by(|a, b| a.0.total_cmp(&b.0));
        self.lengths.iter().filter_map(best).collect()
    }

    /// The mean margin of some calls and their mean values, with a weight for each margin.
    fn mean(&self, calls: &[(f32, usize)], weight: impl Fn(f32) -> f32) -> (f32, Array1<f32>) {
        let (mut total, mut margins, mut values) = (f32::MIN_POSITIVE, 0.0, Array1::zeros(self.values.ncols()));
        for &(margin, row) in calls {
            (total, margins) = (total + weight(margin), margins + weight(margin) * margin);
            values.scaled_add(weight(margin), &self.values.row(row));
        }
        (margins / total, values / total)
    }

    fn tail(&self, weights: &Array1<f32>) -> (f32, Array1<f32>) {
        let mut calls = self.best(weights);
        let last = (TAIL_SHARE * calls.len() as f32) as usize;
        calls.select_nth_unstable_by(last, |a, b| b.0.total_cmp(&a.0));
        self.mean(&calls[..=last], |_| 1.0)
    }
}

/// The two-sided system's ramps.
pub fn fit_enrolment_ramps(classes: &Classes, clean: &[Vec<ScoredLook>]) -> Vec<Ramp> {
    let units: Vec<Ramp> = FITTED_CUES.into_iter().filter_map(|cue| unit_ramp(cue, clean, &classes.genuine)).collect();
    fit_ramps(classes, &[], &units)
}

/// Scales each of `units`, for a threshold that has the `fixed` ramps too.
pub fn fit_ramps(Classes { genuine, impostors }: &Classes, fixed: &[Ramp], units: &[Ramp]) -> Vec<Ramp> {
    let kinds: Vec<Looks> =
        impostors.par_iter().map(|(_, calls)| Looks::new(calls.iter().map(Vec::as_slice), fixed, units)).collect();
    let hung_up = genuine.iter().zip(GENUINE_LOOKS.cycle()).map(|(call, looks)| &call[..looks.min(call.len())]);
    let genuine = Looks::new(hung_up, fixed, units);

    let (metric, mut weights) = (inverse_covariance(&genuine.values), Array1::zeros(units.len()));
    for step in 0..STEPS {
        let tails: Vec<(f32, Array1<f32>)> = kinds.par_iter().map(|kind| kind.tail(&weights)).collect();
        let worst = tails.iter().map(|(level, _)| *level).fold(f32::MIN, f32::max);
        let blame: Array1<f32> = tails.iter().map(|(level, _)| ((level - worst) / WORST_KIND_NATS).exp()).collect();
        // The threshold rises where the worst impostors are, and falls where the doubtful genuine calls are.
        let doubt = |margin: f32| ((margin - worst) / DOUBTFUL_NATS).cosh().powi(-2);
        let mut gradient = -genuine.mean(&genuine.best(&weights), doubt).1;
        tails.iter().zip(&blame / blame.sum()).for_each(|((_, values), blame)| gradient.scaled_add(blame, values));
        let direction = metric.dot(&gradient);
        weights.scaled_add((1.0 - step as f32 / STEPS as f32) / direction.dot(&gradient).sqrt().max(1.0), &direction);
        weights.mapv_inplace(|weight| weight.max(LEAST_WEIGHT));
    }
    units.iter().zip(weights).map(|(&unit, weight)| Ramp { slope: unit.slope * weight, ..unit }).collect()
}

/// A real script says the same words again and again, which a simulated one cannot. So the ramp lies just above free
/// speech's repetition, and only its height is measured: what a shared script adds to the impostors' level.
pub fn repetition_ramp(clean: &[Vec<ScoredLook>], scripted: &[Vec<ScoredLook>]) -> Option<Ramp> {
    let level = |calls: &[Vec<ScoredLook>]| {
        let best = calls.iter().map(|call| call.iter().map(|look| look.log_likelihood_ratio).fold(f32::MIN, f32::max));
        quantile(best, 1.0 - TAIL_SHARE)
    };
    let (cue, height) = (Cue::Repetition, (level(scripted)? - level(clean)?).max(0.0));
    let (mean, deviation) = mean_and_deviation(&clean.iter().map(|call| call[0].cues.get(cue)).collect::<Vec<_>>());
    let [begins, whole] = REPETITION_DEVIATIONS.map(|count| mean + count * deviation);
    (whole > begins).then(|| Ramp { cue, centre: begins, slope: height / (whole - begins), least: 0.0, most: f32::MAX })
}

/// It rises from the median of `clean` calls, by 1 for each deviation of `all`.
fn unit_ramp(cue: Cue, clean: &[Vec<ScoredLook>], all: &[Vec<ScoredLook>]) -> Option<Ramp> {
    let values = |calls: &[Vec<ScoredLook>]| calls.iter().flatten().map(|look| look.cues.get(cue)).collect::<Vec<_>>();
    let (centre, deviation) = (quantile(values(clean).into_iter(), 0.5)?, mean_and_deviation(&values(all)).1);
    (deviation > f32::EPSILON).then(|| Ramp { cue, centre, slope: deviation.recip(), least: 0.0, most: f32::MAX })
}

fn inverse_covariance(values: &Array2<f32>) -> Array2<f32> {
    let (centred, size) = (values - values.sum_axis(Axis(0)) / values.nrows() as f32, values.ncols());
    let covariance = centred.t().dot(&centred) / values.nrows() as f32;
    let covariance = DMatrix::from_fn(size, size, |row, column| f64::from(covariance[[row, column]]));
    let inverse = (covariance + DMatrix::identity(size, size) * RIDGE).cholesky().expect("positive definite").inverse();
    Array2::from_shape_fn((size, size), |place| inverse[place] as f32)
}
