//! Centres a network's embeddings on telephone speech, and takes out the directions in which lines move them.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Projection {
    pub(crate) centre: Array1<f32>,
    pub(crate) matrix: Array2<f32>,
}

impl Projection {
    /// The rows of `nuisance` are orthonormal.
    pub fn without(nuisance: &Array2<f32>, centre: Array1<f32>) -> Self {
        Self { matrix: Array2::eye(centre.len()) - nuisance.t().dot(nuisance), centre }
    }

    pub(super) fn fits(&self, dimension: usize) -> bool {
        (self.centre.len(), self.matrix.dim()) == (dimension, (dimension, dimension))
            && (self.centre.sum() + self.matrix.sum()).is_finite()
    }

    pub(super) fn apply(&self, embedding: &Array1<f32>) -> Array1<f32> {
        self.matrix.dot(&(embedding - &self.centre))
    }
}
