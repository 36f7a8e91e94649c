//! From every mixture's score for a frame to the few that explain it.

use ndarray::ArrayView2;

use super::densities::Densities;
use super::precision::Precision;
use super::rows::values;
use crate::simd::{Bytes, Level, Simd, SimdBase, SimdFloat, best_level, dispatch, each_lane, exp, ln};

/// How many mixtures explain each frame.
pub const TOP_C: usize = 5;

/// The mixtures that best explain one frame.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Selection {
    pub mixtures: [usize; TOP_C],
    /// Posterior probabilities, which add up to 1.
    pub shares: [f32; TOP_C],
    pub log_likelihood: f32,
}

impl<P: Precision> Densities<P> {
    /// Mixtures whose scores are within 0.05% may swap places.
    pub fn select(&self, level: Level, features: ArrayView2<f32>) -> Vec<Selection> {
        let mut selections = Vec::with_capacity(features.nrows());
        dispatch!(level, simd => {
            self.score(simd, values(&features), #[inline(always)] |frames, scores, shared| select(simd, frames, scores, shared, &mut selections));
        });
        selections
    }

    pub fn log_likelihood(&self, features: ArrayView2<f32>) -> f64 {
        let mut total = 0.0;
        dispatch!(best_level(), simd => {
            self.score(simd, values(&features), #[inline(always)] |frames, scores, shared| {
                total += (to_posteriors(simd, scores) + shared).as_slice()[..frames].iter().copied().map(f64::from).sum::<f64>();
            });
        });
        total
    }
}

#[inline(always)]
fn select<S: Simd>(simd: S, frames: usize, scores: &[S::f32s], shared: S::f32s, selections: &mut Vec<Selection>) {
    let (mixtures, mut top) = (leaders(simd, scores), [scores[0]; TOP_C]);
    for (top, mixtures) in top.iter_mut().zip(&mixtures) {
        *top = S::f32s::from_fn(simd, |lane| scores[mixtures[lane] as usize][lane]);
    }
    let log_likelihoods = to_posteriors(simd, &mut top) + shared;
    selections.extend((0..frames.min(S::f32s::LEN)).map(|lane| Selection {
        mixtures: std::array::from_fn(|rank| mixtures[rank][lane] as usize),
        shares: std::array::from_fn(|rank| top[rank][lane]),
        log_likelihood: log_likelihoods[lane],
    }));
}

/// Each lane's top C mixtures, best first.
#[inline(always)]
fn leaders<S: Simd>(simd: S, scores: &[S::f32s]) -> [S::i32s; TOP_C] {
    let number_bits = scores.len().next_power_of_two() as i32 - 1;
    let (mut leaders, mut number) = ([S::i32s::splat(simd, i32::MIN); TOP_C], S::i32s::splat(simd, 0));
    for score in scores {
        // A key orders like its float and carries its mixture, so ranking is integer maxima and minima.
        let bits = score.bitcast::<S::i32s>();
        let mut key = ((bits ^ ((bits >> 31) & i32::MAX)) & !number_bits) | number;
        for leader in &mut leaders {
            (*leader, key) = (leader.max(key), leader.min(key));
        }
        number += 1;
    }
    for leader in &mut leaders {
        *leader &= number_bits;
    }
    leaders
}

/// Turns each lane's log-likelihoods into shares that add up to 1, and returns the log of their sum.
#[inline(always)]
fn to_posteriors<S: Simd>(simd: S, scores: &mut [S::f32s]) -> S::f32s {
    let (mut best, mut total) = (S::f32s::splat(simd, f32::MIN), S::f32s::splat(simd, 0.0));
    for &score in &*scores {
        best = best.max(score);
    }
    for score in &mut *scores {
        *score = each_lane(*score - best, exp);
        total += *score;
    }
    for score in scores {
        *score *= total.recip();
    }
    best + each_lane(total, ln)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use ndarray::{Array1, Array2};
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::engine::gmm::precision::{Fine, Rough};
    use crate::simd::every_level;

    /// `tolerance` is a share of the log-likelihood.
    fn assert_agrees_with_plain_f64<P: Precision>(tolerance: f64) {
        let mut rng = ChaCha8Rng::seed_from_u64(3);
        for (mixtures, dimension, count) in [(256, 64, 50), (21, 24, 1), (5, 39, 33)] {
            let mut random = |rows, range: std::ops::Range<f32>| {
                Array2::from_shape_simple_fn((rows, dimension), || rng.random_range(range.clone()))
            };
            let (mut means, mut variances) = (random(mixtures, -0.5..0.5), random(mixtures, 0.7..1.4));
            let (weights, mut features) =
                (random(mixtures, 0.1..1.0).column(0).to_owned(), random(count + 2, -1.5..1.5));
            // Frames that lie along a mixture's terms give the largest sums.
            means.row_mut(0).fill(2.0);
            variances.row_mut(0).fill(3.0);
            features.row_mut(0).fill(1.0);
            features.row_mut(1).fill(30.0);

            let densities = Densities::<P>::new(&weights, &means, &variances);
            let selections = every_level().map(|level| densities.select(level, features.view()));
            assert!(selections.iter().all(|at_level| *at_level == selections[0]));
            assert_eq!(selections[0].len(), features.nrows());
            for (frame, selection) in features.rows().into_iter().zip(&selections[0]) {
                // A far frame's squares leave few bits for the rest.
                let tolerance = if frame[0] > 10.0 { 10.0 * tolerance } else { tolerance };
                let exact = Array1::from_shape_fn(mixtures, |mixture| {
                    let variances = variances.row(mixture).mapv(f64::from);
                    let squares = (&frame - &means.row(mixture)).mapv(f64::from).pow2() / &variances;
                    f64::from(weights[mixture]).ln() - 0.5 * (squares + (variances * TAU).ln()).sum()
                });
                let mut ranked = exact.to_vec();
                ranked.sort_by(|a, b| b.total_cmp(a));
                let total = ranked[0] + ranked[..TOP_C].iter().map(|score| (score - ranked[0]).exp()).sum::<f64>().ln();
                assert!(
                    (f64::from(selection.log_likelihood) / total - 1.0).abs() < tolerance,
                    "{selection:?}: {total}"
                );
                for (&mixture, score) in selection.mixtures.iter().zip(ranked) {
                    assert!((exact[mixture] / score - 1.0).abs() < tolerance + 5e-4, "{selection:?}");
                }
            }
        }
    }

    #[test]
    fn fine_selection_agrees_with_plain_f64_on_every_instruction_set() {
        assert_agrees_with_plain_f64::<Fine>(1e-4);
    }

    #[test]
    fn rough_selection_agrees_with_plain_f64_on_every_instruction_set() {
        assert_agrees_with_plain_f64::<Rough>(0.005);
    }
}
