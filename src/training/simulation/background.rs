//! Sounds behind a caller: noise, crowds, tones and music.

use std::f32::consts::TAU;

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use realfft::num_complex::Complex32;

use super::channel::random_response;
use super::signal::{Filter, RATE, at_speech_level};

const HIGHEST_HERTZ: f32 = 3600.0;
const LOWEST_HERTZ: f32 = 200.0;
const MAJOR_SCALE: [f32; 7] = [0.0, 2.0, 4.0, 5.0, 7.0, 9.0, 11.0];
const NOTE_HARMONICS: usize = 6;

/// What stays the same about a background from one call to the next.
pub enum Background {
    Noise { colour: Filter },
    Crowd { talkers: usize },
    Tones { partials: Vec<Partial> },
    Music(Music),
}

pub struct Partial {
    hertz: f32,
    amplitude: f32,
}

impl Background {
    pub fn noise(rng: &mut impl Rng) -> Self {
        let tilt = rng.random_range(0.0..1.0);
        Self::Noise { colour: random_response(rng, |hertz| hertz.max(150.0).powf(-tilt)) }
    }

    pub fn crowd(rng: &mut impl Rng) -> Self {
        Self::Crowd { talkers: rng.random_range(2..10) }
    }

    /// The harmonics of the mains or of a motor, or a few unrelated whines.
    pub fn tones(rng: &mut impl Rng) -> Self {
        let frequencies: Vec<f32> = if rng.random_bool(0.5) {
            let spacing = [50.0, 60.0, 100.0, 120.0, rng.random_range(70.0..400.0)][rng.random_range(0..5)];
            let harmonics = (1..).map(|harmonic| harmonic as f32 * spacing);
            harmonics.skip_while(|&hertz| hertz < LOWEST_HERTZ).take_while(|&hertz| hertz < HIGHEST_HERTZ).collect()
        } else {
            let octaves = (HIGHEST_HERTZ / LOWEST_HERTZ).log2();
            (0..rng.random_range(1..4)).map(|_| LOWEST_HERTZ * rng.random_range(0.0..octaves).exp2()).collect()
        };
        let tilt = rng.random_range(0.0..1.5);
        let partial = |hertz: f32| Partial { hertz, amplitude: rng.random_range(0.2..1.0) * hertz.powf(-tilt) };
        Self::Tones { partials: frequencies.into_iter().map(partial).collect() }
    }

    pub fn music(rng: &mut impl Rng) -> Self {
        let tilt = rng.random_range(0.5..2.0);
        Self::Music(Music {
            tonic_hertz: rng.random_range(110.0..330.0),
            beat_samples: (rng.random_range(0.15..0.6) * RATE) as usize,
            decay_beats: rng.random_range(0.4..3.0),
            parts: rng.random_range(2..5),
            harmonics: std::array::from_fn(|n| rng.random_range(0.3..1.0) * (n as f32 + 1.0).powf(-tilt)),
            drum: rng.random_range(-1.0..1.5f32).max(0.0),
        })
    }

    /// A fresh stretch, at no particular level. A crowd is drawn from `voices`, and is silent without any.
    pub fn render(&self, length: usize, voices: &[&[i16]], rng: &mut impl Rng) -> Vec<f32> {
        match self {
            Self::Noise { colour } => {
                colour.apply(&(0..length).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<_>>())
            }
            Self::Crowd { talkers } => crowd(length, *talkers, voices, rng),
            Self::Tones { partials } => {
                let mut sound = vec![0.0; length];
                partials.iter().for_each(|partial| add_partial(&mut sound, partial, f32::INFINITY, rng));
                sound
            }
            Self::Music(music) => music.render(length, rng),
        }
    }
}

fn crowd(length: usize, talkers: usize, voices: &[&[i16]], rng: &mut impl Rng) -> Vec<f32> {
    let mut sound = vec![0.0; length];
    for voice in voices.sample(rng, talkers).filter(|voice| !voice.is_empty()) {
        let looped = voice.iter().cycle().skip(rng.random_range(0..voice.len()));
        let words = at_speech_level(looped.take(length).map(|&sample| f32::from(sample)).collect());
        let gain = rng.random_range(0.5..1.0);
        sound.iter_mut().zip(words).for_each(|(sum, sample)| *sum += gain * sample);
    }
    sound
}

/// Adds a sinusoid of random phase, which falls by a factor of e in `decay_samples`.
fn add_partial(sound: &mut [f32], partial: &Partial, decay_samples: f32, rng: &mut impl Rng) {
    // A table of one run, turned by a phasor, costs far less than a sine for each sample.
    const RUN: usize = 64;
    let turn = |n: usize| Complex32::new(-1.0 / decay_samples, TAU * partial.hertz / RATE).scale(n as f32).exp();
    let (table, step): ([Complex32; RUN], _) = (std::array::from_fn(turn), turn(RUN));
    let (cosines, sines) = (table.map(|value| value.re), table.map(|value| value.im));
    let mut phasor = Complex32::from_polar(partial.amplitude, rng.random_range(0.0..TAU));
    for run in sound.chunks_mut(RUN) {
        for ((sum, cosine), sine) in run.iter_mut().zip(cosines).zip(sines) {
            *sum += phasor.re * cosine - phasor.im * sine;
        }
        phasor *= step;
    }
}

/// Random notes of one key, tempo and timbre.
pub struct Music {
    tonic_hertz: f32,
    beat_samples: usize,
    decay_beats: f32,
    parts: usize,
    harmonics: [f32; NOTE_HARMONICS],
    /// The amplitude of a burst of noise on each beat.
    drum: f32,
}

impl Music {
    fn render(&self, length: usize, rng: &mut impl Rng) -> Vec<f32> {
        let (mut sound, decay_samples) = (vec![0.0; length], self.decay_beats * self.beat_samples as f32);
        for start in (0..length).step_by(self.beat_samples) {
            let ringing = &mut sound[start..length.min(start + (4.0 * decay_samples) as usize)];
            for _ in 0..rng.random_range(1..=self.parts) {
                let octaves = rng.random_range(0..3) as f32 + MAJOR_SCALE[rng.random_range(0..7)] / 12.0;
                let pitch = self.tonic_hertz * octaves.exp2();
                for (n, &amplitude) in self.harmonics.iter().enumerate() {
                    let hertz = pitch * (n + 1) as f32;
                    if (LOWEST_HERTZ..HIGHEST_HERTZ).contains(&hertz) {
                        add_partial(ringing, &Partial { hertz, amplitude }, decay_samples, rng);
                    }
                }
            }
            let mut level = self.drum;
            for sample in ringing.iter_mut().take(self.beat_samples / 2) {
                *sample += level * rng.random_range(-1.0..1.0);
                level *= 0.997;
            }
        }
        sound
    }
}
