//! Centres a network's embeddings on telephone speech, and shrinks the directions in which one speaker's vary.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::features::stacked;

/// The network's own geometry is good, so the measured spread is blended with this many parts of an even one.
const SHRINKAGE: f32 = 2.0;

#[derive(Clone, Serialize, Deserialize)]
pub struct Whitening {
    pub(crate) centre: Array1<f32>,
    pub(crate) matrix: Array2<f32>,
}

impl Whitening {
    /// Each of `speakers` has a row for each of their embeddings.
    pub fn fit(speakers: &[&Array2<f32>], dimension: usize) -> Self {
        let (mut means, mut deviations) = (Vec::new(), Vec::new());
        for (&rows, mean) in speakers.iter().filter_map(|rows| Some((rows, rows.mean_axis(Axis(0))?))) {
            deviations.push(rows - &mean);
            means.push(mean.insert_axis(Axis(0)));
        }
        let deviations = stacked(&deviations, dimension);
        let spread = deviations.t().dot(&deviations);
        let spread = &spread / spread.diag().sum().max(f32::MIN_POSITIVE) * dimension as f32;
        let blended = DMatrix::from_fn(dimension, dimension, |row, column| {
            f64::from(spread[[row, column]] + if row == column { SHRINKAGE } else { 0.0 })
        });
        let inverse = blended.cholesky().expect("positive definite").l().try_inverse().expect("positive definite");
        Self {
            centre: stacked(&means, dimension).sum_axis(Axis(0)) / means.len().max(1) as f32,
            matrix: Array2::from_shape_fn((dimension, dimension), |place| inverse[place] as f32),
        }
    }

    pub(super) fn fits(&self, dimension: usize) -> bool {
        (self.centre.len(), self.matrix.dim()) == (dimension, (dimension, dimension))
            && (self.centre.sum() + self.matrix.sum()).is_finite()
    }

    pub(super) fn apply(&self, embedding: &Array1<f32>) -> Array1<f32> {
        self.matrix.dot(&(embedding - &self.centre))
    }
}
