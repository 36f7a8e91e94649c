//! The two-sided WGC and WAC vectors, and discriminants on them that never fall as the match grows.
//!
//! With `t` the call's score on the claimed model, WGC's terms are `t - r` (equation 11) and WAC's are
//! `exp(r - t)` (equation 14). The references `r` are the UBM, the call's scores on the
//! cohort, and the cohort's scores on the claimed model. A line that flatters every voice raises
//! them along with `t`.

use ndarray::{Array2, Axis, concatenate};
use serde::{Deserialize, Serialize};

use super::cohort::{COHORT_SIZE, Cohort};
use super::discriminant::{Discriminant, Examples, Kernel, cross_validated};
use super::evidence::{Evidence, mean_and_deviation};
use crate::simd::{LANES, Simd, SimdBase, best_level, dispatch, each_lane, exp, f32x16, load, padded};

const DIMENSION: usize = 1 + 2 * COHORT_SIZE;
const RIVALS: usize = 3;
const SUPPORT_PER_CLASS: usize = 24;
/// The margins at which a discriminant is read. It is linear between them and flat beyond.
const KNOTS: usize = 32;
const FIRST_KNOT: f32 = -5.0;
const KNOT_SPACING: f32 = 0.5;
/// Keeps WAC's exponentials within a range that one kernel width can cover.
const WAC_SOFTNESS: f32 = 0.25;

/// Evidence, measured from the cohort's mean in units of its spread.
#[derive(Debug, Clone)]
pub struct NormalisedScores {
    /// The claimed model's score.
    margin: f32,
    references: [f32; DIMENSION],
}

/// The cohort's scores on both sides, each side in descending order.
fn sides(evidence: &Evidence, cohort: &Cohort) -> [f32; 2 * COHORT_SIZE] {
    let mut sides = [0.0; 2 * COHORT_SIZE];
    let (call, z_norm_score) = sides.split_at_mut(COHORT_SIZE);
    call.copy_from_slice(&evidence.cohort);
    z_norm_score.iter_mut().zip(&cohort.members).for_each(|(score, member)| *score = member.z_norm_score);
    for side in [call, z_norm_score] {
        side.sort_unstable_by(|a, b| b.total_cmp(a));
    }
    sides
}

impl NormalisedScores {
    /// The mean and the deviation of the cohort's scores.
    pub fn centre_and_spread(evidence: &Evidence, cohort: &Cohort) -> (f32, f32) {
        mean_and_deviation(&sides(evidence, cohort))
    }

    /// How far the claimed model is ahead of the cohort's best few on each side. Unlike an RBF score,
    /// it keeps growing with the match.
    pub fn lead(&self) -> f32 {
        let best = self.references[1..].chunks(COHORT_SIZE).flat_map(|side| &side[..RIVALS]);
        self.margin - best.sum::<f32>() / (2 * RIVALS) as f32
    }

