//! A few seconds of a call's speech as band levels, for the checks that are made just before an accept.

use std::sync::LazyLock;

use super::bands::{Bands, FilterBank};
use super::cues::level_db;
use super::frame::hashed_bank;
use super::spectrum::{Framer, Spectrum};
use crate::simd::{ln, vectorised};

/// The speeds at which a recording is sought. Each also finds those up to 3% from it.
pub const SPEEDS: [f32; 3] = [1.0, 1.0 / 1.055, 1.055];
/// The outermost bands are the first that a line cuts.
const FIRST_BAND: usize = 5;
pub const BANDS: usize = 33;
/// A frame is loud within this much of the loud tenth, and this much over the quiet tenth.
const MOST_BELOW_PEAK_DB: f32 = 25.0;
const LEAST_OVER_FLOOR_DB: f32 = 4.0;

/// The natural log of each band's power.
pub type Levels = [f32; BANDS];

/// `bands` are eighth roots.
#[inline(always)]
pub fn levels_of(bands: &Bands) -> Levels {
    std::array::from_fn(|band| 8.0 * ln(bands[FIRST_BAND + band]))
}

pub struct Spectrogram {
    spectra: Vec<Spectrum>,
    /// Tells the speech from its short pauses.
    pub(super) is_loud: Vec<bool>,
}

impl Spectrogram {
    pub fn new(samples: &[f32]) -> Self {
        let mut spectra = Vec::new();
        Framer::new().push(samples, |spectrum| spectra.push(*spectrum));
        let levels: Vec<f32> = spectra.iter().map(level_db).collect();
        let mut sorted = levels.clone();
        sorted.sort_by(f32::total_cmp);
        let [floor, peak] = [1, 9].map(|tenths| sorted.get(sorted.len() * tenths / 10).copied().unwrap_or_default());
        let least = (peak - MOST_BELOW_PEAK_DB).max(floor + LEAST_OVER_FLOOR_DB);
        Self { spectra, is_loud: levels.iter().map(|&level| level > least).collect() }
    }

    /// Each frame as it was before it was played at one of the [`SPEEDS`], given by its place there.
    pub(super) fn levels(&self, speed: usize) -> Vec<Levels> {
        static BANKS: LazyLock<[FilterBank; SPEEDS.len()]> = LazyLock::new(|| SPEEDS.map(hashed_bank));
        vectorised(|| self.spectra.iter().map(|spectrum| levels_of(&BANKS[speed].apply(spectrum))).collect())
    }
}
