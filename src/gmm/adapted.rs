//! A speaker's offsets from the world model, and the kernel that scores them.
//!
//! With `z` a frame's residual and `d` the speaker's offset, both in standard deviations, a mixture's
//! log-likelihood rises by `d·z - d·d / 2`. The products are in integers, so every instruction set
//! gives the same sums.

use ndarray::{Array1, ArrayView2};
use serde::{Deserialize, Serialize};

use super::mixture::{Gmm, Selection, TOP_C, frames};
use crate::features::MAX_DIMENSION;
use crate::simd::{Level, best_level, exp, ln, sum, vectorised, vectorised_at};

/// Residuals are in these steps to a standard deviation, which leaves room for 32 of them.
const RESIDUAL_STEPS: f32 = 1024.0;
const BATCH: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct AdaptedModel {
    /// One cache line for each mixture.
    offsets: Vec<i8>,
    mixtures: Vec<Mixture>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Mixture {
    /// The size of one integer step of the offsets.
    step: f32,
    half_square: f32,
    /// This mixture's share of the enrolment speech.
    share: f32,
    /// The enrolment speech's residuals, averaged over all its frames, as a multiple of the offset.
    pull: f32,
}

impl AdaptedModel {
    /// `pulls` times `offsets` is the sum of the enrolment speech's residuals.
    pub fn new(offsets: ArrayView2<f32>, counts: &Array1<f32>, pulls: &Array1<f32>) -> Self {
        let total = counts.sum().max(1.0);
        let mut model = Self { offsets: vec![0; counts.len() * MAX_DIMENSION], mixtures: Vec::new() };
        for (index, (row, offset)) in model.offsets.chunks_mut(MAX_DIMENSION).zip(offsets.rows()).enumerate() {
            let step = offset.fold(1e-6f32, |peak, value| peak.max(value.abs())) / 127.0;
            row.iter_mut().zip(offset).for_each(|(steps, value)| *steps = (value / step).round() as i8);
            let half_square = row.iter().map(|&steps| (f32::from(steps) * step).powi(2)).sum::<f32>() / 2.0;
            model.mixtures.push(Mixture {
                step,
                half_square,
                share: counts[index] / total,
                pull: pulls[index] / total,
            });
        }
        model
    }

    pub fn fits(&self, world: &Gmm) -> bool {
        let finite = |m: &Mixture| (m.step + m.half_square + m.share + m.pull).is_finite();
        self.mixtures.len() == world.mixtures()
            && self.offsets.len() == world.mixtures() * MAX_DIMENSION
            && self.mixtures.iter().all(finite)
    }

    /// The mean log-likelihood ratio of this speaker's speech on `other`, and of the reverse,
    /// with the speech's alignment held fixed.
    pub fn cross_scores(&self, other: &Self) -> [f32; 2] {
        vectorised(
            #[inline(always)]
            || {
                let mut scores = [0.0; 2];
                let rows = self.rows().iter().zip(other.rows());
                for ((mine, theirs), (a, b)) in rows.zip(self.mixtures.iter().zip(&other.mixtures)) {
                    let product = integer_dot(mine, theirs) as f32 * a.step * b.step;
                    scores[0] += a.pull * product - a.share * b.half_square;
                    scores[1] += b.pull * product - b.share * a.half_square;
                }
                scores
            },
        )
    }

    /// The sum over frames of this model's log-likelihood less the world model's.
    pub fn log_likelihood_ratio(&self, residuals: &Residuals) -> f64 {
        self.log_likelihood_ratio_at(best_level(), residuals)
    }

    fn log_likelihood_ratio_at(&self, level: Level, residuals: &Residuals) -> f64 {
        vectorised_at(
            level,
            #[inline(always)]
            || {
                let (rows, mut total) = (self.rows(), 0.0);
                for batch in &residuals.batches {
                    let (mut likelihoods, mut rises) = ([0.0; BATCH], [0.0; BATCH]);
                    for rank in &batch.ranks {
                        for (rise, (residual, &index)) in rises.iter_mut().zip(rank.rows.iter().zip(&rank.mixtures)) {
                            let (mixture, row) = (&self.mixtures[usize::from(index)], &rows[usize::from(index)]);
                            let product = integer_dot(&residual.0, row) as f32 / RESIDUAL_STEPS;
                            *rise = product * mixture.step - mixture.half_square;
                        }
                        for frame in 0..BATCH {
                            likelihoods[frame] += rank.shares[frame] * exp(rises[frame]);
                        }
                    }
                    likelihoods.iter_mut().for_each(|likelihood| *likelihood = ln(*likelihood));
                    total += f64::from(sum(&likelihoods[..batch.ranks[0].rows.len()]));
                }
                total
            },
        )
    }

    #[inline(always)]
    fn rows(&self) -> &[[i8; MAX_DIMENSION]] {
        self.offsets.as_chunks().0
    }
}

#[inline(always)]
fn integer_dot(a: &[impl Copy + Into<i32>; MAX_DIMENSION], b: &[i8; MAX_DIMENSION]) -> i32 {
    let mut total = 0;
    for i in 0..MAX_DIMENSION {
        total += a[i].into() * i32::from(b[i]);
    }
    total
}

/// Frames as the world model's top mixtures see them, ready for any number of adapted models.
pub struct Residuals {
    batches: Vec<Batch>,
}

struct Batch {
    ranks: [Rank; TOP_C],
}

/// Each frame's best mixture, or each frame's second best, and so on.
struct Rank {
    rows: Vec<ResidualRow>,
    mixtures: [u16; BATCH],
    shares: [f32; BATCH],
}

#[repr(align(64))]
struct ResidualRow([i16; MAX_DIMENSION]);

impl Residuals {
    pub fn new(world: &Gmm, features: ArrayView2<f32>, selections: &[Selection]) -> Self {
        let (mut frames, mut batches) = (frames(&features), Vec::new());
        vectorised(
            #[inline(always)]
            || {
                for selections in selections.chunks(BATCH) {
                    let mut ranks = std::array::from_fn(|_| Rank {
                        rows: Vec::with_capacity(selections.len()),
                        mixtures: [0; BATCH],
                        shares: [0.0; BATCH],
                    });
                    for (index, (selection, frame)) in selections.iter().zip(&mut frames).enumerate() {
                        for (place, rank) in ranks.iter_mut().enumerate() {
                            let mut row = [0; MAX_DIMENSION];
                            for (steps, residual) in
                                row.iter_mut().zip(world.residual(frame, selection.mixtures[place]))
                            {
                                *steps = to_steps(residual);
                            }
                            rank.rows.push(ResidualRow(row));
                            rank.mixtures[index] = selection.mixtures[place] as u16;
                            rank.shares[index] = selection.shares[place];
                        }
                    }
                    batches.push(Batch { ranks });
                }
            },
        );
        Self { batches }
    }
}

#[inline(always)]
fn to_steps(residual: f32) -> i16 {
    // Adding 1.5 × 2²³ rounds into the low bits. An `as` cast would not vectorise.
    ((residual * RESIDUAL_STEPS).clamp(-32767.0, 32767.0) + 12_582_912.0).to_bits() as i16
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn levels() -> Vec<Level> {
        let mut levels = vec![best_level(), Level::baseline()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(best_level().as_avx2().map(Level::Avx2));
        levels
    }

    #[test]
    fn the_kernel_agrees_with_plain_f64_on_every_instruction_set() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        for (mixtures, dimension, count) in [(32, 64, 150), (21, 24, 1), (40, 39, 64)] {
            let mut random = |rows, range: std::ops::Range<f32>| {
                Array2::from_shape_simple_fn((rows, dimension), || rng.random_range(range.clone()))
            };
            let (means, variances) = (random(mixtures, -0.5..0.5), random(mixtures, 0.7..1.4));
            let (offsets, features) = (random(mixtures, -0.2..0.2), random(count, -1.5..1.5));
            let weights = Array1::from_elem(mixtures, 1.0 / mixtures as f32);
            let world = Gmm::new(weights.clone(), means.clone(), variances.clone()).unwrap();

            let mut expected = 0.0;
            for frame in features.rows() {
                let density = |mixture: usize, adapted: f64| -> f64 {
                    let log = |d: usize| {
                        let deviation = f64::from(variances[[mixture, d]]).sqrt();
                        let z = f64::from(frame[d] - means[[mixture, d]]) / deviation;
                        -0.5 * (z - adapted * f64::from(offsets[[mixture, d]])).powi(2) - deviation.ln()
                    };
                    (0..dimension).map(log).sum::<f64>().exp()
                };
                let mut top: Vec<usize> = (0..mixtures).collect();
                top.sort_by(|&a, &b| density(b, 0.0).total_cmp(&density(a, 0.0)));
                let likelihood = |adapted| top[..TOP_C].iter().map(|&m| density(m, adapted)).sum::<f64>();
                expected += (likelihood(1.0) / likelihood(0.0)).ln();
            }

            let model = AdaptedModel::new(offsets.view(), &weights, &weights);
            let residuals = Residuals::new(&world, features.view(), &world.select(features.view()));
            let best = model.log_likelihood_ratio(&residuals);
            assert!((best - expected).abs() < 0.01 * (count as f64).sqrt(), "{best} against {expected}");
            assert!(levels().into_iter().all(|level| model.log_likelihood_ratio_at(level, &residuals) == best));
        }
    }
}
