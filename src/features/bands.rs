//! The mel filter bank.

use std::ops::Range;

use super::settings::{Compression, FrontEndSettings, MAX_BANDS, MEL_KNEE_HERTZ};
use super::spectrum::BINS;
use crate::audio::SAMPLE_RATE;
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
        let spectrum = (BINS, SAMPLE_RATE as f32 / 2.0);
        Self::spanning(settings.low_hertz..settings.high_hertz, settings.bands, spectrum, settings.compression)
    }

    /// For spectra of `bins` bins below `top_hertz`.
    pub fn spanning(
        hertz: Range<f32>,
        bands: usize,
        (bins, top_hertz): (usize, f32),
        compression: Compression,
    ) -> Self {
        let (low, bin_hertz) = (mel(hertz.start), top_hertz / bins as f32);
        let spacing = (mel(hertz.end) - low) / (bands + 1) as f32;
        let position: Vec<f32> = (0..bins).map(|bin| (mel(bin as f32 * bin_hertz) - low) / spacing - 1.0).collect();
        let mut runs = Vec::new();
        for band in 0..bands {
            for first_bin in (0..bins).step_by(RUN) {
                let weights = std::array::from_fn(|i| (1.0 - (position[first_bin + i] - band as f32).abs()).max(0.0));
                if weights != [0.0; RUN] {
                    runs.push(Run { band, first_bin, weights });
                }
            }
        }
        Self { runs, compression }
    }

    pub fn apply<const BANDS: usize>(&self, spectrum: &[f32]) -> [f32; BANDS] {
        vectorised(
            #[inline(always)]
            || {
                let mut parts = [[0.0; RUN]; BANDS];
                for run in &self.runs {
                    let (part, power) = (&mut parts[run.band], &spectrum[run.first_bin..][..RUN]);
                    *part = std::array::from_fn(|i| part[i] + run.weights[i] * power[i]);
                }
                let mut bands = [0.0; BANDS];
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
