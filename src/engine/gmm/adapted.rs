//! A speaker's offsets from the UBM, in standard deviations.

use ndarray::{Array1, ArrayView2};
use serde::{Deserialize, Serialize};

use super::mixture::{Gmm, InvalidGmm};
use super::rows::frames;
use crate::simd::{ByteRow, ROWS, Simd, SimdBase, SimdInt, best_level, dispatch, f32x8, padded, row_dots};

/// Zeros follow the real mixtures, up to a whole number of vectors.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "ModelParameters", into = "ModelParameters")]
pub struct AdaptedModel {
    mixtures: usize,
    offsets: Vec<ByteRow>,
    steps_and_half_squares: Vec<[f32; 2]>,
    shares_and_pulls: Vec<[f32; 2]>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ModelParameters {
    pub offsets: bytes::Bytes,
    pub mixtures: Vec<MixtureParameters>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct MixtureParameters {
    /// The size of one integer step of the offsets.
    pub step: f32,
    pub half_square: f32,
    /// This mixture's share of the enrolment speech.
    pub share: f32,
    /// The enrolment speech's residuals, averaged over all its frames, as a multiple of the offset.
    pub pull: f32,
}

impl TryFrom<ModelParameters> for AdaptedModel {
    type Error = InvalidGmm;

    fn try_from(ModelParameters { offsets, mixtures }: ModelParameters) -> Result<Self, InvalidGmm> {
        if offsets.len() != mixtures.len() * ByteRow::LENGTH {
            return Err(InvalidGmm);
        }
        let rows = offsets.as_chunks::<{ ByteRow::LENGTH }>().0;
        Ok(Self::of_parts(rows.iter().map(|&row| ByteRow::from_bytes(row)).collect(), mixtures))
    }
}

impl From<AdaptedModel> for ModelParameters {
    fn from(model: AdaptedModel) -> Self {
        let offsets =
            model.offsets[..model.mixtures].iter().flat_map(|row| row.integers().map(i8::cast_unsigned)).collect();
        let mixture = |([step, half_square], [share, pull]): ([f32; 2], [f32; 2])| MixtureParameters {
            step,
            half_square,
            share,
            pull,
        };
        let pairs = model.steps_and_half_squares.into_iter().zip(model.shares_and_pulls);
        Self { offsets, mixtures: pairs.take(model.mixtures).map(mixture).collect() }
    }
}

impl AdaptedModel {
    /// `pulls` times `offsets` is the sum of the enrolment speech's residuals.
    pub fn new(offsets: ArrayView2<f32>, counts: &Array1<f32>, pulls: &Array1<f32>) -> Self {
        let (offsets, total) = (offsets.as_standard_layout(), counts.sum().max(1.0));
        let quantised = |offset| {
            dispatch!(best_level(), simd => {
                let step = ByteRow::step_for(padded(simd, offset));
                (ByteRow::quantised(padded(simd, offset), step), step)
            })
        };
        let (rows, steps): (Vec<_>, Vec<_>) = frames(&offsets.view()).map(quantised).unzip();
        let mixture = |index: usize| {
            let square: i32 = rows[index].integers().iter().map(|&steps| i32::from(steps).pow(2)).sum();
            let (step, share, pull) = (steps[index], counts[index] / total, pulls[index] / total);
            MixtureParameters { step, half_square: square as f32 * step * step / 2.0, share, pull }
        };
        let mixtures = (0..counts.len()).map(mixture).collect();
        Self::of_parts(rows, mixtures)
    }

    fn of_parts(mut offsets: Vec<ByteRow>, mut all: Vec<MixtureParameters>) -> Self {
        let mixtures = all.len();
        offsets.resize(mixtures.next_multiple_of(ROWS), ByteRow::ZERO);
        all.resize(offsets.len(), MixtureParameters::default());
        let pairs = all.iter().map(|m| ([m.step, m.half_square], [m.share, m.pull]));
        let (steps_and_half_squares, shares_and_pulls) = pairs.collect();
        Self { mixtures, offsets, steps_and_half_squares, shares_and_pulls }
    }

    pub fn fits(&self, ubm: &Gmm) -> bool {
        let pairs = self.steps_and_half_squares.iter().zip(&self.shares_and_pulls);
        self.mixtures == ubm.mixtures() && pairs.into_iter().all(|([a, b], [c, d])| (a + b + c + d).is_finite())
    }

    /// The mean log-likelihood ratio of this speaker's speech on `other`, and of the reverse,
    /// with the speech's alignment held fixed.
    pub fn cross_scores(&self, other: &Self) -> [f32; 2] {
        dispatch!(best_level(), simd => {
            let (mut mine, mut theirs) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 0.0));
            let rows = self.offsets.as_chunks::<ROWS>().0.iter().zip(other.offsets.as_chunks::<ROWS>().0);
            for (part, (a, b)) in rows.enumerate() {
                let dots: f32x8<_> = row_dots(simd, a.each_ref(), b.each_ref()).to_float();
                let (a_steps, a_half_squares) = unzipped(simd, &self.steps_and_half_squares.as_chunks().0[part]);
                let (b_steps, b_half_squares) = unzipped(simd, &other.steps_and_half_squares.as_chunks().0[part]);
                let (a_shares, a_pulls) = unzipped(simd, &self.shares_and_pulls.as_chunks().0[part]);
                let (b_shares, b_pulls) = unzipped(simd, &other.shares_and_pulls.as_chunks().0[part]);
                let products = dots * a_steps * b_steps;
                mine += a_pulls * products - a_shares * b_half_squares;
                theirs += b_pulls * products - b_shares * a_half_squares;
            }
            [mine.reduce_sum(), theirs.reduce_sum()]
        })
    }

    pub(super) fn offsets(&self) -> &[ByteRow] {
        &self.offsets
    }

    /// Each mixture's integer step, and half its offset's square.
    pub(super) fn sizes(&self) -> &[[f32; 2]] {
        &self.steps_and_half_squares
    }
}

/// The firsts and the seconds of `pairs`.
#[inline(always)]
pub(super) fn unzipped<S: Simd>(simd: S, pairs: &[[f32; 2]; ROWS]) -> (f32x8<S>, f32x8<S>) {
    let (low, high) = pairs.as_flattened().split_at(ROWS);
    f32x8::from_slice(simd, low).deinterleave(f32x8::from_slice(simd, high))
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Axis};
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn cross_scores_agree_with_plain_arithmetic() {
        let mut rng = ChaCha8Rng::seed_from_u64(4);
        let [a, b] = [(); 2].map(|()| {
            let offsets = Array2::from_shape_simple_fn((21, 39), || rng.random_range(-0.2..0.3f32));
            let counts = Array1::from_shape_simple_fn(21, || rng.random_range(0.0..50.0f32));
            (AdaptedModel::new(offsets.view(), &counts, &(&counts + 8.0)), offsets, counts)
        });
        for (score, ((_, own, counts), (_, other, _))) in a.0.cross_scores(&b.0).into_iter().zip([(&a, &b), (&b, &a)]) {
            let rises =
                (own * other).sum_axis(Axis(1)) * (counts + 8.0) - other.pow2().sum_axis(Axis(1)) * counts / 2.0;
            let expected = rises.sum() / counts.sum();
            assert!((score - expected).abs() < 2e-3, "{score} against {expected}");
        }
    }
}
