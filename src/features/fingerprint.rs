//! Recognises audio that has been heard before, whatever its level or line (Haitsma and Kalker, 2002).
//!
//! Each frame gets a bit for each pair of neighbouring bands: whether the slope between them is rising.
//! Someone who says a word again gives other bits; a recording of it gives nearly the same.

use serde::{Deserialize, Serialize};

use super::bands::{Bands, FilterBank};
use super::spectrum::Framer;
use super::{Compression, FrontEndSettings, KeptSpeech, SpeechBlock};
use crate::simd::least_distance;

/// Frames over which a slope's change is taken.
const LAG: usize = 3;
/// A probe takes every second frame, since neighbours say nearly the same.
const PROBE_STEP: usize = 2;
const PROBE_HASHES: usize = 16;
const PROBE_FRAMES: usize = PROBE_STEP * PROBE_HASHES + LAG;
/// The best chance match differs in about 40% of its bits, and a word said again in over 30%.
const MOST_DIFFERENT_SHARE: f32 = 0.28;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fingerprint(Vec<u32>);

fn bits(settings: &FrontEndSettings) -> usize {
    (settings.bands - 1).min(u32::BITS as usize)
}

fn hash(settings: &FrontEndSettings, before: &Bands, after: &Bands) -> u32 {
    // The outermost bands are the first that a line cuts.
    let first = (settings.bands - 1 - bits(settings)) / 2;
    (first..first + bits(settings)).fold(0, |hash, band| {
        let is_rising = match settings.compression {
            Compression::Log => after[band + 1] + before[band] > after[band] + before[band + 1],
            Compression::Root => after[band + 1] * before[band] > after[band] * before[band + 1],
        };
        hash << 1 | u32::from(is_rising)
    })
}

impl Fingerprint {
    pub fn new(settings: &FrontEndSettings, speech: &[KeptSpeech]) -> Self {
        let (bank, mut frames) = (FilterBank::new(settings), Vec::new());
        for recording in speech {
            Framer::new().push(&recording.samples(), |spectrum| frames.push(bank.apply(spectrum)));
        }
        Self(frames.windows(LAG + 1).map(|frames| hash(settings, &frames[0], &frames[LAG])).collect())
    }

    pub fn from_hashes(hashes: Vec<u32>) -> Self {
        Self(hashes)
    }

    pub fn hashes(&self) -> &[u32] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Blocks of unbroken speech join up without a gap.
    pub fn add_block(&mut self, settings: &FrontEndSettings, block: &SpeechBlock) {
        let (Some(&first), Some(&last)) = (block.speech_rows.first(), block.speech_rows.last()) else { return };
        let spans = block.rows.windows(LAG + 1).take(usize::from(last) + 1).skip(first.into());
        self.0.extend(spans.map(|frames| hash(settings, &frames[0], &frames[LAG])));
    }

    /// Adds `later` at the end, and forgets all but the last `most_frames`.
    pub fn append(&mut self, later: &Self, most_frames: usize) {
        self.0.extend_from_slice(&later.0);
        self.0.drain(..self.0.len().saturating_sub(most_frames));
    }

    /// Whether most of `other` is the very same audio as some of this.
    pub fn contains_most_of(&self, other: &Self) -> bool {
        let pieces = other.0.as_chunks::<{ PROBE_STEP * PROBE_HASHES }>().0;
        let probes = pieces.iter().map(|piece| std::array::from_fn(|n| piece[n * PROBE_STEP]));
        let width = other.0.iter().fold(0, |all, hash| all | hash).count_ones() as usize;
        2 * probes.filter(|&probe| self.has(probe, width)).count() > pieces.len()
    }

    /// Whether a third of a second at either end of `block` is in the fingerprinted audio.
    pub fn contains(&self, settings: &FrontEndSettings, block: &SpeechBlock) -> bool {
        let ends = [block.rows.first_chunk::<PROBE_FRAMES>(), block.rows.last_chunk()];
        let probe = |rows: &[Bands; PROBE_FRAMES]| {
            std::array::from_fn(|n| hash(settings, &rows[n * PROBE_STEP], &rows[n * PROBE_STEP + LAG]))
        };
        !self.is_empty() && ends.into_iter().flatten().any(|rows| self.has(probe(rows), bits(settings)))
    }

    /// Each hash is `width` bits wide.
    fn has(&self, probe: [u32; PROBE_HASHES], width: usize) -> bool {
        (self.fewest_differences(probe) as f32) < MOST_DIFFERENT_SHARE * (PROBE_HASHES * width) as f32
    }

    fn fewest_differences(&self, probe: [u32; PROBE_HASHES]) -> u32 {
        least_distance::<PROBE_HASHES, PROBE_STEP>(&self.0, probe)
    }
}
