//! Nuisance attribute projection (NAP), which takes the line out of a speaker's offsets.
//!
//! Handsets, rooms, noise and choice of words move the means along a few directions, which are learnt
//! from how each training speaker varies. A model with no part along them is deaf to them in a call
//! too, so scoring pays nothing.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use super::mixture::Gmm;
use super::rows::frames;
use super::statistics::Statistics;
use crate::simd::{add_scaled, dot, vectorised};

/// Frames of one session are alike, so a mixture's evidence about the line levels off at this count.
const SATURATION_FRAMES: f32 = 20.0;
/// Every model lies this far from the UBM, so that scores compare across speakers.
const MODEL_LENGTH: f32 = 0.3;
const LINE_DIRECTIONS: usize = 50;
/// Adaptation adds these, for the lines and words of one deployment.
const LOCAL_DIRECTIONS: usize = 15;
const OCCUPANCY_DIRECTIONS: usize = 40;
const SPARE_DIRECTIONS: usize = 20;
const POWER_ITERATIONS: usize = 3;

#[derive(Clone, Serialize, Deserialize)]
pub struct Nap {
    /// Each mixture's usual share of speech, which weights lengths and angles between offsets.
    pub(crate) occupancy: Array1<f32>,
    /// Orthogonal rows, each scaled to fill the range.
    pub(crate) directions: Array2<i8>,
    /// The usual ways in which speakers and lines differ in their use of the mixtures, as orthonormal rows.
    pub(crate) occupancy_directions: Array2<f32>,
}

/// How each of one speaker's sessions departs from all of them together.
pub fn session_deviations(sessions: &[Statistics], occupancy: &Array1<f32>, relevance: f32) -> Vec<Array1<f32>> {
    let Some((first, rest)) = sessions.split_first().filter(|(_, rest)| !rest.is_empty()) else { return Vec::new() };
    let mut all = first.clone();
    rest.iter().for_each(|session| all.add(session));
    let speaker = all.offsets(relevance);
    let deviation = |session: &Statistics| weighted(session.offsets_beyond(&speaker, relevance), occupancy);
    sessions.iter().map(deviation).collect()
}

fn weighted(offsets: Array2<f32>, occupancy: &Array1<f32>) -> Array1<f32> {
    (offsets * occupancy.sqrt().insert_axis(Axis(1))).into_flat()
}

fn to_nalgebra(matrix: ArrayView2<f32>) -> DMatrix<f64> {
    DMatrix::from_fn(matrix.nrows(), matrix.ncols(), |row, column| f64::from(matrix[[row, column]]))
}

