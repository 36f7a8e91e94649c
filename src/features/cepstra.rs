//! Cepstra, deltas and normalisation.

use std::f32::consts::{PI, SQRT_2};

use ndarray::{Array2, Axis};

use super::bands::Bands;
use super::block::SpeechBlock;
use super::settings::{Compression, DELTA_REACH, FrontEndSettings, MAX_BANDS, MAX_CEPSTRA, MAX_DIMENSION, View};
use crate::simd::{add_scaled, vectorised};

type Cepstrum = [f32; MAX_CEPSTRA];

const SMALLEST_VARIANCE: f64 = 1e-10;

/// Feature matrices, one below another.
pub fn stacked(parts: &[Array2<f32>], width: usize) -> Array2<f32> {
    let mut rows = Array2::zeros((0, width));
    parts.iter().for_each(|part| rows.append(Axis(0), part.view()).expect("one width"));
    rows
}

/// The cosine transform and deltas of one view.
pub struct Cepstra {
    view: View,
    compression: Compression,
    normalise_variance: bool,
    cosines: [Cepstrum; MAX_BANDS],
}

impl Cepstra {
    pub fn new(settings: &FrontEndSettings, view: usize) -> Self {
        let view = settings.views[view].clone();
        let edge = |band: usize| (settings.hertz_at(band as f32 - 0.5) / view.knee_hertz).ln_1p();
        let (start, length) = (edge(view.bands.start), edge(view.bands.end) - edge(view.bands.start));
        let mut cosines = [[0.0; MAX_CEPSTRA]; MAX_BANDS];
        // Along the mel scale the bands are evenly spaced, and this is the orthonormal DCT-II.
        for band in view.bands.clone() {
            let width = (edge(band + 1) - edge(band)) / length;
            let (middle, weight) =
                ((edge(band) - start) / length + width / 2.0, width * (view.bands.len() as f32).sqrt());
            cosines[band] = std::array::from_fn(|column| match column + view.first_cepstrum {
                0 => weight,
                k => SQRT_2 * weight * (PI * middle * k as f32).cos(),
            });
        }
        Self { view, compression: settings.compression, normalise_variance: settings.normalise_variance, cosines }
    }

    /// One row for each speech frame, not normalised.
    pub fn raw(&self, blocks: &[SpeechBlock]) -> Array2<f32> {
        self.with_gains(blocks, &[1.0; MAX_BANDS])
    }

    /// One row for each speech frame, normalised by the statistics of these blocks alone.
    pub fn normalised(&self, blocks: &[SpeechBlock]) -> Array2<f32> {
        Normaliser::default().features(self, blocks)
    }

    fn with_gains(&self, blocks: &[SpeechBlock], gains: &Bands) -> Array2<f32> {
        let (frames, dimension) = (blocks.iter().map(SpeechBlock::frames).sum(), self.view.dimension());
        let mut features = vec![0.0; frames * dimension];
        let (mut current, mut next) = (Vec::new(), Vec::new());
        let mut rest = features.as_mut_slice();
        vectorised(
            #[inline(always)]
            || {
                for block in blocks {
                    let out = rest.split_off_mut(..block.frames() * dimension).expect("counted above");
                    self.transform(&block.rows, gains, &mut current);
                    let mut column = 0;
                    for (order, &count) in self.view.coefficients.iter().enumerate() {
                        if order > 0 {
                            deltas(&current, &mut next);
                            std::mem::swap(&mut current, &mut next);
                        }
                        for (out, &row) in out.chunks_exact_mut(dimension).zip(&block.speech_rows) {
                            let row = &current[usize::from(row) - order * DELTA_REACH];
                            out[column..column + count].copy_from_slice(&row[..count]);
                        }
                        column += count;
                    }
                }
            },
        );
        Array2::from_shape_vec((frames, dimension), features).expect("sized above")
    }

    #[inline(always)]
    fn transform(&self, rows: &[Bands], gains: &Bands, cepstra: &mut Vec<Cepstrum>) {
        cepstra.clear();
        for row in rows {
            let mut cepstrum = [0.0; MAX_CEPSTRA];
            for band in self.view.bands.clone() {
                add_scaled(&mut cepstrum, row[band] * gains[band], &self.cosines[band]);
            }
            cepstra.push(cepstrum);
        }
    }
}

/// The regression slope over five frames. The output is [`DELTA_REACH`] rows shorter at each end.
#[inline(always)]
fn deltas(rows: &[Cepstrum], slopes: &mut Vec<Cepstrum>) {
    slopes.clear();
    for [a, b, _, d, e] in rows.array_windows() {
        let mut slope = [0.0; MAX_CEPSTRA];
        for i in 0..MAX_CEPSTRA {
            slope[i] = 0.2 * (e[i] - a[i]) + 0.1 * (d[i] - b[i]);
        }
        slopes.push(slope);
    }
}

/// Removes the line's level and colour, by the statistics of all the speech that it has been given.
pub struct Normaliser {
    frames: f64,
    band_sums: [f64; MAX_BANDS],
    sums: [f64; MAX_DIMENSION],
    squares: [f64; MAX_DIMENSION],
}

impl Default for Normaliser {
    fn default() -> Self {
        Self { frames: 0.0, band_sums: [0.0; MAX_BANDS], sums: [0.0; MAX_DIMENSION], squares: [0.0; MAX_DIMENSION] }
    }
}

impl Normaliser {
    /// Takes `blocks` into the statistics, and returns their normalised features.
    pub fn features(&mut self, cepstra: &Cepstra, blocks: &[SpeechBlock]) -> Array2<f32> {
        let gains = self.band_gains(cepstra.compression, blocks);
        let mut features = cepstra.with_gains(blocks, &gains);
        let dimension = features.ncols();
        let values = features.as_slice_mut().expect("rows are contiguous");
        vectorised(
            #[inline(always)]
            || {
                for row in values.chunks_exact(dimension) {
                    for ((sum, square), &value) in self.sums.iter_mut().zip(&mut self.squares).zip(row) {
                        *sum += f64::from(value);
                        *square += f64::from(value) * f64::from(value);
                    }
                }
                let means = self.sums.map(|sum| (sum / self.frames) as f32);
                let mut scales = [1.0; MAX_DIMENSION];
                if cepstra.normalise_variance {
                    for ((scale, sum), square) in scales.iter_mut().zip(self.sums).zip(self.squares) {
                        let variance = square / self.frames - (sum / self.frames).powi(2);
                        *scale = variance.max(SMALLEST_VARIANCE).sqrt().recip() as f32;
                    }
                }
                for row in values.chunks_exact_mut(dimension) {
                    for ((value, mean), scale) in row.iter_mut().zip(&means).zip(&scales) {
                        *value = (*value - mean) * scale;
                    }
                }
            },
        );
        features
    }

    fn band_gains(&mut self, compression: Compression, blocks: &[SpeechBlock]) -> Bands {
        for block in blocks {
            let mut sums = [0.0; MAX_BANDS];
            for &row in &block.speech_rows {
                add_scaled(&mut sums, 1.0, &block.rows[usize::from(row)]);
            }
            self.band_sums.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum));
            self.frames += block.frames() as f64;
        }
        match compression {
            // After a log, a band's gain is an offset, which the cepstral mean removes.
            Compression::Log => [1.0; MAX_BANDS],
            Compression::Root => self.band_sums.map(|sum| (self.frames / sum) as f32),
        }
    }
}
