//! What each frame says about being speech.
//!
//! A voice's harmonics glide and its envelope changes with each syllable. Music and tones hold
//! their partials still, and noise has none.

use std::f32::consts::{LN_10, PI};
use std::sync::LazyLock;

use super::FRAME_LENGTH;
use super::spectrum::{BINS, FULL_SCALE, PRE_EMPHASIS, Spectrum};
use crate::simd::{add_scaled, dot, largest, ln, sum, vectorised};

/// The harmonic pattern covers 125 to 3625 Hz, and is split at 1125 Hz.
const FIRST_BIN: usize = 4;
const PATTERN_BINS: usize = 112;
const LOW_BINS: usize = 32;
const ENVELOPE_BANDS: usize = 7;
const PATTERN_LAGS: [usize; 4] = [2, 6, 14, 30];
const ENVELOPE_LAGS: [usize; 2] = [2, 8];
const HISTORY: usize = 32;
/// The running pattern forgets in about two seconds.
const PATTERN_MEMORY: f32 = 0.005;
/// A frame is a tone when less than this share of its power lies outside its two strongest peaks.
const TONE_REMAINDER: f32 = 0.003;

pub const FRAME_CUES: usize = 2 * (PATTERN_LAGS.len() + 2) + ENVELOPE_LAGS.len() + 7;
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

#[derive(Clone, Copy)]
struct Shape {
    level_db: f32,
    /// The log spectrum less its local mean, with unit length in each half.
    pattern: [f32; PATTERN_BINS],
    envelope: [f32; ENVELOPE_BANDS],
}

pub struct CueTracker {
    history: Vec<Shape>,
    frames: usize,
    running_pattern: [f32; PATTERN_BINS],
    keys: Vec<u32>,
}

impl CueTracker {
    pub fn new() -> Self {
        Self { history: Vec::new(), frames: 0, running_pattern: [0.0; PATTERN_BINS], keys: Vec::new() }
    }

    pub fn push(&mut self, spectrum: &Spectrum) -> FrameCues {
        vectorised(
            #[inline(always)]
            || {
                let power = sum(spectrum) + 1.0;
                let (shape, depths) = shape_of(spectrum, power);
                self.history.resize(HISTORY, shape);
                let ago = |lag: usize| &self.history[(self.frames + HISTORY - lag) % HISTORY];
                let remainder = share_outside_peaks(spectrum, power, &mut self.keys);

                let (mut values, mut count) = ([0.0; FRAME_CUES], 0);
                let mut add = |value: f32| {
                    values[count] = value;
                    count += 1;
                };
                for (half, depth) in [0..LOW_BINS, LOW_BINS..PATTERN_BINS].into_iter().zip(depths) {
                    add(depth);
                    for lag in PATTERN_LAGS {
                        add(dot(&shape.pattern[half.clone()], &ago(lag).pattern[half.clone()]));
                    }
                    add(dot(&shape.pattern[half.clone()], &self.running_pattern[half]));
                }
                for lag in ENVELOPE_LAGS {
                    let change = shape.envelope.iter().zip(ago(lag).envelope).map(|(a, b)| (a - b) * (a - b));
                    add(ln(0.1 + change.sum::<f32>()));
                }
                let rise_db = (shape.level_db - ago(3).level_db).clamp(-20.0, 20.0);
                add(rise_db.abs());
                add(rise_db.max(0.0).powi(2));
                add(ln(remainder + 1e-4));
                add(f32::from(remainder < TONE_REMAINDER));
                let envelope = shape.envelope;
                add(envelope[0] - envelope[1]);
                add(envelope[2] - envelope[4]);
                add(envelope[0] - envelope[5]);

                self.running_pattern.iter_mut().for_each(|value| *value *= 1.0 - PATTERN_MEMORY);
                add_scaled(&mut self.running_pattern, PATTERN_MEMORY, &shape.pattern);
                self.history[self.frames % HISTORY] = shape;
                self.frames += 1;
                FrameCues { level_db: shape.level_db, is_tone: remainder < TONE_REMAINDER, values }
            },
        )
    }
}

/// The frame's shape, and the depth of its harmonic pattern in each half.
#[inline(always)]
fn shape_of(spectrum: &Spectrum, power: f32) -> (Shape, [f32; 2]) {
    let floor = 1e-3 * power / BINS as f32;
    let mut log = [0.0; BINS];
    for bin in 0..BINS {
        log[bin] = ln(spectrum[bin] + floor);
    }
    let mut pattern = [0.0; PATTERN_BINS];
    pattern.copy_from_slice(&log[FIRST_BIN..][..PATTERN_BINS]);
    let mut envelope = [0.0; ENVELOPE_BANDS];
    for (band, bins) in envelope.iter_mut().zip(pattern.as_chunks::<16>().0) {
        *band = sum(bins) / 16.0;
    }
    let mean = envelope.iter().sum::<f32>() / ENVELOPE_BANDS as f32;
    envelope.iter_mut().for_each(|band| *band -= mean);
    for neighbour in 0..=2 * FIRST_BIN {
        add_scaled(&mut pattern, -1.0 / (2 * FIRST_BIN + 1) as f32, &log[neighbour..][..PATTERN_BINS]);
    }
    let (low, high) = pattern.split_at_mut(LOW_BINS);
    let depths = [to_unit_length(low), to_unit_length(high)];
    let level_db = 10.0 / LN_10 * ln(dot(spectrum, &*LEVEL_WEIGHTS) + 1e-12);
    (Shape { level_db, pattern, envelope }, depths)
}

/// Returns the root mean square that `values` had.
#[inline(always)]
fn to_unit_length(values: &mut [f32]) -> f32 {
    let length = (dot(values, values) + 1e-3).sqrt();
    values.iter_mut().for_each(|value| *value *= length.recip());
    length / (values.len() as f32).sqrt()
}

#[inline(always)]
fn share_outside_peaks(spectrum: &Spectrum, power: f32, keys: &mut Vec<u32>) -> f32 {
    let mut rest = *spectrum;
    for _ in 0..2 {
        let [peak] = largest(&rest, keys);
        rest[peak.saturating_sub(2)..(peak + 3).min(BINS)].fill(0.0);
    }
    (sum(&rest) + 1.0) / power
}
