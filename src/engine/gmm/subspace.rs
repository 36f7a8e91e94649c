//! Finds the directions in which rows vary most, and projects on them.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, ArrayView2};
use rand::{Rng, RngExt};

use super::rows::frames;
use crate::simd::{add_scaled, dot, vectorised};

const SPARE_DIRECTIONS: usize = 20;
const POWER_ITERATIONS: usize = 3;

pub fn to_nalgebra(matrix: ArrayView2<f32>) -> DMatrix<f64> {
    DMatrix::from_fn(matrix.nrows(), matrix.ncols(), |row, column| f64::from(matrix[[row, column]]))
}

/// The `rank` leading directions of `rows`, as orthonormal rows, by randomised subspace iteration.
pub fn leading_directions(rows: ArrayView2<f32>, rank: usize, rng: &mut impl Rng) -> Array2<f32> {
    // A small corpus cannot pin down many directions.
    let most = rows.nrows().min(rows.ncols());
    let (rank, width) = (rank.min(most / 4), (rank + SPARE_DIRECTIONS).min(most));
    let mut mixes = Array2::from_shape_simple_fn((width, rows.nrows()), || rng.random_range(-1.0..1.0));
    for _ in 0..POWER_ITERATIONS {
        let basis = to_nalgebra(rows.dot(&mixes.dot(&rows).t()).view()).qr().q();
        mixes = Array2::from_shape_fn(mixes.dim(), |(row, column)| basis[(column, row)] as f32);
    }
    let sketch = mixes.dot(&rows);
    let svd = to_nalgebra(sketch.dot(&sketch.t()).view()).svd(true, false);
    let vectors = svd.u.expect("asked for");
    let entry = |(row, column)| (vectors[(column, row)] / svd.singular_values[row].sqrt()) as f32;
    Array2::from_shape_fn((rank, width), entry).dot(&sketch)
}

/// The product of each of `rows` with `vector`. For one vector, a matrix product spends its time on copying.
pub fn along(rows: &Array2<f32>, vector: &Array1<f32>) -> Vec<f32> {
    let vector = vector.as_slice().expect("it is contiguous");
    frames(&rows.view())
        .map(|row| {
            vectorised(
                #[inline(always)]
                || dot(row, vector),
            )
        })
        .collect()
}

/// The sum of `rows`, each times its factor.
pub fn combined(rows: &Array2<f32>, factors: &[f32]) -> Array1<f32> {
    let mut sum = vec![0.0; rows.ncols()];
    for (row, &factor) in frames(&rows.view()).zip(factors) {
        vectorised(
            #[inline(always)]
            || add_scaled(&mut sum, factor, row),
        );
    }
    sum.into()
}

/// What is left of `vector` outside the span of some orthonormal rows.
pub fn outside(directions: &Array2<f32>, vector: Array1<f32>) -> Array1<f32> {
    let inside = combined(directions, &along(directions, &vector));
    vector - inside
}

pub fn from_nalgebra(matrix: &DMatrix<f64>) -> Array2<f32> {
    Array2::from_shape_fn(matrix.shape(), |place| matrix[place] as f32)
}
