//! Fits a mixture by expectation maximisation.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::mixture::{Gmm, InvalidGmm};
use super::rows::{frames, values};
use crate::simd::vectorised;

/// Each stage's iterations, and the frames for each mixture that it reads. Early stages need only a sketch.
const STAGES: [(usize, usize); 3] = [(8, 200), (8, 600), (4, usize::MAX)];
/// How many iterations [`fit_gmm`] takes.
pub const ITERATIONS: usize = STAGES[0].0 + STAGES[1].0 + STAGES[2].0;
/// Fixed, so that sums do not depend on the number of threads.
const FRAMES_PER_TASK: usize = 2048;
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
    if features.is_empty() {
        return Err(InvalidGmm);
    }
    let mut order: Vec<usize> = (0..features.nrows()).collect();
    order.shuffle(rng);
    let (features, (centre, spread)) = rayon::join(|| picked(features, &order), || centre_and_spread(features));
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

fn picked(features: ArrayView2<f32>, order: &[usize]) -> Array2<f32> {
    let (width, all) = (features.ncols(), values(&features));
    let mut rows = vec![0.0; order.len() * width];
    rows.par_chunks_mut(width).zip(order).for_each(|(row, from)| row.copy_from_slice(&all[from * width..][..width]));
    Array2::from_shape_vec((order.len(), width), rows).expect("sized above")
}

/// Each column's mean and variance.
fn centre_and_spread(features: ArrayView2<f32>) -> (Array1<f32>, Array1<f32>) {
    let mut sums = vec![(0.0, 0.0); features.ncols()];
    for frame in frames(&features) {
        for ((sum, squares), &value) in sums.iter_mut().zip(frame) {
            (*sum, *squares) = (*sum + f64::from(value), *squares + f64::from(value).powi(2));
        }
    }
    let count = features.nrows() as f64;
    let column = |(sum, squares): (f64, f64)| ((sum / count) as f32, (squares / count - (sum / count).powi(2)) as f32);
    let (means, variances): (Vec<_>, Vec<_>) = sums.into_iter().map(column).unzip();
    (means.into(), variances.into())
}

/// By halves, so that few sums are held at once.
fn moments(gmm: &Gmm, features: ArrayView2<f32>) -> Moments {
    if features.nrows() <= FRAMES_PER_TASK {
        return task_moments(gmm, features);
    }
    let (first, second) = features.split_at(Axis(0), features.nrows() / 2);
    let (a, b) = rayon::join(|| moments(gmm, first), || moments(gmm, second));
    Moments { counts: a.counts + b.counts, sums: a.sums + b.sums }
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
