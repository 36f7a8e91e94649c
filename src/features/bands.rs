//! The mel filter bank.

use std::ops::Range;

use super::settings::{Compression, FrontEndSettings, MAX_BANDS, MEL_KNEE_HERTZ};
use super::spectrum::BINS;
use crate::audio::SAMPLE_RATE;
use crate::simd::{SimdBase, best_level, dispatch, f32x8, four_sums, ln};

/// Compressed energy in each band.
pub type Bands = [f32; MAX_BANDS];

const RUN_BANDS: usize = 4;
const RUN_BINS: usize = 8;

/// A few bins for each of a few bands. Wide filters take several.
#[derive(Default)]
#[repr(align(32))]
struct Run {
    weights: [[f32; RUN_BINS]; RUN_BANDS],
    first_bins: [usize; RUN_BANDS],
}

pub struct FilterBank {
    /// For each group of bands.
    runs: Vec<Vec<Run>>,
    compression: Compression,
}

fn mel(hertz: f32) -> f32 {
    1127.0 * (hertz / MEL_KNEE_HERTZ).ln_1p()
}

impl FilterBank {
    pub fn new(settings: &FrontEndSettings) -> Self {
        let hertz = settings.low_hertz..settings.high_hertz;
        Self::spanning(hertz, settings.bands, BINS, SAMPLE_RATE as f32 / 2.0, settings.compression)
    }

    /// For spectra of `bins` bins below `top_hertz`.
    pub fn spanning(hertz: Range<f32>, bands: usize, bins: usize, top_hertz: f32, compression: Compression) -> Self {
        let (low, bin_hertz) = (mel(hertz.start), top_hertz / bins as f32);
        let spacing = (mel(hertz.end) - low) / (bands + 1) as f32;
        let position: Vec<f32> = (0..bins).map(|bin| (mel(bin as f32 * bin_hertz) - low) / spacing - 1.0).collect();
        let weight = |band: usize, bin: usize| match band < bands {
            true => (1.0 - (position[bin] - band as f32).abs()).max(0.0),
            false => 0.0,
        };
        let run = |first_band: usize, count: usize| {
            let mut run = Run::default();
            for (lane, band) in (first_band..first_band + RUN_BANDS).enumerate() {
                let start = position.partition_point(|&place| place <= band as f32 - 1.0) + count * RUN_BINS;
                // A run at the top starts early, so as to stay within the spectrum.
                let first = start.min(bins - RUN_BINS);
                run.first_bins[lane] = first;
                (start..first + RUN_BINS).for_each(|bin| run.weights[lane][bin - first] = weight(band, bin));
            }
            run.weights.as_flattened().iter().any(|&weight| weight > 0.0).then_some(run)
        };
        let runs = (0..bands).step_by(RUN_BANDS).map(|first| (0..).map_while(|count| run(first, count)).collect());
        Self { runs: runs.collect(), compression }
    }

    pub fn apply<const BANDS: usize>(&self, spectrum: &[f32]) -> [f32; BANDS] {
        const { assert!(BANDS.is_multiple_of(RUN_BANDS)) };
        dispatch!(best_level(), simd => {
            let mut bands = [0.0; BANDS];
            for (energies, runs) in bands.as_chunks_mut().0.iter_mut().zip(&self.runs) {
                let mut sums = [f32x8::splat(simd, 0.0); RUN_BANDS];
                for run in runs {
                    for (band, sum) in sums.iter_mut().enumerate() {
                        let bins = f32x8::from_slice(simd, &spectrum[run.first_bins[band]..][..RUN_BINS]);
                        *sum += bins * f32x8::from_slice(simd, &run.weights[band]);
                    }
                }
                *energies = *four_sums(sums);
            }
            for band in &mut bands {
                *band = match self.compression {
                    Compression::Log => ln(band.max(f32::EPSILON)),
                    Compression::Root => band.max(f32::EPSILON).sqrt().sqrt().sqrt(),
                };
            }
            bands
        })
    }
}
