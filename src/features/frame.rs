//! What is kept of each frame's spectrum: a recipe's bands, and a hash for fingerprints.

use super::bands::{Bands, FilterBank};
use super::settings::{Compression, FrontEndSettings, MAX_BANDS};
use super::spectrum::Spectrum;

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
}

pub struct FrameAnalyser {
    bank: FilterBank,
    /// It is absent where the recipe's bands are the hashed ones.
    hashed_bank: Option<FilterBank>,
    earlier: [Bands; HASH_LAG],
    frames: usize,
}

impl FrameAnalyser {
    pub fn new(settings: &FrontEndSettings) -> Self {
        let (bands, low_hertz, high_hertz, compression) = HASHED_BANDS;
        let hashed = FrontEndSettings { bands, low_hertz, high_hertz, compression, ..settings.clone() };
        let hashed_bank = (hashed != *settings).then(|| FilterBank::new(&hashed));
        Self { bank: FilterBank::new(settings), hashed_bank, earlier: [[0.0; MAX_BANDS]; HASH_LAG], frames: 0 }
    }

    pub fn analyse(&mut self, spectrum: &Spectrum) -> Frame {
        let bands = self.bank.apply(spectrum);
        let now = self.hashed_bank.as_ref().map_or(bands, |bank| bank.apply(spectrum));
        let before = std::mem::replace(&mut self.earlier[self.frames % HASH_LAG], now);
        self.frames += 1;
        let is_rising = |band: usize| now[band + 1] * before[band] > now[band] * before[band + 1];
        let bit = |place: usize| u32::from(is_rising(FIRST_HASHED_BAND + place)) << (u32::BITS as usize - 1 - place);
        Frame { bands, hash: (0..u32::BITS as usize).fold(0, |hash, place| hash | bit(place)) }
    }
}
