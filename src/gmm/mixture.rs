//! A diagonal-covariance mixture, stored ready to score.

use std::f32::consts::TAU;

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};
use serde::{Deserialize, Serialize};

use crate::features::MAX_DIMENSION;
use crate::simd::{MOST_RANKED, exp, largest, ln, sum_pairs, vectorised};

/// How many mixtures explain each frame.
pub const TOP_C: usize = 5;
/// Frames scored at once, which keeps their scores in cache.
const BATCH: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
struct Parameters {
    weights: Array1<f32>,
    means: Array2<f32>,
    variances: Array2<f32>,
}

#[derive(Debug, thiserror::Error)]
#[error("a mixture's parameters have the wrong shape, or are not finite and positive")]
pub struct InvalidGmm;

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Parameters", into = "Parameters")]
pub struct Gmm {
    parameters: Parameters,
    inverse_deviations: Array2<f32>,
    /// `log w N(x) = [x, x², 1] · terms`, with a column for each mixture.
    terms: Array2<f32>,
}

/// The mixtures that best explain one frame.
#[derive(Debug, Clone, Copy)]
pub struct Selection {
    pub mixtures: [usize; TOP_C],
    /// Posterior probabilities, which add up to 1.
    pub shares: [f32; TOP_C],
    pub log_likelihood: f32,
}

impl TryFrom<Parameters> for Gmm {
    type Error = InvalidGmm;

    fn try_from(parameters: Parameters) -> Result<Self, InvalidGmm> {
        let Parameters { weights, means, variances } = &parameters;
        let valid = (TOP_C..=MOST_RANKED).contains(&weights.len())
            && (1..=MAX_DIMENSION).contains(&means.ncols())
            && means.nrows() == weights.len()
            && variances.dim() == means.dim()
            && weights.iter().chain(variances).all(|value| value.is_normal() && *value > 0.0)
            && means.iter().all(|mean| mean.is_finite());
        if !valid {
            return Err(InvalidGmm);
        }
        let linear = means / variances;
        let constants = weights.ln() - 0.5 * (&linear * means + (variances * TAU).ln()).sum_axis(Axis(1));
        let by_mixture = concatenate![Axis(1), linear, -0.5 / variances, constants.insert_axis(Axis(1))];
        let terms = by_mixture.t().as_standard_layout().into_owned();
        Ok(Self { inverse_deviations: variances.sqrt().recip(), terms, parameters })
    }
}

impl From<Gmm> for Parameters {
    fn from(gmm: Gmm) -> Self {
        gmm.parameters
    }
}

impl Gmm {
    /// `means` and `variances` have a row for each mixture.
    pub fn new(weights: Array1<f32>, means: Array2<f32>, variances: Array2<f32>) -> Result<Self, InvalidGmm> {
        let [means, variances] = [means, variances].map(|rows| rows.as_standard_layout().into_owned());
        Parameters { weights, means, variances }.try_into()
    }

    pub fn mixtures(&self) -> usize {
        self.parameters.weights.len()
    }

    pub fn dimension(&self) -> usize {
        self.parameters.means.ncols()
    }

    pub fn weights(&self) -> &Array1<f32> {
        &self.parameters.weights
    }

    /// The mixture whose posteriors are this one's raised to `power`. Below 1, it shares each frame
    /// among more mixtures, so that noise moves a frame's alignment less.
    pub fn softened(&self, power: f32) -> Result<Self, InvalidGmm> {
        let Parameters { weights, means, variances } = &self.parameters;
        let log_weights = power * weights.ln() + 0.5 * (1.0 - power) * variances.ln().sum_axis(Axis(1));
        let weights = (&log_weights - log_weights.fold(f32::MIN, |a, &b| a.max(b))).mapv(exp);
        Self::new((&weights / weights.sum()).mapv(|w| w.max(f32::MIN_POSITIVE)), means.clone(), variances / power)
    }

    /// The top C mixtures for each frame.
    pub fn select(&self, features: ArrayView2<f32>) -> Vec<Selection> {
        let (mut selections, mut keys) = (Vec::with_capacity(features.nrows()), Vec::new());
        self.for_each_frame(
            features,
            #[inline(always)]
            |scores| {
                let mixtures = largest::<TOP_C>(scores, &mut keys);
                let best = scores[mixtures[0]];
                let mut odds = [0.0; TOP_C];
                for (odds, mixture) in odds.iter_mut().zip(mixtures) {
                    *odds = exp(scores[mixture] - best);
                }
                let total: f32 = odds.iter().sum();
                let shares = odds.map(|odds| odds / total);
                selections.push(Selection { mixtures, shares, log_likelihood: best + ln(total) });
            },
        );
        selections
    }

    /// The log-likelihood of all the frames, over every mixture.
    pub fn log_likelihood(&self, features: ArrayView2<f32>) -> f64 {
        let (mut total, mut keys) = (0.0, Vec::new());
        self.for_each_frame(
            features,
            #[inline(always)]
            |scores| {
                let best = scores[largest::<1>(scores, &mut keys)[0]];
                total += f64::from(best + ln(sum_pairs(scores, scores, |score, _| exp(score - best))));
            },
        );
        total
    }

    /// `frame - mean`, in the mixture's standard deviations.
    #[inline(always)]
    pub(super) fn residual<'a>(&'a self, frame: &'a [f32], mixture: usize) -> impl Iterator<Item = f32> + 'a {
        let (mean, scale) = (row(&self.parameters.means, mixture), row(&self.inverse_deviations, mixture));
        frame.iter().zip(mean).zip(scale).map(|((value, mean), scale)| (value - mean) * scale)
    }

    /// Calls `each` with every frame's weighted log-likelihood under each mixture.
    fn for_each_frame(&self, features: ArrayView2<f32>, mut each: impl FnMut(&[f32])) {
        let dimension = self.dimension();
        for batch in features.axis_chunks_iter(Axis(0), BATCH) {
            let mut powers = Vec::with_capacity(batch.nrows() * self.terms.nrows());
            for frame in frames(&batch) {
                powers.extend_from_slice(frame);
                powers.extend(frame.iter().map(|value| value * value));
                powers.push(1.0);
            }
            let powers = ArrayView2::from_shape((batch.nrows(), 2 * dimension + 1), &powers).expect("the right width");
            let mut scores = Array2::zeros((batch.nrows(), self.mixtures()));
            general_mat_mul(1.0, &powers, &self.terms, 0.0, &mut scores);
            vectorised(
                #[inline(always)]
                || {
                    for frame in frames(&scores.view()) {
                        each(frame);
                    }
                },
            );
        }
    }
}

#[inline(always)]
fn row(rows: &Array2<f32>, index: usize) -> &[f32] {
    &rows.as_slice().expect("rows are contiguous")[index * rows.ncols()..][..rows.ncols()]
}

/// The rows of a feature matrix, as slices that the compiler can vectorise over.
#[inline(always)]
pub(super) fn frames<'a>(features: &ArrayView2<'a, f32>) -> std::slice::ChunksExact<'a, f32> {
    features.to_slice().expect("rows are contiguous").chunks_exact(features.ncols())
}