    /// Forty scores give a noisy spread, so it is blended with the `usual_spread`.
    /// `discount` is taken off the claimed model's score.
    pub fn new(evidence: &Evidence, cohort: &Cohort, usual_spread: f32, discount: f32) -> Self {
        let sides = sides(evidence, cohort);
        let (centre, spread) = mean_and_deviation(&sides);
        let place = |score: f32| (score - centre) / (spread + usual_spread);
        let references = std::array::from_fn(|i| place(if i == 0 { 0.0 } else { sides[i - 1] }));
        Self { margin: place(evidence.speaker - discount), references }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Combination {
    Geometric,
    Arithmetic,
}

impl Combination {
    /// As the margin grows, the vector moves along a line: `origin + position(margin) * direction`.
    #[inline(always)]
    fn line(self, normalised: &NormalisedScores) -> ([f32; DIMENSION], [f32; DIMENSION]) {
        match self {
            Self::Geometric => (normalised.references.map(|reference| -reference), [1.0; DIMENSION]),
            Self::Arithmetic => {
                ([0.0; DIMENSION], normalised.references.map(|reference| exp(WAC_SOFTNESS * reference)))
            }
        }
    }

    #[inline(always)]
    fn position(self, margin: f32) -> f32 {
        match self {
            Self::Geometric => margin,
            Self::Arithmetic => exp(-WAC_SOFTNESS * margin),
        }
    }

    fn vector(self, normalised: &NormalisedScores) -> Vec<f32> {
        let ((origin, direction), position) = (self.line(normalised), self.position(normalised.margin));
        origin.iter().zip(direction).map(|(origin, direction)| origin + position * direction).collect()
    }
}

/// An RBF Fisher discriminant, read as the highest value that it takes up to the call's margin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RisingDiscriminant {
    pub(crate) combination: Combination,
    pub(crate) discriminant: Discriminant,
}

impl RisingDiscriminant {
    /// Each fold holds `(is genuine, normalised)` from speakers of its own.
    pub fn fit(combination: Combination, folds: &[Vec<(bool, NormalisedScores)>; 2]) -> Self {
        let folds = folds.each_ref().map(|fold| {
            Examples::collect(
                DIMENSION,
                fold.iter().map(|(class, normalised)| (*class, combination.vector(normalised))),
            )
        });
        let discriminant = cross_validated(&folds, true, |examples, kernel, ridge| {
            // Far from its support an RBF discriminant falls back to its bias. Impostors placed out there
            // pull the bias down to their own level, so that unfamiliar input cannot pass on it.
            let far = Array2::from_elem((examples.impostors.nrows() / 10, DIMENSION), 1e4);
            let impostors = concatenate![Axis(0), examples.impostors, far];
            let anchored = Examples { genuine: examples.genuine.clone(), impostors };
            Discriminant::fisher(&anchored, examples.thinned(SUPPORT_PER_CLASS).all(), kernel, ridge)
        });
        Self { combination, discriminant }
    }

    pub fn is_valid(&self) -> bool {
        self.discriminant.is_valid(DIMENSION) && self.discriminant.kernel != Kernel::Dot
    }

    pub fn score(&self, normalised: &NormalisedScores) -> f32 {
        let values = self.at_knots(normalised);
        let place = ((normalised.margin - FIRST_KNOT) / KNOT_SPACING).clamp(0.0, (KNOTS - 1) as f32);
        let below = (place as usize).min(KNOTS - 2);
        let reached = values[..=below].iter().copied().fold(f32::MIN, f32::max);
        reached + (place - below as f32) * (values[below + 1] - reached).max(0.0)
    }

    fn at_knots(&self, normalised: &NormalisedScores) -> [f32; KNOTS] {
        let Discriminant { kernel: Kernel::Rbf { width }, support, weights, bias } = &self.discriminant else {
            unreachable!("fitted and checked as RBF")
        };
        let support = support.as_slice().expect("rows are contiguous").as_chunks::<DIMENSION>().0;
        dispatch!(best_level(), simd => {
            let (origin, direction) = self.combination.line(normalised);
            let [origin, direction]: [Vector<_>; 2] = [padded(simd, &origin), padded(simd, &direction)];
            let (length, sharpness) = (dot(direction, direction), -0.5 / (width * width));
            let mut positions = [0.0; KNOTS];
            for (knot, position) in positions.iter_mut().enumerate() {
                *position = self.combination.position(FIRST_KNOT + KNOT_SPACING * knot as f32);
            }
            let mut values = [*bias as f32; KNOTS];
            for (vector, &weight) in support.iter().zip(weights) {
                let mut gap: Vector<_> = padded(simd, vector);
                for (gap, &origin) in gap.iter_mut().zip(&origin) {
                    *gap = origin - *gap;
                }
                // The squared distance to the line's points is a quadratic in their position.
                let (constant, slope) = (dot(gap, gap), 2.0 * dot(gap, direction));
                for (index, values) in values.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                    let positions = load(simd, &positions, index * LANES);
                    let squares = (positions * length + slope) * positions + constant;
                    *values = *(load(simd, values, 0) + each_lane(squares * sharpness, exp) * weight as f32);
                }
            }
            values
        })
    }
}

type Vector<S> = [f32x16<S>; DIMENSION.div_ceil(LANES)];

#[inline(always)]
fn dot<S: Simd>(a: Vector<S>, b: Vector<S>) -> f32 {
    (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]).reduce_sum()
}
