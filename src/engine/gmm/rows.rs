//! Reads a feature matrix as plain slices.

use ndarray::ArrayView2;

pub(super) fn values<'a>(features: &ArrayView2<'a, f32>) -> &'a [f32] {
    features.to_slice().expect("rows are contiguous")
}

/// The rows of a feature matrix, as slices that the compiler can vectorise over.
#[inline(always)]
pub(super) fn frames<'a>(features: &ArrayView2<'a, f32>) -> std::slice::ChunksExact<'a, f32> {
    values(features).chunks_exact(features.ncols())
}
