//! Cuts samples into frames and takes their power spectra, as Kaldi does.

use std::f32::consts::TAU;
use std::sync::{Arc, LazyLock};

use realfft::num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

use super::{FRAME_LENGTH, FRAME_SHIFT};
use crate::audio::SAMPLE_RATE;
use crate::simd::{sum, vectorised};

pub const BINS: usize = FRAME_LENGTH / 2;
pub const BIN_HERTZ: f32 = SAMPLE_RATE as f32 / FRAME_LENGTH as f32;
pub const PRE_EMPHASIS: f32 = 0.97;
/// Spectra are of samples at 16-bit scale.
pub const FULL_SCALE: f32 = 32768.0;

/// Power in each bin below the Nyquist frequency.
pub type Spectrum = [f32; BINS];

static FFT: LazyLock<Arc<dyn RealToComplex<f32>>> =
    LazyLock::new(|| RealFftPlanner::new().plan_fft_forward(FRAME_LENGTH));
static HAMMING: LazyLock<[f32; FRAME_LENGTH]> = LazyLock::new(|| {
    std::array::from_fn(|n| FULL_SCALE * (0.54 - 0.46 * (TAU * n as f32 / (FRAME_LENGTH - 1) as f32).cos()))
});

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
            while let Some(frame) = self.samples[start..].first_chunk() {
                each(&power_spectrum(frame, &mut self.bins, &mut self.scratch));
                start += FRAME_SHIFT;
            }
            self.samples.drain(..start);
        }
    }
}

fn power_spectrum(frame: &[f32; FRAME_LENGTH], bins: &mut [Complex32], scratch: &mut [Complex32]) -> Spectrum {
    vectorised(
        #[inline(always)]
        || {
            let window = &*HAMMING;
            let offset = sum(frame) / FRAME_LENGTH as f32 * (1.0 - PRE_EMPHASIS);
            let mut shaped = [0.0; FRAME_LENGTH];
            shaped[0] = (frame[0] * (1.0 - PRE_EMPHASIS) - offset) * window[0];
            for n in 1..FRAME_LENGTH {
                shaped[n] = (frame[n] - PRE_EMPHASIS * frame[n - 1] - offset) * window[n];
            }
            FFT.process_with_scratch(&mut shaped, bins, scratch).expect("the buffers came from this plan");
            let mut spectrum = [0.0; BINS];
            for (power, bin) in spectrum.iter_mut().zip(&bins[..BINS]) {
                *power = bin.norm_sqr();
            }
            spectrum
        },
    )
}
