//! What is kept of each frame's spectrum: a recipe's bands, and a hash and a contour for fingerprints.

use super::bands::{Bands, FilterBank};
use super::contour::{ContourTracker, contour_of};
use super::settings::{Compression, FrontEndSettings, MAX_BANDS};
use super::spectrogram::levels_of;
use super::spectrum::{BINS, Spectrum};
use crate::audio::SAMPLE_RATE;
use crate::simd::vectorised;

/// A hash tells how the slopes between bands have changed over this many frames.
pub const HASH_LAG: usize = 3;
/// The outermost bands are the first that a line cuts, so hashes leave them out.
const FIRST_HASHED_BAND: usize = 3;
/// Stored fingerprints outlive bundles, so hashes come from these bands whatever the recipe. They must never change.
const HASHED_BANDS: (usize, f32, f32, Compression) = (40, 40.0, 3900.0, Compression::Root);

#[derive(Clone, Copy)]
pub struct Frame {
    pub bands: Bands,
    pub hash: u32,
    pub contour: u32,
}

/// The hashed bands of audio that has been played at this `speed`, as they were before.
pub fn hashed_bank(speed: f32) -> FilterBank {
    let (bands, low_hertz, high_hertz, compression) = HASHED_BANDS;
    FilterBank::spanning(low_hertz..high_hertz, bands, BINS, SAMPLE_RATE as f32 / 2.0 / speed, compression)
}

pub struct FrameAnalyser {
    bank: FilterBank,
    /// It is absent where the recipe's bands are the hashed ones.
    hashed_bank: Option<FilterBank>,
    earlier: [Bands; HASH_LAG],
    frames: usize,
    contours: ContourTracker,
}

impl FrameAnalyser {
    pub fn new(settings: &FrontEndSettings) -> Self {
        let own_bands = (settings.bands, settings.low_hertz, settings.high_hertz, settings.compression);
        let hashed_bank = (own_bands != HASHED_BANDS).then(|| hashed_bank(1.0));
        Self {
            bank: FilterBank::new(settings),
            hashed_bank,
            earlier: [[0.0; MAX_BANDS]; HASH_LAG],
            frames: 0,
            contours: ContourTracker::default(),
        }
    }

    pub fn analyse(&mut self, spectrum: &Spectrum) -> Frame {
        let bands = self.bank.apply(spectrum);
        let now = self.hashed_bank.as_ref().map_or(bands, |bank| bank.apply(spectrum));
        let before = std::mem::replace(&mut self.earlier[self.frames % HASH_LAG], now);
        self.frames += 1;
        let is_rising = |band: usize| now[band + 1] * before[band] > now[band] * before[band + 1];
        let bit = |place: usize| u32::from(is_rising(FIRST_HASHED_BAND + place)) << (u32::BITS as usize - 1 - place);
        let contour = vectorised(
            #[inline(always)]
            || contour_of(&self.contours.push(levels_of(&now))),
        );
        Frame { bands, contour, hash: (0..u32::BITS as usize).fold(0, |hash, place| hash | bit(place)) }
    }
}
