//! Scores frames on many adapted models at once.
//!
//! With `z` a frame's residual and `d` a speaker's offset, both in standard deviations, a mixture's log-likelihood
//! rises by `d·z - d·d / 2`. The work goes mixture by mixture, with a model in each lane, so each model is read once
//! and in order.

use ndarray::ArrayView2;

use super::adapted::{AdaptedModel, unzipped};
use super::mixture::Gmm;
use super::rows::values;
use super::selection::{Selection, TOP_C};
use crate::simd::{ByteRow, Level, ROWS, Simd, SimdBase, SimdInt, best_level, dispatch, exp, f32x8};
use crate::simd::{ln, padded, row_dots};

/// Frames as the UBM's top mixtures see them.
pub struct Residuals<'a> {
    selections: &'a [Selection],
    /// In order of mixture.
    visits: Vec<Visit>,
    /// One for each visit.
    rows: Vec<ByteRow>,
}

/// A frame at one of its top mixtures.
#[derive(Clone, Copy, Default)]
struct Visit {
    /// Its number in order of frame, and then of rank.
    place: u32,
    mixture: u32,
    /// The size of one integer step of the residual.
    step: f32,
}

impl<'a> Residuals<'a> {
    pub fn new(ubm: &Gmm, features: ArrayView2<f32>, selections: &'a [Selection]) -> Self {
        Self::at(best_level(), ubm, features, selections)
    }

    fn at(level: Level, ubm: &Gmm, features: ArrayView2<f32>, selections: &'a [Selection]) -> Self {
        let (mut visits, dimension) = (by_mixture(selections, ubm.mixtures()), features.ncols());
        let (mut rows, values) = (Vec::with_capacity(visits.len()), values(&features));
        dispatch!(level, simd => {
            // A step takes long to find, so several are found before any is used.
            let mut residuals = [padded(simd, &[]); ROWS];
            for visits in visits.chunks_mut(ROWS) {
                for (visit, residual) in visits.iter_mut().zip(&mut residuals) {
                    let frame = padded(simd, &values[visit.place as usize / TOP_C * dimension..][..dimension]);
                    *residual = ubm.residual(simd, frame, visit.mixture as usize);
                    visit.step = ByteRow::step_for(*residual);
                }
                for (visit, &residual) in visits.iter().zip(&residuals) {
                    rows.push(ByteRow::quantised(residual, visit.step));
                }
            }
        });
        Self { selections, visits, rows }
    }

    /// For each model, the sum over frames of its log-likelihood less the UBM's.
    pub fn log_likelihood_ratios(&self, models: &[&AdaptedModel]) -> Vec<f64> {
        self.log_likelihood_ratios_at(best_level(), models)
    }

    fn log_likelihood_ratios_at(&self, level: Level, models: &[&AdaptedModel]) -> Vec<f64> {
        let mut ratios = Vec::with_capacity(models.len());
        dispatch!(level, simd => {
            let mut rises = vec![[0.0; ROWS]; self.visits.len()];
            for models in models.chunks(ROWS) {
                self.find_rises(simd, models, &mut rises);
                ratios.extend(self.total(simd, &mut rises).into_iter().take(models.len()).map(f64::from));
            }
        });
        ratios
    }

    #[inline(always)]
    fn find_rises<S: Simd>(&self, simd: S, models: &[&AdaptedModel], rises: &mut [[f32; ROWS]]) {
        let model = |lane: usize| models[lane.min(models.len() - 1)];
        let mixtures = models[0].offsets().len();
        let offsets: [_; ROWS] = std::array::from_fn(|lane| &model(lane).offsets()[..mixtures]);
        let sizes: [_; ROWS] = std::array::from_fn(|lane| &model(lane).sizes()[..mixtures]);
        // Short loops let the processor work on several visits at once.
        for (visit, row) in self.visits.iter().zip(&self.rows) {
            let mut rows = [row; ROWS];
            for (row, offsets) in rows.iter_mut().zip(offsets) {
                *row = &offsets[visit.mixture as usize];
            }
            rises[visit.place as usize] = *row_dots(simd, [row; ROWS], rows).to_float::<f32x8<S>>();
        }
        for visit in &self.visits {
            let mut pairs = [[0.0; 2]; ROWS];
            for (pair, sizes) in pairs.iter_mut().zip(sizes) {
                *pair = sizes[visit.mixture as usize];
            }
            let ((steps, half_squares), rises) = (unzipped(simd, &pairs), &mut rises[visit.place as usize]);
            *rises = *(f32x8::from_slice(simd, rises) * (steps * visit.step) - half_squares);
        }
    }

