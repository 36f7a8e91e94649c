//! Takes steady sounds, such as mains buzz or a whine, out of the spectrum that the speech detector sees.
//!
//! This is spectral subtraction with minimum statistics. A voice leaves every bin at some time in a few seconds, so
//! a bin's lowest power over that time is what lies behind the voice.

use super::spectrum::{BINS, Spectrum};
use crate::simd::{LANES, Simd, SimdBase, f32x16, load};

/// Power is averaged over this many frames, which evens out the beats between close partials.
const MEAN_FRAMES: usize = 8;
/// The minimum is taken over this many spans and the one in progress, which makes 2 to 2.6 s.
const SPANS: usize = 3;
const SPAN_FRAMES: usize = 8 * MEAN_FRAMES;
/// Until this many frames have come, the minimum may be that of a single vowel.
const SETTLING_FRAMES: usize = 4 * MEAN_FRAMES;
/// A minimum lies below the mean, so more than it is subtracted.
const OVER_SUBTRACTION: f32 = 2.0;
/// A bin is left with at least this share of the lowest minimum within [`VALLEY_REACH`] bins. A hole where a tone
/// was would be as steady as the tone.
const VALLEY_SHARE: f32 = 0.5;
const VALLEY_REACH: usize = 4;

#[repr(C, align(64))]
pub struct SteadyFloor {
    sums: Spectrum,
    /// The lowest of `sums` in the span in progress, and then in each earlier one.
    minima: [Spectrum; SPANS + 1],
    subtracted: Spectrum,
    valleys: Spectrum,
    rest: Spectrum,
    frames: usize,
}

impl SteadyFloor {
    pub fn new() -> Self {
        let zeros = [0.0; BINS];
        Self {
            sums: zeros,
            minima: [[f32::MAX; BINS]; SPANS + 1],
            subtracted: zeros,
            valleys: zeros,
            rest: zeros,
            frames: 0,
        }
    }

    /// The next frame's spectrum, without what has been steady before it.
    #[inline(always)]
    pub fn remove_from<S: Simd>(&mut self, simd: S, spectrum: &Spectrum) -> &Spectrum {
        for start in (0..BINS).step_by(LANES) {
            let power = load(simd, spectrum, start);
            let rest = (power - load(simd, &self.subtracted, start)).max(load(simd, &self.valleys, start));
            store(rest, &mut self.rest, start);
            store(load(simd, &self.sums, start) + power, &mut self.sums, start);
        }
        self.frames += 1;
        if self.frames.is_multiple_of(MEAN_FRAMES) {
            self.update(simd);
        }
        &self.rest
    }

    #[inline(always)]
    fn update<S: Simd>(&mut self, simd: S) {
        let mut padded = [f32::MAX; BINS + 2 * VALLEY_REACH];
        for start in (0..BINS).step_by(LANES) {
            let mut lowest = load(simd, &self.minima[0], start).min(load(simd, &self.sums, start));
            store(lowest, &mut self.minima[0], start);
            for earlier in &self.minima[1..] {
                lowest = lowest.min(load(simd, earlier, start));
            }
            store(lowest, &mut padded, start + VALLEY_REACH);
        }
        self.sums = [0.0; BINS];
        if self.frames < SETTLING_FRAMES {
            return;
        }
        for start in (0..BINS).step_by(LANES) {
            let lowest = load(simd, &padded, start + VALLEY_REACH);
            let mut valley = lowest;
            for shift in 0..=2 * VALLEY_REACH {
                valley = valley.min(load(simd, &padded, start + shift));
            }
            store(lowest * (OVER_SUBTRACTION / MEAN_FRAMES as f32), &mut self.subtracted, start);
            store(valley * (VALLEY_SHARE / MEAN_FRAMES as f32), &mut self.valleys, start);
        }
        if self.frames.is_multiple_of(SPAN_FRAMES) {
            self.minima.copy_within(..SPANS, 1);
            self.minima[0] = [f32::MAX; BINS];
        }
    }
}

#[inline(always)]
fn store<S: Simd>(vector: f32x16<S>, values: &mut [f32], start: usize) {
    values[start..start + LANES].copy_from_slice(&*vector);
}
