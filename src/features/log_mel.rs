//! Kaldi's log mel filter bank, at the rate and with the window that a neural network was trained on.

use std::sync::Arc;

use ndarray::Array2;
use realfft::{RealFftPlanner, RealToComplex};

use super::Compression;
use super::bands::FilterBank;
use super::spectrum::{Window, power_spectrum};

pub const LOG_MEL_BANDS: usize = 80;
const LOW_HERTZ: f32 = 20.0;
const FRAMES_PER_SECOND: usize = 100;
const FRAME_MILLISECONDS: usize = 25;

pub struct LogMel {
    shift: usize,
    window: Vec<f32>,
    fft: Arc<dyn RealToComplex<f32>>,
    bank: FilterBank,
}

impl LogMel {
    /// Samples are multiplied by `scale`.
    pub fn new(rate: u32, window: Window, scale: f32) -> Self {
        let length = rate as usize * FRAME_MILLISECONDS / 1000;
        let (size, top) = (length.next_power_of_two(), rate as f32 / 2.0);
        Self {
            shift: rate as usize / FRAMES_PER_SECOND,
            window: (0..length).map(|n| scale * window.at(n, length)).collect(),
            fft: RealFftPlanner::new().plan_fft_forward(size),
            bank: FilterBank::spanning(LOW_HERTZ..top, LOG_MEL_BANDS, (size / 2, top), Compression::Log),
        }
    }

    /// A row for each whole frame.
    pub fn frames(&self, samples: &[f32]) -> Array2<f32> {
        let (mut bins, mut scratch) = (self.fft.make_output_vec(), self.fft.make_scratch_vec());
        let mut power = vec![0.0; self.fft.len() / 2];
        let row = |frame: &[f32]| -> [f32; LOG_MEL_BANDS] {
            let shaped = &mut self.fft.make_input_vec();
            power_spectrum(frame, &self.window, (&*self.fft, shaped, &mut bins, &mut scratch), &mut power);
            self.bank.apply(&power)
        };
        samples.windows(self.window.len()).step_by(self.shift).map(row).collect::<Vec<_>>().into()
    }
}