    #[inline(always)]
    fn total<S: Simd>(&self, simd: S, rises: &mut [[f32; ROWS]]) -> [f32; ROWS] {
        // In loops of their own, the exponentials and logarithms do not wait for each other.
        for rise in rises.as_flattened_mut() {
            *rise = exp(*rise);
        }
        for (frame, selection) in self.selections.iter().enumerate() {
            let (gains, mut likelihood) = (&rises[frame * TOP_C..][..TOP_C], f32x8::splat(simd, 0.0));
            for (gains, share) in gains.iter().zip(selection.shares) {
                likelihood += f32x8::from_slice(simd, gains) * share;
            }
            rises[frame] = *likelihood;
        }
        let (ratios, mut total) = (&mut rises[..self.selections.len()], f32x8::splat(simd, 0.0));
        for ratio in ratios.as_flattened_mut() {
            *ratio = ln(*ratio);
        }
        for ratios in ratios {
            total += f32x8::from_slice(simd, ratios);
        }
        *total
    }
}

/// A counting sort.
fn by_mixture(selections: &[Selection], mixtures: usize) -> Vec<Visit> {
    let mut starts = vec![0u32; mixtures];
    for selection in selections {
        selection.mixtures.iter().for_each(|&mixture| starts[mixture] += 1);
    }
    let mut total = 0;
    for start in &mut starts {
        total += std::mem::replace(start, total);
    }
    let mut visits = vec![Visit::default(); TOP_C * selections.len()];
    for (frame, selection) in selections.iter().enumerate() {
        for (rank, &mixture) in selection.mixtures.iter().enumerate() {
            let place = (frame * TOP_C + rank) as u32;
            visits[starts[mixture] as usize] = Visit { place, mixture: mixture as u32, step: 0.0 };
            starts[mixture] += 1;
        }
    }
    visits
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2};
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::simd::every_level;

    #[test]
    fn ratios_agree_with_plain_f64_on_every_instruction_set() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        for (mixtures, dimension, count, speakers) in [(32, 64, 150, 1), (21, 24, 1, 8), (40, 39, 64, 11)] {
            let mut random = |rows, range: std::ops::Range<f32>| {
                Array2::from_shape_simple_fn((rows, dimension), || rng.random_range(range.clone()))
            };
            let (means, variances) = (random(mixtures, -0.5..0.5), random(mixtures, 0.7..1.4));
            let offsets: Vec<_> = (0..speakers).map(|_| random(mixtures, -0.2..0.2)).collect();
            let (weights, features) = (Array1::from_elem(mixtures, 1.0 / mixtures as f32), random(count, -1.5..1.5));
            let ubm = Gmm::new(weights.clone(), means.clone(), variances.clone()).unwrap();
            let selections = ubm.select(features.view());

            let expected = |offsets: &Array2<f32>| -> f64 {
                let likelihood = |frame: usize, adapted: f64| -> f64 {
                    let log = |mixture: usize, d: usize| {
                        let deviation = f64::from(variances[[mixture, d]]).sqrt();
                        let z = f64::from(features[[frame, d]] - means[[mixture, d]]) / deviation;
                        -0.5 * (z - adapted * f64::from(offsets[[mixture, d]])).powi(2) - deviation.ln()
                    };
                    let density = |&mixture| (0..dimension).map(|d| log(mixture, d)).sum::<f64>().exp();
                    selections[frame].mixtures.iter().map(density).sum()
                };
                (0..count).map(|frame| (likelihood(frame, 1.0) / likelihood(frame, 0.0)).ln()).sum()
            };

            let models: Vec<_> =
                offsets.iter().map(|each| AdaptedModel::new(each.view(), &weights, &weights)).collect();
            let models: Vec<_> = models.iter().collect();
            let ratios = every_level().map(|level| {
                Residuals::at(level, &ubm, features.view(), &selections).log_likelihood_ratios_at(level, &models)
            });
            assert!(ratios.iter().all(|at_level| *at_level == ratios[0]) && ratios[0].len() == speakers);
            for (ratio, expected) in ratios[0].iter().zip(offsets.iter().map(expected)) {
                assert!((ratio - expected).abs() < 0.02 * (count as f64).sqrt(), "{ratio} against {expected}");
            }
        }
    }
}
