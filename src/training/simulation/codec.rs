//! Imitations of the two families of lossy codec. They make a codec's errors, but no bit stream.

use std::f32::consts::PI;

use rand::{Rng, RngExt};
use realfft::num_complex::Complex32;

use super::signal::{RATE, amplitude, dot, edit_spectra, root_mean_square};

const ORDER: usize = 10;
/// 20 ms, in four subframes.
const FRAME: usize = 160;
const SUBFRAME: usize = 40;
const ANALYSIS_WINDOW: usize = 240;
const LONGEST_LAG: usize = 140;
const BAND_BINS: usize = 8;

/// The weights of the samples before, oldest first.
type Predictor = [f32; ORDER];

/// A linear-predictive codec with a long-term predictor, like GSM, AMR and G.729.
pub struct LpcCodec {
    /// The quantiser's step for the arcsines of the reflection coefficients.
    envelope_step: f32,
    excitation: Excitation,
    /// How much the decoder sharpens the formants, from 0.
    postfilter: f32,
}

/// How the residual of a subframe is coded.
enum Excitation {
    /// The strongest evenly spaced grid of samples, as in RPE.
    Regular { spacing: usize },
    /// The strongest few samples at one amplitude, as in ACELP.
    Algebraic { pulses: usize },
}

impl LpcCodec {
    pub fn random(rng: &mut impl Rng) -> Self {
        let (excitation, postfilter) = if rng.random_bool(0.35) {
            (Excitation::Regular { spacing: rng.random_range(2..5) }, 0.0)
        } else {
            (Excitation::Algebraic { pulses: rng.random_range(3..13) }, rng.random_range(0.0..0.2))
        };
        Self { envelope_step: rng.random_range(0.03..0.15), excitation, postfilter }
    }

    pub fn apply(&self, samples: &[f32]) -> Vec<f32> {
        // Every buffer starts with a frame of silence, which is the filters' first state.
        let mut input = [&[0.0; FRAME], samples].concat();
        let end = input.len().next_multiple_of(FRAME);
        input.resize(end + FRAME, 0.0);
        let [mut excitation, mut decoded, mut output] = std::array::from_fn(|_| vec![0.0; end]);
        let window: [f32; ANALYSIS_WINDOW] =
            std::array::from_fn(|n| (PI * (n as f32 + 0.5) / ANALYSIS_WINDOW as f32).sin().powi(2));
        for frame in (FRAME..end).step_by(FRAME) {
            let around = &input[frame - (ANALYSIS_WINDOW - FRAME) / 2..];
            let predictor = self.predictor(&std::array::from_fn(|n| around[n] * window[n]));
            let [zeros, poles] = [0.7 - self.postfilter, 0.7].map(|factor| widened(&predictor, factor));
            for start in (frame..frame + FRAME).step_by(SUBFRAME) {
                let residual = std::array::from_fn(|n| input[start + n] - predicted(&predictor, &input, start + n));
                let coded = self.coded(residual, &excitation[start - LONGEST_LAG..start]);
                for (n, coded) in (start..).zip(coded) {
                    excitation[n] = coded;
                    decoded[n] = coded + predicted(&predictor, &decoded, n);
                    output[n] = decoded[n] - predicted(&zeros, &decoded, n) + predicted(&poles, &output, n);
                }
            }
        }
        output[FRAME..][..samples.len()].to_vec()
    }

    /// The Levinson-Durbin recursion, with its reflection coefficients quantised.
    fn predictor(&self, windowed: &[f32; ANALYSIS_WINDOW]) -> Predictor {
        let correlations: [f32; ORDER + 1] = std::array::from_fn(|lag| dot(windowed, &windowed[lag..]));
        // A floor of white noise keeps the recursion stable on tones and silence.
        let (mut exact, mut coarse, mut error) = ([0.0; ORDER], [0.0; ORDER], correlations[0] * 1.0001 + 1e-12);
        for order in 0..ORDER {
            let explained: f32 = (0..order).map(|n| exact[n] * correlations[order - n]).sum();
            let reflection = ((correlations[order + 1] - explained) / error).clamp(-0.995, 0.995);
            error *= 1.0 - reflection * reflection;
            let quantised = rounded(reflection.asin(), self.envelope_step).sin().clamp(-0.995, 0.995);
            for (weights, reflection) in [(&mut exact, reflection), (&mut coarse, quantised)] {
                let before = *weights;
                (0..order).for_each(|n| weights[n] -= reflection * before[order - 1 - n]);
                weights[order] = reflection;
            }
        }
        coarse.reverse();
        coarse
    }

