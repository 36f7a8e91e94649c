//! Every mixture's weighted log-likelihood for every frame, as a product of integers, with a frame in each lane.
//!
//! With `u` a frame in typical deviations from the centre, `log w N(u) = [u, u²]·terms + constant - u·u / 2`.
//! What all mixtures share is thus kept out of the terms, which leaves them more of their bits.

use std::f32::consts::TAU;
use std::marker::PhantomData;

use ndarray::{Array1, Array2, Axis};

use super::precision::Precision;
use crate::features::MAX_DIMENSION;
use crate::simd::{LANES, Simd, SimdBase, SimdFloat, SimdInt, rounded, transpose, vector_at};

/// The mixtures whose terms lie together.
const TILE: usize = 8;

#[derive(Clone)]
pub struct Densities<P> {
    centres: Vec<f32>,
    scales: Vec<f32>,
    mixtures: usize,
    tiles: Vec<Tile>,
    /// Each tile's words in turn.
    terms: Vec<[u32; TILE]>,
    precision: PhantomData<P>,
}

#[derive(Clone, Default)]
struct Tile {
    /// Takes the powers' bias out of the product.
    corrections: [u32; TILE],
    /// The size of one integer step of the terms.
    steps: [f32; TILE],
    constants: [f32; TILE],
}

struct Powers<S: Simd> {
    words: [S::u32s; MAX_DIMENSION],
    step: S::f32s,
    half_square: S::f32s,
}

impl<P: Precision> Densities<P> {
    pub fn new(weights: &Array1<f32>, means: &Array2<f32>, variances: &Array2<f32>) -> Self {
        // The mixtures count equally, since softening leaves nearly all the weight to the broadest.
        let mixtures = weights.len();
        let shares = Array1::from_elem(mixtures, 1.0 / mixtures as f32);
        let (centres, precisions) = (shares.dot(means), shares.dot(&variances.recip()));
        let (scales, means) = (precisions.sqrt(), means - &centres);
        let (linear, square) = (&means / variances / &scales, 0.5 - 0.5 / (variances * &precisions));
        let constants = weights.ln() - 0.5 * (means.pow2() / variances + (variances * TAU).ln()).sum_axis(Axis(1));

        let (mut tiles, words) = (vec![Tile::default(); mixtures.div_ceil(TILE)], Self::words(centres.len()));
        let mut terms = vec![[0; TILE]; tiles.len() * words];
        for (mixture, (linear, square)) in linear.rows().into_iter().zip(square.rows()).enumerate() {
            let (tile, place) = (&mut tiles[mixture / TILE], mixture % TILE);
            let peak = linear.iter().chain(square).fold(1e-6f32, |peak, term| peak.max(term.abs()));
            let (mut squares, mut corrections) = ([0.0f32; 2], [0u32; 2]);
            for (d, (linear, square)) in linear.iter().zip(square).enumerate() {
                squares[d % P::DIMENSIONS_PER_WORD] += linear * linear + square * square;
            }
            let step = (squares[0].max(squares[1]).sqrt() / P::MOST_LENGTH).max(peak / P::MOST_TERM);
            for (d, pair) in linear.iter().zip(square).enumerate() {
                let [linear, square] = [pair.0, pair.1].map(|term| ((term / step).round() as i32).cast_unsigned());
                terms[mixture / TILE * words + d / P::DIMENSIONS_PER_WORD][place] |= P::packed(d, linear, square);
                let correction = &mut corrections[d % P::DIMENSIONS_PER_WORD];
                *correction = correction.wrapping_sub(linear.wrapping_mul(P::BIAS));
            }
            tile.corrections[place] = corrections[0] & 0xffff | corrections[1] << 16;
            (tile.steps[place], tile.constants[place]) = (step, constants[mixture]);
        }
        Self { centres: centres.to_vec(), scales: scales.to_vec(), mixtures, tiles, terms, precision: PhantomData }
    }

    fn words(dimension: usize) -> usize {
        dimension.min(MAX_DIMENSION).div_ceil(P::DIMENSIONS_PER_WORD)
    }

