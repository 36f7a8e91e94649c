//! The mel filter bank.

use super::settings::{Compression, FrontEndSettings, MAX_BANDS, MEL_KNEE_HERTZ};
use super::spectrum::{BIN_HERTZ, BINS, Spectrum};
use crate::simd::{ln, vectorised};

/// Compressed energy in each band.
pub type Bands = [f32; MAX_BANDS];

/// Filters are applied in runs of this many bins.
const RUN: usize = 8;

struct Run {
    band: usize,
    first_bin: usize,
    weights: [f32; RUN],
}

pub struct FilterBank {
    runs: Vec<Run>,
    compression: Compression,
}

fn mel(hertz: f32) -> f32 {
    1127.0 * (hertz / MEL_KNEE_HERTZ).ln_1p()
}

impl FilterBank {
    pub fn new(settings: &FrontEndSettings) -> Self {
        let low = mel(settings.low_hertz);
        let spacing = (mel(settings.high_hertz) - low) / (settings.bands + 1) as f32;
        let position: [f32; BINS] = std::array::from_fn(|bin| (mel(bin as f32 * BIN_HERTZ) - low) / spacing - 1.0);
        let mut runs = Vec::new();
        for band in 0..settings.bands {
            for first_bin in (0..BINS).step_by(RUN) {
                let weights = std::array::from_fn(|i| (1.0 - (position[first_bin + i] - band as f32).abs()).max(0.0));
                if weights != [0.0; RUN] {
                    runs.push(Run { band, first_bin, weights });
                }
            }
        }
        Self { runs, compression: settings.compression }
    }

    pub fn apply(&self, spectrum: &Spectrum) -> Bands {
        vectorised(
            #[inline(always)]
            || {
                let mut parts = [[0.0; RUN]; MAX_BANDS];
                for run in &self.runs {
                    let (part, power) = (&mut parts[run.band], &spectrum[run.first_bin..][..RUN]);
                    *part = std::array::from_fn(|i| part[i] + run.weights[i] * power[i]);
                }
                let mut bands = [0.0; MAX_BANDS];
                for (band, part) in bands.iter_mut().zip(&parts) {
                    *band = part.iter().sum::<f32>().max(f32::EPSILON);
                }
                match self.compression {
                    Compression::Log => bands.iter_mut().for_each(|band| *band = ln(*band)),
                    Compression::Root => bands.iter_mut().for_each(|band| *band = band.sqrt().sqrt().sqrt()),
                }
                bands
            },
        )
    }
}
