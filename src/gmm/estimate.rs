//! Fits a mixture by expectation maximisation.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::mixture::{Gmm, InvalidGmm, frames};
use crate::simd::vectorised;

/// Each stage's iterations, and the frames for each mixture that it reads. Early stages need only a sketch.
const STAGES: [(usize, usize); 3] = [(8, 200), (8, 600), (4, usize::MAX)];
/// Fixed, so that sums do not depend on the number of threads.
const FRAMES_PER_TASK: usize = 8192;
/// A mixture with few frames leans on its last mean, and on the data's variance, as if on this many more.
const PRIOR_FRAMES: f32 = 2.0;
const VARIANCE_FLOOR: f32 = 0.01;

struct Moments {
    counts: Array1<f32>,
    /// For each mixture, the sum of frames and then of their squares.
    sums: Array2<f32>,
}

/// Fails where the features do not vary. The same `rng` gives the same mixture.
pub fn fit_gmm(features: ArrayView2<f32>, mixtures: usize, rng: &mut impl Rng) -> Result<Gmm, InvalidGmm> {
    let mut order: Vec<usize> = (0..features.nrows()).collect();
    order.shuffle(rng);
    let features = features.select(Axis(0), &order);
    let centre = features.mean_axis(Axis(0)).ok_or(InvalidGmm)?;
    let spread = features.var_axis(Axis(0), 0.0);
    let shape = (mixtures, features.ncols());

    let mut means = Array2::from_shape_fn(shape, |(m, d)| (features[[m % order.len(), d]] + centre[d]) / 2.0);
    let variances = Array2::from_shape_fn(shape, |(_, d)| spread[d]);
    let mut gmm = Gmm::new(Array1::from_elem(mixtures, 1.0 / mixtures as f32), means.clone(), variances)?;
    for (iterations, frames_per_mixture) in STAGES {
        let sample = features.slice(s![..frames_per_mixture.saturating_mul(mixtures).min(order.len()), ..]);
        for _ in 0..iterations {
            let Moments { counts, sums } = moments(&gmm, sample);
            let (firsts, seconds) = sums.view().split_at(Axis(1), shape.1);
            let counts = counts.insert_axis(Axis(1));
            let smoothed = &counts + PRIOR_FRAMES;
            means = (&firsts + PRIOR_FRAMES * means) / &smoothed;
            let scatter = &seconds - 2.0 * &means * firsts + means.pow2() * &counts;
            let mut variances = (scatter + PRIOR_FRAMES * &spread) / &smoothed;
            variances.zip_mut_with(&spread, |variance, spread| *variance = variance.max(VARIANCE_FLOOR * spread));
            gmm = Gmm::new(&smoothed.column(0) / smoothed.sum(), means.clone(), variances)?;
        }
    }
    Ok(gmm)
}

fn moments(gmm: &Gmm, features: ArrayView2<f32>) -> Moments {
    let tasks: Vec<_> = features.axis_chunks_iter(Axis(0), FRAMES_PER_TASK).collect();
    let parts: Vec<Moments> = tasks.into_par_iter().map(|task| task_moments(gmm, task)).collect();
    let add = |a: Moments, b: Moments| Moments { counts: a.counts + b.counts, sums: a.sums + b.sums };
    parts.into_iter().reduce(add).expect("there are frames")
}

fn task_moments(gmm: &Gmm, features: ArrayView2<f32>) -> Moments {
    let dimension = gmm.dimension();
    let (mut counts, mut sums) = (Array1::zeros(gmm.mixtures()), Array2::zeros((gmm.mixtures(), 2 * dimension)));
    let (selections, rows) = (gmm.select(features), sums.as_slice_mut().expect("rows are contiguous"));
    vectorised(
        #[inline(always)]
        || {
            for (frame, selection) in frames(&features).zip(selections) {
                for (mixture, share) in selection.mixtures.into_iter().zip(selection.shares) {
                    // A negligible share would only make slow, denormal products.
                    let share = if share < 1e-6 { continue } else { share };
                    counts[mixture] += share;
                    let (firsts, seconds) = rows[mixture * 2 * dimension..].split_at_mut(dimension);
                    for ((first, second), value) in firsts.iter_mut().zip(seconds).zip(frame) {
                        *first += share * value;
                        *second += share * value * value;
                    }
                }
            }
        },
    );
    Moments { counts, sums }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn em_reaches_the_likelihood_of_the_true_mixture() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let centres = Array2::from_shape_simple_fn((6, 4), || rng.random_range(-6.0..6.0f32));
        let data =
            Array2::from_shape_fn((6000, 4), |(n, d)| centres[[n % 6, d]] + rng.sample::<f32, _>(StandardNormal));
        let truth = Gmm::new(Array1::from_elem(6, 1.0 / 6.0), centres, Array2::ones((6, 4))).unwrap();

        let fitted = fit_gmm(data.view(), 16, &mut rng).unwrap();

        let gap = (truth.log_likelihood(data.view()) - fitted.log_likelihood(data.view())) / 6000.0;
        assert!(gap.abs() < 0.03, "{gap}");
    }
}
