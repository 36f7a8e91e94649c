//! Linear channels: rooms, handsets and narrowed bands.

use std::ops::Range;

use rand::{Rng, RngExt};

use super::signal::{Filter, RATE, amplitude, dot, interpolated};

const MOST_BASS_GAIN: f32 = 10.0;
const RESPONSE_KNOTS: usize = 9;

/// A smooth random gain at each frequency, times `slope`.
pub fn random_response(rng: &mut impl Rng, slope: impl Fn(f32) -> f32) -> Filter {
    let knots_db: [f32; RESPONSE_KNOTS + 1] = std::array::from_fn(|_| rng.random_range(-7.0..7.0));
    Filter::with_response(|hertz| {
        amplitude(interpolated(&knots_db, hertz / (RATE / 2.0) * RESPONSE_KNOTS as f32)) * slope(hertz)
    })
}

pub fn handset(rng: &mut impl Rng) -> Filter {
    // Some networks cut hard below 300 Hz. Others, and recordings made off the line, keep bass that a corpus lacks.
    let (edge_hertz, steepness) = if rng.random_bool(0.3) {
        (rng.random_range(220.0..320.0), -2)
    } else {
        (rng.random_range(50.0..300.0), rng.random_range(0..4))
    };
    random_response(rng, |hertz| (hertz / edge_hertz).min(1.0).powi(steepness).min(MOST_BASS_GAIN))
}

/// A band-pass filter with Butterworth edges, from a little narrower than a telephone's to a small loudspeaker's.
pub fn narrow_band(rng: &mut impl Rng) -> Filter {
    let (low, high): (f32, f32) = (rng.random_range(250.0..650.0), rng.random_range(2000.0..3400.0));
    band_pass(low, high, 2 * rng.random_range(2..7))
}

pub fn telephone_band() -> Filter {
    band_pass(300.0, 3400.0, 4)
}

fn band_pass(low: f32, high: f32, power: i32) -> Filter {
    Filter::with_response(|hertz| ((1.0 + (low / hertz).powi(power)) * (1.0 + (hertz / high).powi(power))).powf(-0.5))
}

/// An impulse response whose reverberation time (RT60) and direct-to-reverberant ratio lie in these ranges.
pub fn room(rng: &mut impl Rng, seconds: Range<f32>, direct_db: Range<f32>) -> Filter {
    let length = (rng.random_range(seconds) * RATE) as usize;
    let (first_echo, damping) = (rng.random_range(4..80), rng.random_range(0.0..0.7));
    let (mut taps, mut echo) = (vec![0.0; length], 0.0);
    for (n, tap) in taps.iter_mut().enumerate().skip(first_echo) {
        // Walls absorb high frequencies first, so later echoes are duller.
        let age = n as f32 / length as f32;
        echo = damping * age.sqrt() * echo + rng.random_range(-1.0..1.0);
        *tap = echo * amplitude(-60.0 * age);
    }
    taps[0] = dot(&taps, &taps).sqrt() * amplitude(rng.random_range(direct_db));
    Filter::causal(taps)
}