    /// Calls `each` for every vector of `frames`, with how many it holds, a score for each mixture, and what is still
    /// to be added to them all.
    #[inline(always)]
    pub fn score<S: Simd>(&self, simd: S, frames: &[f32], mut each: impl FnMut(usize, &mut [S::f32s], S::f32s)) {
        let (dimension, zero) = (self.centres.len(), S::f32s::splat(simd, 0.0));
        let mut scores = vec![[zero; TILE]; self.tiles.len()];
        let mut powers = Powers { words: [S::u32s::splat(simd, 0); MAX_DIMENSION], step: zero, half_square: zero };
        for frames in frames.chunks(S::f32s::LEN * dimension) {
            self.find_powers(simd, frames, &mut powers);
            self.multiply(simd, &powers, &mut scores);
            each(frames.len() / dimension, &mut scores.as_flattened_mut()[..self.mixtures], -powers.half_square);
        }
    }

    #[inline(always)]
    fn find_powers<S: Simd>(&self, simd: S, frames: &[f32], powers: &mut Powers<S>) {
        let (dimension, zero, lanes) = (self.centres.len(), S::f32s::splat(simd, 0.0), S::f32s::LEN);
        let mut values = [zero; MAX_DIMENSION];
        for (first, values) in (0..dimension).step_by(LANES).zip(values.as_chunks_mut::<LANES>().0) {
            for (start, square) in (first..).step_by(lanes).zip(values.chunks_exact_mut(lanes)) {
                let centres: S::f32s = vector_at(simd, &self.centres, start);
                let scales: S::f32s = vector_at(simd, &self.scales, start);
                for (row, frame) in square.iter_mut().zip(frames.chunks_exact(dimension)) {
                    *row = (vector_at::<S, S::f32s>(simd, frame, start) - centres) * scales;
                }
            }
            transpose(values);
        }
        let values = &values[..Self::words(dimension) * P::DIMENSIONS_PER_WORD];
        let (mut squares, mut lengths, mut peak) = (zero, [zero; 2], zero + 1e-6);
        for values in values.chunks_exact(P::DIMENSIONS_PER_WORD) {
            for (length, &value) in lengths.iter_mut().zip(values) {
                let square = value * value;
                (squares, *length, peak) = (squares + square, *length + (square + square * square), peak.max(square));
            }
        }
        let step_for_peak = (peak.sqrt() / P::MOST_POWERS[0]).max(peak / P::MOST_POWERS[1]);
        powers.step = (lengths[0].max(lengths[1]).sqrt() / P::MOST_LENGTH).max(step_for_peak);
        powers.half_square = squares * 0.5;
        let scale = powers.step.recip();
        for (word, values) in powers.words.iter_mut().zip(values.chunks_exact(P::DIMENSIONS_PER_WORD)) {
            *word = S::u32s::splat(simd, 0);
            for (d, &value) in values.iter().enumerate() {
                *word |= P::packed(d, rounded(value * scale) + P::BIAS, rounded(value * scale * value));
            }
        }
    }

    #[inline(always)]
    fn multiply<S: Simd>(&self, simd: S, powers: &Powers<S>, scores: &mut [[S::f32s; TILE]]) {
        let terms = self.terms.chunks_exact(Self::words(self.centres.len()));
        for ((tile, terms), scores) in self.tiles.iter().zip(terms).zip(scores) {
            let mut sums = [powers.words[0]; TILE];
            for (sum, correction) in sums.iter_mut().zip(tile.corrections) {
                *sum = S::u32s::splat(simd, correction);
            }
            for (&powers, terms) in powers.words.iter().zip(terms) {
                for (sum, &terms) in sums.iter_mut().zip(terms) {
                    *sum = P::add_products(simd, *sum, powers, terms);
                }
            }
            for (place, score) in scores.iter_mut().enumerate() {
                let product = P::total::<S>(sums[place]).to_float::<S::f32s>();
                *score = product * (powers.step * tile.steps[place]) + tile.constants[place];
            }
        }
    }
}