/// The `rank` leading directions of `rows`, as orthonormal rows, by randomised subspace iteration.
fn leading_directions(rows: ArrayView2<f32>, rank: usize, rng: &mut impl Rng) -> Array2<f32> {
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

fn quantised(directions: Array2<f32>) -> Array2<i8> {
    let peaks = directions.fold_axis(Axis(1), 0.0f32, |peak, value| peak.max(value.abs())).insert_axis(Axis(1));
    (directions / peaks).as_standard_layout().mapv(|value| (value * 127.0).round() as i8)
}

/// The product of each of `rows` with `vector`. For one vector, a matrix product spends its time on copying.
fn along(rows: &Array2<f32>, vector: &Array1<f32>) -> Vec<f32> {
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
fn combined(rows: &Array2<f32>, factors: &[f32]) -> Array1<f32> {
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
fn outside(directions: &Array2<f32>, vector: Array1<f32>) -> Array1<f32> {
    let inside = combined(directions, &along(directions, &vector));
    vector - inside
}

/// How some speech's use of the mixtures differs from the usual, on a scale where chance is the same for each.
fn occupancy_shift(counts: ArrayView1<f32>, occupancy: &Array1<f32>) -> Array1<f32> {
    (&counts / counts.sum().max(1.0)).sqrt() - occupancy.sqrt()
}

/// Each mixture's usual share of speech, from a row of counts for each session.
pub fn occupancy(counts: ArrayView2<f32>) -> Array1<f32> {
    let totals = counts.sum_axis(Axis(0)) + 1.0;
    &totals / totals.sum()
}

impl Nap {
    /// Fits to rows from [`session_deviations`], and to the `counts` that gave their [`occupancy`].
    pub fn fit(deviations: ArrayView2<f32>, counts: ArrayView2<f32>, rng: &mut impl Rng) -> Self {
        let (occupancy, mut occupancy_directions) = (occupancy(counts), counts.to_owned());
        for mut row in occupancy_directions.rows_mut() {
            let occupancy_shift = occupancy_shift(row.view(), &occupancy);
            row.assign(&occupancy_shift);
        }
        let directions = quantised(leading_directions(deviations, LINE_DIRECTIONS, rng));
        let occupancy_directions = leading_directions(occupancy_directions.view(), OCCUPANCY_DIRECTIONS, rng);
        Self { occupancy, directions, occupancy_directions: occupancy_directions.as_standard_layout().into_owned() }
    }

    /// Also takes out the directions that lead in other speakers' `deviations`, in place of any that an earlier
    /// adaptation added. Models from before stay valid.
    pub fn adapted(&self, deviations: ArrayView2<f32>, rng: &mut impl Rng) -> Self {
        let mut known = self.directions();
        known.slice_axis_inplace(Axis(0), (..known.nrows().min(LINE_DIRECTIONS)).into());
        let unexplained = &deviations - deviations.dot(&known.t()).dot(&known);
        let local = leading_directions(unexplained.view(), LOCAL_DIRECTIONS, rng);
        Self { directions: quantised(ndarray::concatenate![Axis(0), known, local]), ..self.clone() }
    }

    pub fn occupancy(&self) -> &Array1<f32> {
        &self.occupancy
    }

    pub fn fits(&self, ubm: &Gmm) -> bool {
        self.occupancy.len() == ubm.mixtures()
            && self.occupancy.iter().all(|share| share.is_normal() && *share > 0.0)
            && self.occupancy_directions.ncols() == ubm.mixtures()
            && self.directions.ncols() == ubm.mixtures() * ubm.dimension()
    }

    fn directions(&self) -> Array2<f32> {
        let (integers, width) = (self.directions.as_standard_layout(), self.directions.ncols());
        let mut values = Vec::with_capacity(integers.len());
        for row in integers.as_slice().expect("the layout is standard").chunks(width) {
            vectorised(
                #[inline(always)]
                || {
                    let square: u64 = row.iter().map(|&value| u64::from(u16::from(value.unsigned_abs()).pow(2))).sum();
                    let scale = (square as f32).sqrt().max(1.0).recip();
                    values.extend(row.iter().map(|&value| f32::from(value) * scale));
                },
            );
        }
        Array2::from_shape_vec(integers.dim(), values).expect("one value for each")
    }

    /// How far some speech strays from all that training saw: in the sounds that it uses, as a small vocabulary
    /// does, and in its offsets. Each is a product of the speech's two halves, in which chance cancels.
    pub(super) fn departures(&self, halves: &[Statistics; 2]) -> [f32; 2] {
        let directions = self.directions();
        let [first, second] = halves.each_ref().map(|half| {
            let sounds = outside(&self.occupancy_directions, occupancy_shift(half.counts.view(), &self.occupancy));
            [sounds, outside(&directions, weighted(half.offsets(1.0), &self.occupancy))]
        });
        [0, 1].map(|cue| first[cue].dot(&second[cue]))
    }

    /// The speaker's offsets without the line, and the factor that brought them to the standard length.
    pub(super) fn offsets(&self, statistics: &Statistics, relevance: f32) -> (Array2<f32>, f32) {
        let shape = statistics.residuals.dim();
        let directions = self.directions();
        let roots = self.occupancy.sqrt().insert_axis(Axis(1));
        let unweighted = |flat: Array1<f32>| flat.into_shape_with_order(shape).expect("one value a mean") / &roots;

        let line = unweighted(combined(&directions, &self.line_factors(statistics, &directions)));
        let offsets = statistics.offsets_beyond(&line, relevance);
        // A mixture that the speech dwelt on, as with a repeated word, says more of the word than of the voice.
        let excess = &statistics.counts / (&self.occupancy * statistics.counts.sum().max(1.0));
        let offsets = offsets / excess.mapv(|excess| excess.max(1.0).sqrt()).insert_axis(Axis(1));

        let flat = outside(&directions, weighted(offsets, &self.occupancy));
        let scale = MODEL_LENGTH / flat.dot(&flat).sqrt().max(1e-6);
        (unweighted(flat * scale), scale)
    }

    /// How far the speech lies along each direction, by least squares over the mixtures that it visited.
    fn line_factors(&self, statistics: &Statistics, directions: &Array2<f32>) -> Vec<f32> {
        let (counts, dimension) = (&statistics.counts, statistics.residuals.ncols());
        let trust = counts / (counts + SATURATION_FRAMES) / &self.occupancy;
        let trust = Array1::from_shape_fn(directions.ncols(), |index| trust[index / dimension]);
        let trusted = directions * &trust;
        let normal = to_nalgebra(trusted.dot(&directions.t()).view());
        let target = along(&trusted, &weighted(statistics.offsets(1e-3), &self.occupancy));
        let target = DVector::from_iterator(target.len(), target.iter().map(|&value| f64::from(value)));
        let regularised = normal + DMatrix::identity(target.len(), target.len());
        let factors = regularised.cholesky().expect("positive definite").solve(&target);
        factors.iter().map(|&factor| factor as f32).collect()
    }
}
