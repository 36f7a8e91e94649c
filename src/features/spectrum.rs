//! Cuts samples into frames and takes their power spectra, as Kaldi does.

use std::f32::consts::TAU;
use std::sync::{Arc, LazyLock};

use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::{FRAME_LENGTH, FRAME_SHIFT};
use crate::simd::{sum, vectorised};

pub const BINS: usize = FRAME_LENGTH / 2;
pub const PRE_EMPHASIS: f32 = 0.97;
/// Spectra are of samples at 16-bit scale.
pub const FULL_SCALE: f32 = 32768.0;

/// Power in each bin below the Nyquist frequency.
pub type Spectrum = [f32; BINS];

static TELEPHONE: LazyLock<Transform> = LazyLock::new(|| Transform::new(Window::Hamming, FRAME_LENGTH, FULL_SCALE));

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Window {
    Hamming,
    /// Kaldi's default.
    Povey,
}

impl Window {
    fn at(self, n: usize, length: usize) -> f32 {
        let cosine = (TAU * n as f32 / (length - 1) as f32).cos();
        match self {
            Self::Hamming => 0.54 - 0.46 * cosine,
            Self::Povey => (0.5 - 0.5 * cosine).powf(0.85),
        }
    }
}

pub struct Framer {
    samples: Vec<f32>,
    workspace: Workspace,
}

impl Framer {
    pub fn new() -> Self {
        Self { samples: Vec::new(), workspace: TELEPHONE.workspace() }
    }

    pub fn push(&mut self, samples: &[f32], mut each: impl FnMut(&Spectrum)) {
        let mut spectrum = [0.0; BINS];
        // In pieces, so that a long input does not grow the buffer.
        for piece in samples.chunks(16 * FRAME_SHIFT) {
            self.samples.extend_from_slice(piece);
            let mut start = 0;
            while let Some(frame) = self.samples[start..].first_chunk::<FRAME_LENGTH>() {
                TELEPHONE.power(frame, &mut self.workspace, &mut spectrum);
                each(&spectrum);
                start += FRAME_SHIFT;
            }
            self.samples.drain(..start);
        }
    }
}

/// The power spectrum of a frame, from a complex transform of its even and odd samples. `realfft` works the same
/// way, but its last step is scalar, so with AVX2 a frame takes it 305 ns against 210 ns here.
pub(super) struct Transform {
    window: Vec<f32>,
    fft: Arc<dyn Fft<f32>>,
    /// Of each bin's delay by one sample.
    cosines: Vec<f32>,
    sines: Vec<f32>,
}

pub(super) struct Workspace {
    shaped: Vec<f32>,
    pairs: Vec<Complex32>,
    scratch: Vec<Complex32>,
    /// The transform's parts, with the first bin again at the end.
    reals: Vec<f32>,
    imaginaries: Vec<f32>,
}

impl Transform {
    /// For frames of `length` samples, which are multiplied by `scale` and padded to a power of two.
    pub fn new(window: Window, length: usize, scale: f32) -> Self {
        let bins = length.next_power_of_two() / 2;
        let (sines, cosines) = (0..bins).map(|bin| (TAU * bin as f32 / (2 * bins) as f32).sin_cos()).unzip();
        // Parting the evens from the odds doubles each.
        let window = (0..length).map(|n| scale / 2.0 * window.at(n, length)).collect();
        Self { window, fft: FftPlanner::new().plan_fft_forward(bins), cosines, sines }
    }

    pub fn frame_length(&self) -> usize {
        self.window.len()
    }

    pub fn bins(&self) -> usize {
        self.fft.len()
    }

    pub fn workspace(&self) -> Workspace {
        let [pairs, scratch] = [self.bins(), self.fft.get_inplace_scratch_len()].map(|n| vec![Complex32::ZERO; n]);
        let [shaped, reals, imaginaries] = [2 * self.bins(), self.bins() + 1, self.bins() + 1].map(|n| vec![0.0; n]);
        Workspace { shaped, pairs, scratch, reals, imaginaries }
    }

    pub fn power(&self, frame: &[f32], workspace: &mut Workspace, power: &mut [f32]) {
        let Workspace { shaped, pairs, scratch, reals, imaginaries } = workspace;
        vectorised(
            #[inline(always)]
            || {
                self.shape(frame, shaped);
                for (pair, &[even, odd]) in pairs.iter_mut().zip(shaped.as_chunks().0) {
                    *pair = Complex32::new(even, odd);
                }
                self.fft.process_with_scratch(pairs, scratch);
                self.part(pairs, reals, imaginaries, power);
            },
        );
    }

    #[inline(always)]
    fn shape(&self, frame: &[f32], shaped: &mut [f32]) {
        let offset = sum(frame) / frame.len() as f32 * (1.0 - PRE_EMPHASIS);
        shaped[0] = (frame[0] * (1.0 - PRE_EMPHASIS) - offset) * self.window[0];
        let samples = frame[1..].iter().zip(frame);
        for ((shaped, weight), (now, before)) in shaped[1..].iter_mut().zip(&self.window[1..]).zip(samples) {
            *shaped = (now - PRE_EMPHASIS * before - offset) * weight;
        }
    }

    /// A bin and its mirror image give the even samples' bin and the odd ones', which is then delayed and added.
    #[inline(always)]
    fn part(&self, pairs: &[Complex32], reals: &mut [f32], imaginaries: &mut [f32], power: &mut [f32]) {
        let bins = pairs.len();
        let (reals, imaginaries) = (&mut reals[..=bins], &mut imaginaries[..=bins]);
        for ((real, imaginary), pair) in reals.iter_mut().zip(&mut *imaginaries).zip(pairs) {
            (*real, *imaginary) = (pair.re, pair.im);
        }
        (reals[bins], imaginaries[bins]) = (reals[0], imaginaries[0]);
        let (power, cosines, sines) = (&mut power[..bins], &self.cosines[..bins], &self.sines[..bins]);
        for bin in 0..bins {
            let (own, mirror) = (
                Complex32::new(reals[bin], imaginaries[bin]),
                Complex32::new(reals[bins - bin], -imaginaries[bins - bin]),
            );
            power[bin] = (own + mirror + (own - mirror) * Complex32::new(-sines[bin], -cosines[bin])).norm_sqr();
        }
    }
}
