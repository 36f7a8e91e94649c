//! Simulated telephone lines: a room, a handset, noise and a codec's roughness.

use std::cell::RefCell;

use rand::{Rng, RngExt};
use realfft::RealFftPlanner;
use realfft::num_complex::Complex32;

use crate::simd::dot;
use crate::training::corpus::{SECOND, floats};

const MOST_BASS_GAIN: f32 = 10.0;
const HANDSET_KNOTS: usize = 9;
/// Responses are worked out at this many frequencies, about 4 Hz apart.
const RESPONSE_POINTS: usize = 1024;

thread_local! {
    static PLANNER: RefCell<RealFftPlanner<f32>> = RefCell::new(RealFftPlanner::new());
}

pub struct Line {
    /// The room's impulse response.
    echoes: Vec<f32>,
    handset: Vec<f32>,
    noise_colour: Vec<f32>,
    /// Amplitudes, relative to the speech.
    noise: f32,
    roughness: f32,
    /// Above 1, voices are quicker and higher.
    pace: f32,
}

/// A smooth random gain at each frequency, times `slope`.
fn response(rng: &mut impl Rng, slope: impl Fn(f32) -> f32) -> Vec<f32> {
    let knots_db: [f32; HANDSET_KNOTS + 1] = std::array::from_fn(|_| rng.random_range(-7.0..7.0));
    let gain = |point: usize| {
        let position = point as f32 / RESPONSE_POINTS as f32;
        amplitude(interpolated(&knots_db, position * HANDSET_KNOTS as f32)) * slope(position * SECOND as f32 / 2.0)
    };
    (0..RESPONSE_POINTS).map(gain).collect()
}

fn interpolated(values: &[f32], position: f32) -> f32 {
    let (below, share) = (position as usize, position.fract());
    values[below] * (1.0 - share) + values[below + 1] * share
}

fn amplitude(decibels: f32) -> f32 {
    10f32.powf(decibels / 20.0)
}

fn root_mean_square(samples: &[f32]) -> f32 {
    (dot(samples, samples) / samples.len().max(1) as f32).sqrt().max(1e-9)
}

impl Line {
    /// One caller's line.
    pub fn random(rng: &mut impl Rng) -> Self {
        let has_room = rng.random_bool(0.15);
        let noise_db = rng.random_range(-30.0..-10.0);
        Self::new(rng, has_room, noise_db)
    }

    /// A set-up that all of a deployment's callers share, in a population that may be unlike the corpus.
    pub fn shared(rng: &mut impl Rng) -> Self {
        let (has_room, noise_db) = (rng.random_bool(0.75), rng.random_range(-45.0..-15.0));
        Self { pace: rng.random_range(0.9..1.12), ..Self::new(rng, has_room, noise_db) }
    }

    fn new(rng: &mut impl Rng, has_room: bool, noise_db: f32) -> Self {
        let mut echoes = vec![1.0];
        if has_room {
            let decay = rng.random_range(0.01..0.07) * SECOND as f32;
            let level = amplitude(rng.random_range(-15.0..0.0)) * (6.0 / decay).sqrt();
            echoes.extend(
                (1..(6.0 * decay) as usize).map(|n| level * (-(n as f32) / decay).exp() * rng.random_range(-1.0..1.0)),
            );
        }
        // Some networks cut hard below 300 Hz. Others, and recordings made off the line, keep bass that a corpus lacks.
        let (edge_hertz, steepness) = if rng.random_bool(0.3) {
            (rng.random_range(220.0..320.0), -2)
        } else {
            (rng.random_range(50.0..300.0), rng.random_range(0..4))
        };
        let handset = response(rng, |hertz| (hertz / edge_hertz).min(1.0).powi(steepness).min(MOST_BASS_GAIN));
        let tilt = rng.random_range(0.0..1.0);
        let noise_colour = response(rng, |hertz| hertz.max(150.0).powf(-tilt));
        let roughness = rng.random_range(-0.3..0.3f32).max(0.0);
        Self { echoes, handset, noise_colour, noise: amplitude(noise_db), roughness, pace: 1.0 }
    }

    pub fn carry(&self, samples: &[i16], rng: &mut impl Rng) -> Vec<f32> {
        let mut speech = floats(samples);
        if self.pace != 1.0 {
            let length = (speech.len().saturating_sub(2) as f32 / self.pace) as usize;
            speech = (0..length).map(|n| interpolated(&speech, n as f32 * self.pace)).collect();
        }
        let length = speech.len();
        let size = (length + self.echoes.len()).next_power_of_two().max(2 * RESPONSE_POINTS);
        let (forward, inverse) =
            PLANNER.with_borrow_mut(|plans| (plans.plan_fft_forward(size), plans.plan_fft_inverse(size)));
        let spectrum = |mut signal: Vec<f32>| {
            signal.resize(size, 0.0);
            let mut bins = forward.make_output_vec();
            forward.process(&mut signal, &mut bins).expect("sized for this plan");
            bins
        };
        let shaped = |mut bins: Vec<Complex32>, gains: &[f32]| {
            for (bins, gain) in bins.chunks_mut(size / 2 / RESPONSE_POINTS).zip(gains) {
                bins.iter_mut().for_each(|bin| *bin *= gain);
            }
            (bins[0], bins[size / 2]) = Default::default();
            let mut signal = inverse.make_output_vec();
            inverse.process(&mut bins, &mut signal).expect("sized for this plan");
            signal.truncate(length);
            let gain = 0.04 / root_mean_square(&signal);
            signal.into_iter().map(move |sample| sample * gain)
        };

        let heard = spectrum(speech).into_iter().zip(spectrum(self.echoes.clone())).map(|(a, b)| a * b).collect();
        let mut random = || rng.random_range(-1.0..1.0);
        let noise = shaped((0..=size / 2).map(|_| Complex32::new(random(), random())).collect(), &self.noise_colour);
        let mixed = shaped(heard, &self.handset).zip(noise).map(|(speech, noise)| speech + self.noise * noise);
        mixed.map(|sample| sample * (1.0 + self.roughness * random())).collect()
    }
}
