//! Cuts samples into frames and takes their power spectra, as Kaldi does.

use std::f32::consts::TAU;
use std::sync::{Arc, LazyLock};

use realfft::num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

use super::{FRAME_LENGTH, FRAME_SHIFT};
use crate::simd::{sum, vectorised};

pub const BINS: usize = FRAME_LENGTH / 2;
pub const PRE_EMPHASIS: f32 = 0.97;
/// Spectra are of samples at 16-bit scale.
pub const FULL_SCALE: f32 = 32768.0;

/// Power in each bin below the Nyquist frequency.
pub type Spectrum = [f32; BINS];

static FFT: LazyLock<Arc<dyn RealToComplex<f32>>> =
    LazyLock::new(|| RealFftPlanner::new().plan_fft_forward(FRAME_LENGTH));
static HAMMING: LazyLock<[f32; FRAME_LENGTH]> =
    LazyLock::new(|| std::array::from_fn(|n| FULL_SCALE * Window::Hamming.at(n, FRAME_LENGTH)));

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Window {
    Hamming,
    /// Kaldi's default.
    Povey,
}

impl Window {
    pub(super) fn at(self, n: usize, length: usize) -> f32 {
        let cosine = (TAU * n as f32 / (length - 1) as f32).cos();
        match self {
            Self::Hamming => 0.54 - 0.46 * cosine,
            Self::Povey => (0.5 - 0.5 * cosine).powf(0.85),
        }
    }
}

pub struct Framer {
    samples: Vec<f32>,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Framer {
    pub fn new() -> Self {
        Self { samples: Vec::new(), bins: FFT.make_output_vec(), scratch: FFT.make_scratch_vec() }
    }

    pub fn push(&mut self, samples: &[f32], mut each: impl FnMut(&Spectrum)) {
        // In pieces, so that a long input does not grow the buffer.
        for piece in samples.chunks(16 * FRAME_SHIFT) {
            self.samples.extend_from_slice(piece);
            let mut start = 0;
            while let Some(frame) = self.samples[start..].first_chunk::<FRAME_LENGTH>() {
                let (mut shaped, mut spectrum) = ([0.0; FRAME_LENGTH], [0.0; BINS]);
                power_spectrum(
                    frame,
                    &*HAMMING,
                    (&**FFT, &mut shaped, &mut self.bins, &mut self.scratch),
                    &mut spectrum,
                );
                each(&spectrum);
                start += FRAME_SHIFT;
            }
            self.samples.drain(..start);
        }
    }
}

/// A transform, with zeros for its input, and room for its output and scratch.
type Workspace<'a> = (&'a dyn RealToComplex<f32>, &'a mut [f32], &'a mut [Complex32], &'a mut [Complex32]);

#[inline(always)]
pub(super) fn power_spectrum(
    frame: &[f32],
    window: &[f32],
    (fft, shaped, bins, scratch): Workspace,
    power: &mut [f32],
) {
    vectorised(
        #[inline(always)]
        || {
            let offset = sum(frame) / frame.len() as f32 * (1.0 - PRE_EMPHASIS);
            shaped[0] = (frame[0] * (1.0 - PRE_EMPHASIS) - offset) * window[0];
            for ((shaped, weight), (now, before)) in
                shaped[1..].iter_mut().zip(&window[1..]).zip(frame[1..].iter().zip(frame))
            {
                *shaped = (now - PRE_EMPHASIS * before - offset) * weight;
            }
            fft.process_with_scratch(shaped, bins, scratch).expect("the buffers came from this plan");
            for (power, bin) in power.iter_mut().zip(bins) {
                *power = bin.norm_sqr();
            }
        },
    )
}
