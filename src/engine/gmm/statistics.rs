//! Baum-Welch statistics: how some speech falls on the mixtures of the UBM.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::mixture::Gmm;
use super::rows::frames;
use crate::features::MAX_DIMENSION;
use crate::simd::{LANES, best_level, dispatch, load, padded};

/// What some speech says about each mixture of the UBM.
#[derive(Clone)]
pub struct Statistics {
    pub counts: Array1<f32>,
    /// Sums of `frame - mean`, in standard deviations.
    pub residuals: Array2<f32>,
    pub log_likelihood: f64,
}

impl Statistics {
    pub fn collect(ubm: &Gmm, features: ArrayView2<f32>) -> Self {
        let mut counts = Array1::zeros(ubm.mixtures());
        let mut sums = vec![[0.0; MAX_DIMENSION]; ubm.mixtures()];
        let selections = ubm.select(features);
        let log_likelihood = selections.iter().map(|selection| f64::from(selection.log_likelihood)).sum();
        dispatch!(best_level(), simd => {
            for (frame, selection) in frames(&features).zip(selections) {
                let frame = padded(simd, frame);
                for (mixture, share) in selection.mixtures.into_iter().zip(selection.shares) {
                    counts[mixture] += share;
                    let sums = sums[mixture].as_chunks_mut::<LANES>().0;
                    for (sum, residual) in sums.iter_mut().zip(ubm.residual(simd, frame, mixture)) {
                        *sum = *(load(simd, sum, 0) + residual * share);
                    }
                }
            }
        });
        Self { counts, residuals: Array2::from(sums).slice(s![.., ..ubm.dimension()]).to_owned(), log_likelihood }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let (counts, residuals) = (&self.counts + &other.counts, &self.residuals + &other.residuals);
        Self { counts, residuals, log_likelihood: self.log_likelihood + other.log_likelihood }
    }

    /// How far MAP adaptation moves each mean, in standard deviations.
    pub fn offsets(&self, relevance: f32) -> Array2<f32> {
        &self.residuals / &(&self.counts + relevance).insert_axis(Axis(1))
    }

    /// The same, from means that have already moved by `known`.
    pub(super) fn offsets_beyond(&self, known: &Array2<f32>, relevance: f32) -> Array2<f32> {
        let counts = self.counts.view().insert_axis(Axis(1));
        (&self.residuals - known * &counts) / (&counts + relevance)
    }
}
