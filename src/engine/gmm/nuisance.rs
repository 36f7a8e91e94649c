//! Nuisance attribute projection (NAP), which takes the line out of a speaker's offsets.
//!
//! Handsets, rooms, noise and choice of words move the means along a few directions, which are learnt
//! from how each training speaker varies. A model with no part along them is deaf to them in a call
//! too, so scoring pays nothing.

use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use rand::Rng;
use serde::{Deserialize, Serialize};

use super::mixture::Gmm;
use super::statistics::Statistics;
use super::subspace::{along, combined, from_nalgebra, leading_directions, outside, to_nalgebra};
use crate::simd::vectorised;

/// Frames of one session are alike, so a mixture's evidence about the line levels off at this count.
const SATURATION_FRAMES: f32 = 20.0;
/// Every model lies this far from the UBM, so that scores compare across speakers.
const MODEL_LENGTH: f32 = 0.3;
const FLATTENING: f32 = 1.0;
const LINE_DIRECTIONS: usize = 100;
/// Adaptation adds these, for the lines and words of one deployment.
const LOCAL_DIRECTIONS: usize = 15;
const OCCUPANCY_DIRECTIONS: usize = 40;

#[derive(Clone, Serialize, Deserialize)]
pub struct Nap {
    /// Each mixture's usual share of speech, which weights lengths and angles between offsets.
    pub(crate) occupancy: Array1<f32>,
    /// Orthogonal rows, each scaled to fill the range.
    pub(crate) directions: Array2<i8>,
    /// The usual ways in which speakers and lines differ in their use of the mixtures, as orthonormal rows.
    pub(crate) occupancy_directions: Array2<f32>,
    /// How strongly a model is flattened, or 0 for not at all. See [`flattened`].
    pub(crate) flattening: f32,
}

/// How each of one speaker's sessions departs from all of them together.
pub fn session_deviations(sessions: &[Statistics], occupancy: &Array1<f32>, relevance: f32) -> Vec<Array1<f32>> {
    let Some((first, rest)) = sessions.split_first().filter(|(_, rest)| !rest.is_empty()) else { return Vec::new() };
    let speaker = rest.iter().fold(first.clone(), |all, session| all.plus(session)).offsets(relevance);
    let deviation = |session: &Statistics| weighted(session.offsets_beyond(&speaker, relevance), occupancy);
    sessions.iter().map(deviation).collect()
}

fn weighted(offsets: Array2<f32>, occupancy: &Array1<f32>) -> Array1<f32> {
    (offsets * occupancy.sqrt().insert_axis(Axis(1))).into_flat()
}

/// Shrinks whatever pattern of features many mixtures' offsets have in common. A codec or a noise moves many sounds in
/// the same way, even one that training never met, and a voice moves each in its own.
fn flattened(offsets: &Array2<f32>, strength: f32) -> Array2<f32> {
    let (scatter, size) = (to_nalgebra(offsets.t().dot(offsets).view()), offsets.ncols());
    let relative = &scatter * (f64::from(strength) * size as f64 / scatter.trace().max(1e-12));
    offsets.dot(&from_nalgebra(
        &(relative + DMatrix::identity(size, size)).cholesky().expect("positive definite").inverse(),
    ))
}

fn quantised(directions: Array2<f32>) -> Array2<i8> {
    let peaks = directions.fold_axis(Axis(1), 0.0f32, |peak, value| peak.max(value.abs())).insert_axis(Axis(1));
    (directions / peaks).as_standard_layout().mapv(|value| (value * 127.0).round() as i8)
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
        Self {
            occupancy,
            directions,
            occupancy_directions: occupancy_directions.as_standard_layout().into_owned(),
            flattening: FLATTENING,
        }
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
        (0.0..f32::INFINITY).contains(&self.flattening)
            && self.occupancy.len() == ubm.mixtures()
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

    /// How far some speech strays from all that training saw: in the sounds that it uses, as a small vocabulary does,
    /// in its offsets, and in its residuals, where the mixtures that it uses most count most.
    ///
    /// Each is a product of two parts of the speech, in which chance cancels. The residuals' parts are `alternate`
    /// stretches, so that they also show a condition or a script that only one of the `halves` has.
    pub(super) fn departures(&self, halves: &[Statistics; 2], alternate: &[Statistics; 2]) -> [f32; 3] {
        let directions = self.directions();
        let product = |[first, second]: [Array1<f32>; 2]| first.dot(&second);
        let unexplained = |means: Array2<f32>| outside(&directions, weighted(means, &self.occupancy));
        let sounds = |part: &Statistics| {
            outside(&self.occupancy_directions, occupancy_shift(part.counts.view(), &self.occupancy))
        };
        let residuals =
            |part: &Statistics| &part.residuals / (&self.occupancy * part.counts.sum().max(1.0)).insert_axis(Axis(1));
        [
            product(halves.each_ref().map(sounds)),
            product(halves.each_ref().map(|half| unexplained(half.offsets(1.0)))),
            product(alternate.each_ref().map(|part| unexplained(residuals(part)))),
        ]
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

        let mut flat = outside(&directions, weighted(offsets, &self.occupancy));
        if self.flattening > 0.0 {
            let offsets = flat.into_shape_with_order(shape).expect("one value a mean");
            flat = outside(&directions, flattened(&offsets, self.flattening).into_flat());
        }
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
