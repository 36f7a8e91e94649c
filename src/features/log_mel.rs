//! Kaldi's log mel filter bank, at the rate and with the window that a neural network was trained on.

use ndarray::Array2;

use super::Compression;
use super::bands::FilterBank;
use super::spectrum::{Transform, Window};

pub const LOG_MEL_BANDS: usize = 80;
const LOW_HERTZ: f32 = 20.0;
const FRAMES_PER_SECOND: usize = 100;
const FRAME_MILLISECONDS: usize = 25;

pub struct LogMel {
    shift: usize,
    transform: Transform,
    bank: FilterBank,
}

impl LogMel {
    /// Samples are multiplied by `scale`.
    pub fn new(rate: u32, window: Window, scale: f32) -> Self {
        let transform = Transform::new(window, rate as usize * FRAME_MILLISECONDS / 1000, scale);
        let top = rate as f32 / 2.0;
        let bank = FilterBank::spanning(LOW_HERTZ..top, LOG_MEL_BANDS, transform.bins(), top, Compression::Log);
        Self { shift: rate as usize / FRAMES_PER_SECOND, transform, bank }
    }

    /// A row for each whole frame.
    pub fn frames(&self, samples: &[f32]) -> Array2<f32> {
        let (mut workspace, mut power) = (self.transform.workspace(), vec![0.0; self.transform.bins()]);
        let row = |frame: &[f32]| -> [f32; LOG_MEL_BANDS] {
            self.transform.power(frame, &mut workspace, &mut power);
            self.bank.apply(&power)
        };
        samples.windows(self.transform.frame_length()).step_by(self.shift).map(row).collect::<Vec<_>>().into()
    }
}