    /// The best-matching stretch of the `past` excitation, plus a few pulses for what that leaves.
    fn coded(&self, residual: [f32; SUBFRAME], past: &[f32]) -> [f32; SUBFRAME] {
        let matches = past.windows(SUBFRAME).map(|stretch| (dot(stretch, &residual), stretch));
        let (product, stretch) = matches.max_by(|a, b| a.0.total_cmp(&b.0)).expect("the past is over a subframe");
        let gain = rounded((product / (dot(stretch, stretch) + 1e-12)).clamp(0.0, 1.0), 0.125);
        let pulses = self.excitation.pulses(std::array::from_fn(|n| residual[n] - gain * stretch[n]));
        let coded: [f32; SUBFRAME] = std::array::from_fn(|n| gain * stretch[n] + pulses[n]);
        // A real encoder's search keeps most of the energy, which pulses chosen one by one would lose.
        let restored = (root_mean_square(&residual) / root_mean_square(&coded)).sqrt();
        coded.map(|sample| sample * restored)
    }
}

impl Excitation {
    fn pulses(&self, target: [f32; SUBFRAME]) -> [f32; SUBFRAME] {
        let mut coded = [0.0; SUBFRAME];
        match *self {
            Self::Regular { spacing } => {
                let grid = |phase: usize| (phase..SUBFRAME).step_by(spacing);
                let energy = |phase: usize| grid(phase).map(|n| target[n] * target[n]).sum::<f32>();
                let phase = (0..spacing).max_by(|&a, &b| energy(a).total_cmp(&energy(b))).unwrap_or(0);
                let peak = grid(phase).map(|n| target[n].abs()).fold(1e-9, f32::max);
                grid(phase).for_each(|n| coded[n] = rounded(target[n], peak / 4.0));
            }
            Self::Algebraic { pulses } => {
                let mut places: [usize; SUBFRAME] = std::array::from_fn(|n| n);
                places.select_nth_unstable_by(pulses, |&a, &b| target[b].abs().total_cmp(&target[a].abs()));
                let size = places[..pulses].iter().map(|&n| target[n].abs()).sum::<f32>() / pulses as f32;
                places[..pulses].iter().for_each(|&n| coded[n] = size.copysign(target[n]));
            }
        }
        coded
    }
}

fn predicted(predictor: &Predictor, signal: &[f32], at: usize) -> f32 {
    predictor.iter().zip(&signal[at - ORDER..at]).map(|(weight, sample)| weight * sample).sum()
}

/// Bandwidth expansion: the poles move towards the origin by `factor`.
fn widened(predictor: &Predictor, factor: f32) -> Predictor {
    std::array::from_fn(|n| predictor[n] * factor.powi((ORDER - n) as i32))
}

fn rounded(value: f32, step: f32) -> f32 {
    (value / step).round() * step
}

/// A codec that quantises spectra, like MP3 and AAC. It leaves holes in weak bands, and smears onsets.
pub struct TransformCodec {
    frame_length: usize,
    cutoff_hertz: f32,
    /// The quantiser's step in a band of the frame's mean level, as a multiple of that level.
    coarseness: f32,
    /// At 0 the error is white, and at 1 it follows the spectrum.
    noise_shaping: f32,
}

impl TransformCodec {
    pub fn random(rng: &mut impl Rng) -> Self {
        Self {
            frame_length: 128 << rng.random_range(0..4),
            cutoff_hertz: rng.random_range(2600.0..4000.0),
            coarseness: amplitude(rng.random_range(-10.0..4.0)),
            noise_shaping: rng.random_range(0.3..0.9),
        }
    }

    pub fn apply(&self, samples: &[f32]) -> Vec<f32> {
        let kept = (self.cutoff_hertz / RATE * self.frame_length as f32) as usize;
        edit_spectra(samples, self.frame_length, |bins| {
            let level = |bins: &[Complex32]| {
                (bins.iter().map(Complex32::norm_sqr).sum::<f32>() / bins.len() as f32).sqrt().max(1e-9)
            };
            let frame_level = level(bins);
            bins[kept..].fill(Complex32::ZERO);
            for band in bins[..kept].chunks_mut(BAND_BINS) {
                let step = self.coarseness * frame_level * (level(band) / frame_level).powf(self.noise_shaping);
                band.iter_mut().for_each(|bin| *bin = Complex32::new(rounded(bin.re, step), rounded(bin.im, step)));
            }
        })
    }
}
