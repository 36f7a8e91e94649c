//! What each frame says about being speech.
//!
//! A voice's harmonics glide and its envelope changes with each syllable. Music and tones hold
//! their partials still, and noise has none. What is steady for seconds is taken out first, so that it
//! does not make the voice over it seem still.

use std::f32::consts::{LN_10, PI};
use std::ops::Range;
use std::sync::LazyLock;

use super::FRAME_LENGTH;
use super::spectrum::{BINS, FULL_SCALE, PRE_EMPHASIS, Spectrum};
use super::steady::SteadyFloor;
use crate::simd::{Bytes, LANES, Select, Simd, SimdBase, best_level, dispatch, f32x8, f32x16, folded, i32x16};
use crate::simd::{dot, lane_numbers, lane_sums, ln, load};

/// The harmonic pattern covers 125 to 3625 Hz, and is split at 1125 Hz.
const FIRST_BIN: usize = 4;
/// The envelope has a band for each vector of the pattern.
const ENVELOPE_BANDS: usize = 7;
const HALVES: [Range<usize>; 2] = [0..2, 2..ENVELOPE_BANDS];
const PATTERN_LAGS: [usize; 4] = [2, 6, 14, 30];
const ENVELOPE_LAGS: [usize; 2] = [2, 8];
const HISTORY: usize = 32;
/// The running pattern forgets in about two seconds.
const PATTERN_MEMORY: f32 = 0.005;
/// A frame is a tone when less than this share of its power lies outside its two strongest peaks.
const TONE_REMAINDER: f32 = 0.003;

const HALF_CUES: usize = PATTERN_LAGS.len() + 2;
pub const FRAME_CUES: usize = 2 * HALF_CUES + ENVELOPE_LAGS.len() + 7;
/// The last cues give the envelope's shape, whose spread matters and whose mean does not.
pub const SHAPE_CUES: usize = 3;

/// Undoes pre-emphasis and the window's gain, so that a sum over bins is the frame's mean square.
static LEVEL_WEIGHTS: LazyLock<Spectrum> = LazyLock::new(|| {
    let window_power = 0.3974 * (FRAME_LENGTH * BINS) as f32 * FULL_SCALE * FULL_SCALE;
    std::array::from_fn(|bin| {
        let emphasis = 1.0 + PRE_EMPHASIS * PRE_EMPHASIS - 2.0 * PRE_EMPHASIS * (PI * bin as f32 / BINS as f32).cos();
        // Hum and rumble below 200 Hz do not count.
        if bin < 7 { 0.0 } else { 1.0 / (emphasis * window_power) }
    })
});

#[derive(Clone, Copy)]
pub struct FrameCues {
    pub level_db: f32,
    pub is_tone: bool,
    pub values: [f32; FRAME_CUES],
}

type Pattern = [[f32; LANES]; ENVELOPE_BANDS];
type Bins<S> = [f32x16<S>; BINS / LANES];

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Shape {
    /// The log spectrum less its local mean, with unit length in each half.
    pattern: Pattern,
    envelope: [f32; ENVELOPE_BANDS],
    level_db: f32,
}

pub struct CueTracker {
    floor: Box<SteadyFloor>,
    history: Vec<Shape>,
    frames: usize,
    running_pattern: Pattern,
}

impl CueTracker {
    pub fn new() -> Self {
        Self {
            floor: Box::new(SteadyFloor::new()),
            history: Vec::new(),
            frames: 0,
            running_pattern: Pattern::default(),
        }
    }

    pub fn push(&mut self, spectrum: &Spectrum) -> FrameCues {
        dispatch!(best_level(), simd => self.push_with(simd, spectrum))
    }

    #[inline(always)]
    fn push_with<S: Simd>(&mut self, simd: S, spectrum: &Spectrum) -> FrameCues {
        let spectrum = self.floor.remove_from(simd, spectrum);
        let mut bins = [f32x16::splat(simd, 0.0); BINS / LANES];
        for (index, bins) in bins.iter_mut().enumerate() {
            *bins = load(simd, spectrum, index * LANES);
        }
        let power = total(bins) + 1.0;
        let (shape, depths) = shape_of(simd, spectrum, power);
        let remainder = (power_outside_peaks(simd, bins) + 1.0) / power;
        if self.history.is_empty() {
            self.history.resize(HISTORY, shape);
        }
        let ago = |lag: usize| &self.history[(self.frames + HISTORY - lag) % HISTORY];

        // Each half has a lane for its depth, and then one for its likeness to each earlier pattern.
        let [a, b, c, d] = PATTERN_LAGS;
        let earlier = [&ago(a).pattern, &ago(b).pattern, &ago(c).pattern, &ago(d).pattern, &self.running_pattern];
        let mut products = [f32x8::splat(simd, 0.0); 2 * HALF_CUES];
        for (half, vectors) in HALVES.into_iter().enumerate() {
            for (place, earlier) in earlier.into_iter().enumerate() {
                let mut sum = f32x16::splat(simd, 0.0);
                for vector in vectors.clone() {
                    sum += load(simd, &shape.pattern[vector], 0) * load(simd, &earlier[vector], 0);
                }
                products[half * HALF_CUES + 1 + place] = folded(sum);
            }
        }
        let mut values = [0.0; FRAME_CUES];
        values[..2 * HALF_CUES].copy_from_slice(&lane_sums(&products));
        [values[0], values[HALF_CUES]] = depths;

        let Shape { envelope, level_db, .. } = shape;
        let mut changes = [0.0; ENVELOPE_LAGS.len()];
        for (change, lag) in changes.iter_mut().zip(ENVELOPE_LAGS) {
            *change = ln(0.1 + envelope.iter().zip(&ago(lag).envelope).map(|(a, b)| (a - b) * (a - b)).sum::<f32>());
        }
        let (rise_db, is_tone) = ((level_db - ago(3).level_db).clamp(-20.0, 20.0), remainder < TONE_REMAINDER);
        values[2 * HALF_CUES..].copy_from_slice(&[
            changes[0],
            changes[1],
            rise_db.abs(),
            rise_db.max(0.0).powi(2),
            ln(remainder + 1e-4),
            f32::from(is_tone),
            envelope[0] - envelope[1],
            envelope[2] - envelope[4],
            envelope[0] - envelope[5],
        ]);

        for (running, now) in self.running_pattern.iter_mut().zip(&shape.pattern) {
            *running = *(load(simd, running, 0) * (1.0 - PATTERN_MEMORY) + load(simd, now, 0) * PATTERN_MEMORY);
        }
        self.history[self.frames % HISTORY] = shape;
        self.frames += 1;
        FrameCues { level_db, is_tone, values }
    }
}

