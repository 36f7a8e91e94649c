//! A diagonal-covariance mixture, stored ready to score.

use std::sync::OnceLock;

use ndarray::{Array1, Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::densities::Densities;
use super::precision::{Fine, Rough};
use super::selection::{Selection, TOP_C};
use crate::features::MAX_DIMENSION;
use crate::simd::{LANES, Simd, best_level, exp, f32x16, load};

/// A mixture's number takes the low bits of its score while they are ranked.
const MOST_MIXTURES: usize = 4096;

/// A frame, or a value for each of its dimensions, with zeros after them.
pub(super) type Row<S> = [f32x16<S>; MAX_DIMENSION / LANES];

#[derive(Clone, Serialize, Deserialize)]
struct Parameters {
    weights: Array1<f32>,
    means: Array2<f32>,
    variances: Array2<f32>,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("a mixture's parameters have the wrong shape, or are not finite and positive")]
pub struct InvalidGmm;

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Parameters", into = "Parameters")]
pub struct Gmm {
    parameters: Parameters,
    standards: Vec<Standard>,
    fine: Densities<Fine>,
    /// Most mixtures, such as those on the way to a fit, never need it.
    rough: OnceLock<Densities<Rough>>,
}

/// A mixture's mean, and the inverse of its deviations.
#[derive(Clone)]
#[repr(align(64))]
struct Standard {
    mean: [f32; MAX_DIMENSION],
    scale: [f32; MAX_DIMENSION],
}

impl TryFrom<Parameters> for Gmm {
    type Error = InvalidGmm;

    fn try_from(parameters: Parameters) -> Result<Self, InvalidGmm> {
        let Parameters { weights, means, variances } = &parameters;
        let valid = (TOP_C..=MOST_MIXTURES).contains(&weights.len())
            && (1..=MAX_DIMENSION).contains(&means.ncols())
            && means.nrows() == weights.len()
            && variances.dim() == means.dim()
            && weights.iter().chain(variances).all(|value| value.is_normal() && *value > 0.0)
            && means.iter().all(|mean| mean.is_finite());
        if !valid {
            return Err(InvalidGmm);
        }
        let standard = |mixture: usize| Standard {
            mean: std::array::from_fn(|d| means.get((mixture, d)).copied().unwrap_or(0.0)),
            scale: std::array::from_fn(|d| variances.get((mixture, d)).map_or(0.0, |variance| variance.sqrt().recip())),
        };
        let standards = (0..weights.len()).map(standard).collect();
        Ok(Self { standards, fine: Densities::new(weights, means, variances), rough: OnceLock::new(), parameters })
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
        self.fine.select(best_level(), features)
    }

    /// The same, for scores that are averaged over many frames, where the errors cancel.
    pub fn select_roughly(&self, features: ArrayView2<f32>) -> Vec<Selection> {
        let Parameters { weights, means, variances } = &self.parameters;
        self.rough.get_or_init(|| Densities::new(weights, means, variances)).select(best_level(), features)
    }

    /// The log-likelihood of all the frames, over every mixture.
    pub fn log_likelihood(&self, features: ArrayView2<f32>) -> f64 {
        self.fine.log_likelihood(features)
    }

    /// `frame - mean`, in the mixture's standard deviations.
    #[inline(always)]
    pub(super) fn residual<S: Simd>(&self, simd: S, mut frame: Row<S>, mixture: usize) -> Row<S> {
        let Standard { mean, scale } = &self.standards[mixture];
        for (index, value) in frame.iter_mut().enumerate() {
            *value = (*value - load(simd, mean, index * LANES)) * load(simd, scale, index * LANES);
        }
        frame
    }
}
