//! Front-end recipes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::audio::SAMPLE_RATE;

pub const MAX_DIMENSION: usize = 64;
pub(super) const MAX_BANDS: usize = 40;
pub(super) const MAX_CEPSTRA: usize = 32;
pub(super) const MAX_DELTA_ORDER: usize = 3;
/// Frames on each side that one order of deltas reads.
pub(super) const DELTA_REACH: usize = 2;
/// Where the mel scale turns from linear to logarithmic.
pub(super) const MEL_KNEE_HERTZ: f32 = 700.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Compression {
    Log,
    /// The eighth root, relative to the band's mean. Noise in the spectral valleys moves it less than a log.
    Root,
}

/// One way to make a feature vector from the bands. Each view has its own mixtures, and views err on different calls.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub bands: Range<usize>,
    /// The cosines run along `ln(1 + hertz / knee)`. A higher knee than the mel scale's gives high bands more say.
    pub knee_hertz: f32,
    /// 0 keeps c0, and 1 leaves it out.
    pub first_cepstrum: usize,
    /// How many coefficients to keep of the cepstrum itself, and then of each order of deltas.
    pub coefficients: Vec<usize>,
}

impl View {
    pub fn dimension(&self) -> usize {
        self.coefficients.iter().sum()
    }

    fn is_valid(&self, bands: usize) -> bool {
        !self.bands.is_empty()
            && self.bands.end <= bands
            && self.knee_hertz >= 1.0
            && self.first_cepstrum <= 1
            && (1..=MAX_DELTA_ORDER + 1).contains(&self.coefficients.len())
            && self.coefficients.iter().all(|count| (1..=MAX_CEPSTRA).contains(count))
            && self.dimension() <= MAX_DIMENSION
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FrontEndSettings {
    pub bands: usize,
    pub low_hertz: f32,
    pub high_hertz: f32,
    pub compression: Compression,
    pub normalise_variance: bool,
    pub views: Vec<View>,
    /// Whether blocks carry their samples too, for a network or a check of quality.
    pub keeps_audio: bool,
}

impl FrontEndSettings {
    pub fn standard() -> Self {
        let view = |bands, knee_hertz, coefficients| View { bands, knee_hertz, first_cepstrum: 0, coefficients };
        Self {
            bands: 40,
            low_hertz: 40.0,
            high_hertz: 3900.0,
            compression: Compression::Root,
            normalise_variance: true,
            keeps_audio: false,
            views: vec![
                view(0..40, MEL_KNEE_HERTZ, vec![20, 16, 16, 12]),
                // The upper formants, which tell most on a clean line.
                view(0..40, 5000.0, vec![16; 4]),
                // The harmonics below 900 Hz, which survive noise and codecs.
                view(0..16, MEL_KNEE_HERTZ, vec![12; 4]),
            ],
        }
    }

    /// Chao et al., section VI: 12 MFCCs and their first derivatives.
    pub fn paper() -> Self {
        Self {
            bands: 24,
            low_hertz: 100.0,
            high_hertz: 3800.0,
            compression: Compression::Log,
            normalise_variance: false,
            keeps_audio: false,
            views: vec![View {
                bands: 0..24,
                knee_hertz: MEL_KNEE_HERTZ,
                first_cepstrum: 1,
                coefficients: vec![12, 12],
            }],
        }
    }

    pub fn keeping_audio(&self) -> Self {
        Self { keeps_audio: true, ..self.clone() }
    }

    /// The frequency at a place in the filter bank, where band `n` peaks at `n`.
    pub(super) fn hertz_at(&self, place: f32) -> f32 {
        let [low, high] = [self.low_hertz, self.high_hertz].map(|hertz| (hertz / MEL_KNEE_HERTZ).ln_1p());
        MEL_KNEE_HERTZ * (low + (high - low) * (place + 1.0) / (self.bands + 1) as f32).exp_m1()
    }

    /// Frames on each side that a feature vector reads.
    pub(super) fn context(&self) -> usize {
        DELTA_REACH * self.views.iter().map(|view| view.coefficients.len() - 1).max().unwrap_or(0)
    }

    pub fn is_valid(&self) -> bool {
        (2..=MAX_BANDS).contains(&self.bands)
            && 0.0 <= self.low_hertz
            && self.low_hertz < self.high_hertz
            && self.high_hertz <= SAMPLE_RATE as f32 / 2.0
            && !self.views.is_empty()
            && self.views.iter().all(|view| view.is_valid(self.bands))
    }
}
