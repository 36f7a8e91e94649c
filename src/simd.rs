//! Run-time dispatch, and the few numeric helpers that the compiler can vectorise.

use std::f32::consts::{LN_2, LOG2_E};
use std::sync::LazyLock;

pub use fearless_simd::Level;

const LANES: usize = 16;

/// The widest instruction set that this processor has.
pub fn best_level() -> Level {
    static BEST: LazyLock<Level> = LazyLock::new(Level::new);
    *BEST
}

/// Runs `work` compiled for `level`. Only code inlined into it gains, so mark it `#[inline(always)]`.
#[inline(always)]
pub fn vectorised_at<R>(level: Level, work: impl FnOnce() -> R) -> R {
    fearless_simd::dispatch!(level, _ => work())
}

#[inline(always)]
pub fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    vectorised_at(best_level(), work)
}

/// `e^x` to a relative error of 1e-5, saturating at `e^±80`. The standard one is a call per lane.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to an integer and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-80.0, 80.0);
    let shifted = x * LOG2_E + ROUND;
    let r = x - (shifted - ROUND) * LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0)))));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// `ln x` for a positive, normal `x`, to an absolute error of 1e-5.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let exponent = (x.to_bits().wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32) >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let square = s * s;
    exponent as f32 * LN_2 + 2.0 * s * (1.0 + square * (1.0 / 3.0 + square * (0.2 + square * (1.0 / 7.0))))
}

/// The sum of `term` over pairs, in an order that is the same for every instruction set.
#[inline(always)]
pub fn sum_pairs(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<LANES>(), b[..a.len()].as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    // Without the barrier the compiler narrows the loop above to suit the sum below.
    let lanes = std::hint::black_box(lanes);
    let quarters: [f32; 4] = std::array::from_fn(|i| (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]));
    let whole = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    a_rest.iter().zip(b_rest).fold(whole, |sum, (&a, &b)| sum + term(a, b))
}

#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_pairs(a, b, |a, b| a * b)
}

#[inline(always)]
pub fn sum(values: &[f32]) -> f32 {
    sum_pairs(values, values, |value, _| value)
}

/// `into += scale * values`.
#[inline(always)]
pub fn add_scaled(into: &mut [f32], scale: f32, values: &[f32]) {
    for (into, value) in into.iter_mut().zip(values) {
        *into += scale * value;
    }
}

/// The most values that [`largest`] can rank.
pub const MOST_RANKED: usize = 4096;

/// The indices of the `N` largest values, best first. Values within 0.05% may swap places.
#[inline(always)]
pub fn largest<const N: usize>(values: &[f32], keys: &mut Vec<u32>) -> [usize; N] {
    // A key orders like its float and carries its index, so that ranking is a plain integer maximum.
    let index_bits = values.len().next_power_of_two() as u32 - 1;
    keys.resize(values.len(), 0);
    for (index, (key, value)) in keys.iter_mut().zip(values).enumerate() {
        let bits = value.to_bits();
        *key = (bits ^ (((bits as i32) >> 31) as u32 | 1 << 31)) & !index_bits | index as u32;
    }
    let (mut best, mut ceiling) = ([0; N], 0u32);
    for index in &mut best {
        // Keys at or above the ceiling wrap round to small numbers.
        let mut below = 0;
        for key in keys.iter() {
            below = below.max(key.wrapping_sub(ceiling));
        }
        ceiling = ceiling.wrapping_add(below);
        *index = (ceiling & index_bits) as usize;
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_agree_with_the_standard_library() {
        for x in (-7900..7900).map(|step| step as f32 / 100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-5, "exp({x})");
            assert!((ln(x.exp()) - x).abs() < 1e-5, "ln(exp({x}))");
        }
    }

    #[test]
    fn largest_ranks_across_signs_and_ties() {
        assert_eq!(largest::<5>(&[-3.0, 2.0, -0.5, 2.0, -90.0, 7.0], &mut Vec::new()), [5, 3, 1, 2, 0]);
    }
}
