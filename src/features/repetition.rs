//! Measures how much some speech says the same words again, as someone who spells or reads digits does.

use ndarray::{Array1, ArrayView2, Axis, s};

/// Neighbouring frames say nearly the same, so every second one is read.
const STEP: usize = 2;
/// Counted in steps: 0.2 s, 1 s and 30 s.
const SYLLABLE: usize = 10;
const LEAST_APART: usize = 50;
const MOST_READ: usize = 1500;

/// The skew of the likeness between pairs of syllables. Repeats add a tail of close pairs, whatever the voice.
/// Free speech gives about 0.35.
pub fn repetition(features: ArrayView2<f32>) -> f32 {
    let frames = features.slice(s![..features.nrows().min(MOST_READ * STEP); STEP, ..]);
    let directions = &frames / (frames.pow2().sum_axis(Axis(1)) + f32::EPSILON).sqrt().insert_axis(Axis(1));
    let (likeness, starts) = (directions.dot(&directions.t()), frames.nrows().saturating_sub(SYLLABLE));

    let (mut pairs, mut squares, mut cubes) = (0, 0.0, 0.0);
    for first in 0..starts.saturating_sub(LEAST_APART) {
        let mut sums = Array1::<f32>::zeros(starts - first - LEAST_APART);
        for step in 0..SYLLABLE {
            sums += &likeness.slice(s![first + step, first + LEAST_APART + step..starts + step]);
        }
        let squared = sums.pow2();
        (pairs, squares, cubes) = (pairs + sums.len(), squares + squared.sum(), cubes + squared.dot(&sums));
    }
    if squares > 0.0 { cubes * (pairs as f32).sqrt() / squares.powf(1.5) } else { 0.0 }
}