#[inline(always)]
fn total<S: Simd>([a, b, c, d, e, f, g, h]: Bins<S>) -> f32 {
    (((a + b) + (c + d)) + ((e + f) + (g + h))).reduce_sum()
}

/// The frame's shape, and the depth of its harmonic pattern in each half.
#[inline(always)]
fn shape_of<S: Simd>(simd: S, spectrum: &Spectrum, power: f32) -> (Shape, [f32; 2]) {
    let (floor, mut logs) = (1e-3 * power / BINS as f32, *spectrum);
    for log in &mut logs {
        *log = ln(*log + floor);
    }
    // The last sum is the level, and the others are the envelope's.
    let (mut sums, mut level) = ([f32x8::splat(simd, 0.0); ENVELOPE_BANDS + 1], f32x16::splat(simd, 0.0));
    for (bins, weights) in spectrum.as_chunks::<LANES>().0.iter().zip(LEVEL_WEIGHTS.as_chunks::<LANES>().0) {
        level += load(simd, bins, 0) * load(simd, weights, 0);
    }
    sums[ENVELOPE_BANDS] = folded(level);

    let mut threes = [0.0; ENVELOPE_BANDS * LANES + 8];
    for (three, [a, b, c]) in threes.iter_mut().zip(logs.array_windows()) {
        *three = a + b + c;
    }
    let (mut pattern, mut depths) = (Pattern::default(), [0.0; 2]);
    for (half, bands) in HALVES.into_iter().enumerate() {
        let mut squares = f32x16::splat(simd, 0.0);
        for band in bands.clone() {
            let (start, middle) = (band * LANES, load(simd, &logs, band * LANES + FIRST_BIN));
            let nine = load(simd, &threes, start) + load(simd, &threes, start + 3) + load(simd, &threes, start + 6);
            let ripple = middle - nine * (1.0 / 9.0);
            (sums[band], squares, pattern[band]) = (folded(middle), squares + ripple * ripple, *ripple);
        }
        let length = (squares.reduce_sum() + 1e-3).sqrt();
        depths[half] = length / ((bands.len() * LANES) as f32).sqrt();
        for vector in &mut pattern[bands] {
            *vector = *(load(simd, vector, 0) * length.recip());
        }
    }
    let [sums @ .., level] = lane_sums(&sums);
    let mean = sums.iter().sum::<f32>() / ENVELOPE_BANDS as f32;
    let envelope = std::array::from_fn(|band| (sums[band] - mean) / LANES as f32);
    (Shape { pattern, envelope, level_db: decibels(level) }, depths)
}

/// A frame's level, relative to full scale.
pub fn level_db(spectrum: &Spectrum) -> f32 {
    decibels(dot(spectrum, &*LEVEL_WEIGHTS))
}

#[inline(always)]
fn decibels(mean_square: f32) -> f32 {
    10.0 / LN_10 * ln(mean_square + 1e-12)
}

/// What is left without the two strongest bins, and two on each side of them.
#[inline(always)]
fn power_outside_peaks<S: Simd>(simd: S, mut bins: Bins<S>) -> f32 {
    const NUMBER_BITS: i32 = BINS as i32 - 1;
    let number = lane_numbers(simd);
    for _ in 0..2 {
        // Powers are never negative, so their bits order as they do. The low ones make way for the bin's number.
        let mut highest = i32x16::splat(simd, 0);
        for (index, bins) in bins.iter().enumerate() {
            highest = highest.max((bins.bitcast::<i32x16<S>>() & !NUMBER_BITS) | (number + (index * LANES) as i32));
        }
        let from_peak = number - (highest.reduce_max() & NUMBER_BITS);
        for (index, bins) in bins.iter_mut().enumerate() {
            *bins = (from_peak + (index * LANES) as i32).abs().simd_gt(2).select(*bins, f32x16::splat(simd, 0.0));
        }
    }
    total(bins)
}
