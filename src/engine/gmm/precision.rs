//! The two sizes of integer in which [`Densities`](super::densities::Densities) can multiply.
//!
//! A frame has two powers for each dimension, `u` and `u²`, and a mixture has a term for each. Both are packed into
//! 32-bit words. Each dimension of a word has a sum of its own, and the two vectors that go into a sum are kept so
//! short that their product cannot overflow it. On the way there it may wrap round, which does no harm.

use std::ops::{BitAnd, BitOr, Shl};

use crate::simd::*;

pub trait Precision {
    const DIMENSIONS_PER_WORD: usize;
    /// Added to each `u`, in integer steps.
    const BIAS: u32;

    /// The most, in integer steps, for a vector's length before rounding, and for a term, a `u` and a `u²`.
    const MOST_LENGTH: f32;
    const MOST_TERM: f32;
    const MOST_POWERS: [f32; 2];

    fn add_products<S: Simd>(simd: S, sums: S::u32s, powers: S::u32s, terms: u32) -> S::u32s;
    /// Adds up the sums in each word.
    fn total<S: Simd>(sums: S::u32s) -> S::i32s;

    /// The bits that one dimension's two integers set in its word, or in each lane's.
    #[inline(always)]
    fn packed<W>(dimension: usize, first: W, second: W) -> W
    where
        W: BitAnd<u32, Output = W> + BitOr<Output = W> + Shl<u32, Output = W>,
    {
        let (bits, place) = (16 / Self::DIMENSIONS_PER_WORD as u32, (dimension % Self::DIMENSIONS_PER_WORD) as u32);
        let mask = (1 << bits) - 1;
        ((first & mask) | ((second & mask) << bits)) << (2 * bits * place)
    }
}

/// 16 bits, which give a log-likelihood to about 0.001.
#[derive(Clone)]
pub struct Fine;

impl Precision for Fine {
    const DIMENSIONS_PER_WORD: usize = 1;
    const BIAS: u32 = 0;
    /// Just under the root of 2³¹.
    const MOST_LENGTH: f32 = 46_000.0;
    const MOST_TERM: f32 = i16::MAX as f32;
    const MOST_POWERS: [f32; 2] = [i16::MAX as f32; 2];

    #[inline(always)]
    fn add_products<S: Simd>(simd: S, sums: S::u32s, powers: S::u32s, terms: u32) -> S::u32s {
        let terms = S::u32s::splat(simd, terms).bitcast::<S::i16s>();
        sums + powers.bitcast::<S::i16s>().pairwise_dot_product(terms).bitcast::<S::u32s>()
    }

    #[inline(always)]
    fn total<S: Simd>(sums: S::u32s) -> S::i32s {
        sums.bitcast()
    }
}

/// 8 bits, which take half the time and are out by about 0.05.
#[derive(Clone)]
pub struct Rough;

impl Precision for Rough {
    const DIMENSIONS_PER_WORD: usize = 2;
    const BIAS: u32 = 128;
    /// The root of 2¹⁵, less the 4 that rounding 64 values can add.
    const MOST_LENGTH: f32 = 177.0;
    const MOST_TERM: f32 = MOST_SIGNED_BYTE;
    const MOST_POWERS: [f32; 2] = [i8::MAX as f32, u8::MAX as f32];

    #[inline(always)]
    fn add_products<S: Simd>(simd: S, sums: S::u32s, powers: S::u32s, terms: u32) -> S::u32s {
        (sums.bitcast::<S::i16s>() + byte_products(simd, powers, terms)).bitcast()
    }

    #[inline(always)]
    fn total<S: Simd>(sums: S::u32s) -> S::i32s {
        sums.bitcast::<S::i16s>().pairwise_widening_add()
    }
}
