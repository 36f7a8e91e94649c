//! Measures the condition that some speech came through, by how often it uses each mixture of the UBMs.
//!
//! Codecs, rooms and noises change those shares far more than voices do. Clean speech lies near the origin.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2, Axis};
use rand::Rng;
use serde::{Deserialize, Serialize};
use statrs::statistics::Statistics;

use super::subspace::{along, from_nalgebra, leading_directions, to_nalgebra};

const DIMENSIONS: usize = 40;
/// Clean sessions are too few to fix every correlation, so this much is added to each mixture's unit variance.
const RIDGE: f64 = 0.5;

#[derive(Clone, Serialize, Deserialize)]
pub struct ConditionSpace {
    centre: Array1<f32>,
    projection: Array2<f32>,
    /// Divided by a number of frames, it gives a [`ConditionVector`]'s chance.
    chance_frames: f32,
}

/// A point of a [`ConditionSpace`]. It is empty, and at no distance from any other, where an engine has no such space.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ConditionVector {
    coordinates: Vec<f32>,
    /// What the choice of words adds to its squared distance from anything, on average.
    chance: f32,
}

impl ConditionVector {
    fn square(&self) -> f32 {
        self.coordinates.iter().map(|value| value * value).sum()
    }

    pub fn distance_from_clean(&self) -> f32 {
        (self.square() - self.chance).max(0.0).sqrt()
    }

    /// The choice of words cancels in this product, so it needs no allowance for chance.
    pub fn shared_with(&self, other: &Self) -> f32 {
        self.coordinates.iter().zip(&other.coordinates).map(|(a, b)| a * b).sum()
    }

    pub fn distance_from(&self, other: &Self) -> f32 {
        let square: f32 = self.coordinates.iter().zip(&other.coordinates).map(|(a, b)| (a - b) * (a - b)).sum();
        (square - self.chance - other.chance).max(0.0).sqrt()
    }
}

/// The roots of each view's shares in turn. After a root, chance moves rare and common mixtures alike.
pub fn root_shares(counts: &[Array1<f32>]) -> Array1<f32> {
    counts.iter().flat_map(|counts| (counts / counts.sum().max(1.0)).sqrt()).collect()
}

fn frames_in(counts: &[Array1<f32>]) -> f32 {
    counts[0].sum().max(1.0)
}

impl ConditionSpace {
    /// Each session is a row of [`root_shares`]. `clean` has sessions of any length, and `centre` is the mean of long ones.
    pub fn fit(centre: Array1<f32>, clean: ArrayView2<f32>, conditioned: ArrayView2<f32>, rng: &mut impl Rng) -> Self {
        let (size, deviations) = (centre.len(), clean.std_axis(Axis(0), 0.0) + 1e-4);
        let standard = (&clean - clean.sum_axis(Axis(0)) / clean.nrows() as f32) / &deviations;
        let correlations = to_nalgebra(standard.t().dot(&standard).view()) / clean.nrows() as f64;
        let factor =
            (correlations + DMatrix::identity(size, size) * RIDGE).cholesky().expect("positive definite").unpack();
        let inverse = factor.solve_lower_triangular(&DMatrix::identity(size, size)).expect("positive definite");
        let whitening = from_nalgebra(&inverse) / &deviations;
        let directions = leading_directions((&conditioned - &centre).dot(&whitening.t()).view(), DIMENSIONS, rng);
        let projection = directions.dot(&whitening) / (directions.nrows() as f32).sqrt();
        Self { centre, projection: projection.as_standard_layout().into_owned(), chance_frames: 0.0 }
    }

    /// Makes distances the same for short and long speech. Each of `clean` has the counts of a session that the space
    /// was not fitted on.
    pub fn with_chance_of<'a>(self, clean: impl Iterator<Item = &'a [Array1<f32>]>) -> Self {
        let (brevities, squares): (Vec<f64>, Vec<f64>) =
            clean.map(|counts| (f64::from(frames_in(counts).recip()), f64::from(self.place(counts).square()))).unzip();
        let slope = (&brevities).covariance(&squares) / (&brevities).variance();
        Self { chance_frames: (slope as f32).max(0.0), ..self }
    }

    pub(super) fn fits(&self, mixtures: usize) -> bool {
        [self.centre.len(), self.projection.ncols()] == [mixtures; 2]
            && (self.centre.sum() + self.projection.sum() + self.chance_frames).is_finite()
    }

    pub(super) fn place(&self, counts: &[Array1<f32>]) -> ConditionVector {
        let coordinates = along(&self.projection, &(root_shares(counts) - &self.centre));
        ConditionVector { coordinates, chance: self.chance_frames / frames_in(counts) }
    }
}
