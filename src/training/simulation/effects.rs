//! What a phone or a network does to speech besides coding it.

use rand::{Rng, RngExt};

use super::signal::{RATE, SPEECH_LEVEL, amplitude, edit_spectra, interpolated, root_mean_square};

const DENOISER_FRAME: usize = 256;
/// The noise spectrum is the mean of this share of the frames, the quietest.
const NOISE_SHARE: f32 = 0.15;
/// A compressor's gain is worked out each millisecond.
const GAIN_SAMPLES: usize = 8;
/// 20 ms.
const PACKET_SAMPLES: usize = 160;

/// A Wiener filter with a decision-directed estimate of the SNR (Ephraim and Malah, 1984).
pub struct Denoiser {
    over_subtraction: f32,
    least_gain: f32,
    /// Little smoothing leaves musical noise, and much of it smears onsets.
    smoothing: f32,
}

impl Denoiser {
    pub fn random(rng: &mut impl Rng) -> Self {
        Self {
            over_subtraction: rng.random_range(1.0..4.0),
            least_gain: amplitude(rng.random_range(-30.0..-8.0)),
            smoothing: rng.random_range(0.3..0.98),
        }
    }

    pub fn apply(&self, samples: &[f32]) -> Vec<f32> {
        let mut frames: Vec<(f32, &[f32])> =
            samples.chunks(DENOISER_FRAME).map(|frame| (root_mean_square(frame), frame)).collect();
        frames.sort_by(|a, b| a.0.total_cmp(&b.0));
        frames.truncate((frames.len() as f32 * NOISE_SHARE).ceil() as usize);
        let quiet: Vec<f32> = frames.into_iter().flat_map(|(_, frame)| frame).copied().collect();
        let mut noise = [1e-12; DENOISER_FRAME / 2 + 1];
        let weight = self.over_subtraction * (DENOISER_FRAME / 2) as f32 / quiet.len().max(1) as f32;
        edit_spectra(&quiet, DENOISER_FRAME, |bins| {
            noise.iter_mut().zip(bins).for_each(|(power, bin)| *power += weight * bin.norm_sqr());
        });

        let mut last_snrs = noise.map(|_| 0.0);
        edit_spectra(samples, DENOISER_FRAME, |bins| {
            for ((bin, noise), last_snr) in bins.iter_mut().zip(noise).zip(&mut last_snrs) {
                let posterior = bin.norm_sqr() / noise;
                let prior = self.smoothing * *last_snr + (1.0 - self.smoothing) * (posterior - 1.0).max(0.0);
                let gain = (prior / (1.0 + prior)).max(self.least_gain);
                *last_snr = gain * gain * posterior;
                *bin *= gain;
            }
        })
    }
}

/// From a fast compressor to a slow automatic gain control, some with a noise gate.
pub struct Compressor {
    threshold: f32,
    /// The share of each decibel over the threshold that is taken off.
    slope: f32,
    attack_seconds: f32,
    release_seconds: f32,
    /// Sound below this level is turned down further.
    gate: f32,
}

impl Compressor {
    pub fn random(rng: &mut impl Rng) -> Self {
        Self {
            threshold: SPEECH_LEVEL * amplitude(rng.random_range(-28.0..-3.0)),
            slope: rng.random_range(0.4..0.95),
            attack_seconds: rng.random_range(0.002..0.02),
            release_seconds: 0.03 * rng.random_range(0.0..4.5f32).exp2(),
            gate: SPEECH_LEVEL * amplitude(if rng.random_bool(0.3) { rng.random_range(-25.0..-10.0) } else { -90.0 }),
        }
    }

    pub fn apply(&self, mut samples: Vec<f32>) -> Vec<f32> {
        let [attack, release] =
            [self.attack_seconds, self.release_seconds].map(|seconds| GAIN_SAMPLES as f32 / RATE / seconds);
        let mut envelope = SPEECH_LEVEL;
        for run in samples.chunks_mut(GAIN_SAMPLES) {
            let level = root_mean_square(run);
            envelope += (level - envelope) * if level > envelope { attack } else { release };
            let gain = (self.threshold / envelope).min(1.0).powf(self.slope) * (envelope / self.gate).min(1.0).powi(2);
            run.iter_mut().for_each(|sample| *sample *= gain);
        }
        samples
    }
}

/// An overdriven microphone or amplifier.
pub struct Clipper {
    ceiling: f32,
    /// Clipping one side sooner adds even harmonics.
    asymmetry: f32,
    is_hard: bool,
}

impl Clipper {
    pub fn random(rng: &mut impl Rng) -> Self {
        Self {
            ceiling: SPEECH_LEVEL * amplitude(rng.random_range(-10.0..10.0)),
            asymmetry: rng.random_range(0.5..1.0),
            is_hard: rng.random_bool(0.5),
        }
    }

    pub fn apply(&self, mut samples: Vec<f32>) -> Vec<f32> {
        for sample in &mut samples {
            let ceiling = if *sample < 0.0 { self.ceiling * self.asymmetry } else { self.ceiling };
            let drive = *sample / ceiling;
            *sample =
                ceiling * if self.is_hard { drive.clamp(-1.0, 1.0) } else { drive / (1.0 + drive * drive).sqrt() };
        }
        samples
    }
}

/// Bursts of lost packets, by Gilbert's two-state model.
pub struct PacketLoss {
    chance_of_burst: f64,
    chance_of_going_on: f64,
    /// A lost packet is replaced by the last one times this gain, which is 0 where nothing conceals it.
    concealment: f32,
}

impl PacketLoss {
    pub fn random(rng: &mut impl Rng) -> Self {
        Self {
            chance_of_burst: rng.random_range(0.02..0.12),
            chance_of_going_on: rng.random_range(0.0..0.6),
            concealment: if rng.random_bool(0.4) { 0.0 } else { rng.random_range(0.5..1.0) },
        }
    }

    pub fn apply(&self, mut samples: Vec<f32>, rng: &mut impl Rng) -> Vec<f32> {
        let (mut last, mut is_lost) = ([0.0; PACKET_SAMPLES], false);
        for packet in samples.as_chunks_mut::<PACKET_SAMPLES>().0 {
            is_lost = rng.random_bool(if is_lost { self.chance_of_going_on } else { self.chance_of_burst });
            if is_lost {
                *packet = last.map(|sample| sample * self.concealment);
            }
            last = *packet;
        }
        samples
    }
}

/// Noise in proportion to each sample, as a waveform codec adds.
pub fn roughened(mut samples: Vec<f32>, roughness: f32, rng: &mut impl Rng) -> Vec<f32> {
    samples.iter_mut().for_each(|sample| *sample *= 1.0 + roughness * rng.random_range(-1.0..1.0));
    samples
}

/// With a `pace` above 1, voices are quicker and higher.
pub fn paced(samples: &[f32], pace: f32) -> Vec<f32> {
    // Single precision would lose the fraction of a position after a few minutes.
    let positions = (0..).map(|n| f64::from(n) * f64::from(pace));
    let within = positions.take_while(|&position| position + 1.0 < samples.len() as f64);
    within.map(|position| interpolated(&samples[position as usize..], (position.fract() as f32).min(0.999))).collect()
}
