//! Recognises audio that has been heard before, whatever its level or line (Haitsma and Kalker, 2002).
//!
//! Each frame gets a bit for each pair of neighbouring bands: whether the slope between them is rising.
//! Someone who says a word again gives other bits; a recording of it gives nearly the same.
//! A fingerprint also has contours, which find a recording that has been changed.

use serde::{Deserialize, Serialize};

use super::block::SpeechBlock;
use super::contour::CONTOUR_STEP;
use super::frame::{Frame, FrameAnalyser, HASH_LAG};
use super::kept::KeptSpeech;
use super::settings::FrontEndSettings;
use super::spectrum::Framer;
use crate::simd::least_distance;

/// A probe takes every second frame, since neighbours say nearly the same.
const PROBE_STEP: usize = 2;
const PROBE_HASHES: usize = 16;
/// The best chance match differs in about 40% of its bits, and a word said again in over 30%.
const MOST_DIFFERENT_SHARE: f32 = 0.28;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fingerprint {
    hashes: Vec<u32>,
    /// A bundle's file has no place for them, and the store keeps them apart.
    #[serde(skip)]
    contours: Vec<u32>,
}

impl Fingerprint {
    pub fn new(speech: &[KeptSpeech]) -> Self {
        let (mut analyser, mut frames) = (FrameAnalyser::new(&FrontEndSettings::standard()), Vec::new());
        for recording in speech {
            Framer::new().push(&recording.samples(), |spectrum| {
                let Frame { hash, contour, .. } = analyser.analyse(spectrum);
                frames.push((hash, contour));
            });
        }
        Self {
            hashes: frames.iter().skip(HASH_LAG).map(|frame| frame.0).collect(),
            contours: frames.iter().step_by(CONTOUR_STEP).map(|frame| frame.1).collect(),
        }
    }

    pub fn from_hashes(hashes: Vec<u32>) -> Self {
        Self { hashes, contours: Vec::new() }
    }

    pub fn with_contours(self, contours: Vec<u32>) -> Self {
        Self { contours, ..self }
    }

    pub fn hashes(&self) -> &[u32] {
        &self.hashes
    }

    pub fn contours(&self) -> &[u32] {
        &self.contours
    }

    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// Blocks of unbroken speech join up without a gap.
    pub fn add_block(&mut self, block: &SpeechBlock) {
        let (Some(&first), Some(&last)) = (block.speech_rows.first(), block.speech_rows.last()) else { return };
        // A recipe with few deltas keeps too few rows after the speech to reach as far.
        let lag = HASH_LAG.min(block.hashes.len() - 1 - usize::from(last));
        self.hashes.extend_from_slice(&block.hashes[lag..][first.into()..=last.into()]);
        self.contours.extend(block.contours[first.into()..=last.into()].iter().step_by(CONTOUR_STEP));
    }

    /// Adds `later` at the end, and forgets all but the last `most_frames`.
    pub fn append(&mut self, later: &Self, most_frames: usize) {
        self.hashes.extend_from_slice(&later.hashes);
        self.hashes.drain(..self.hashes.len().saturating_sub(most_frames));
        self.contours.extend_from_slice(&later.contours);
        self.contours.drain(..self.contours.len().saturating_sub(most_frames / CONTOUR_STEP));
    }

    /// Whether most of `other` is the very same audio as some of this.
    pub fn contains_most_of(&self, other: &Self) -> bool {
        let pieces = other.hashes.as_chunks().0;
        2 * pieces.iter().filter(|piece| self.has(piece)).count() > pieces.len()
    }

    /// Whether a third of a second at either end of `block` is in the fingerprinted audio.
    pub fn contains(&self, block: &SpeechBlock) -> bool {
        let hashes = block.hashes.get(HASH_LAG..).unwrap_or_default();
        !self.is_empty() && [hashes.first_chunk(), hashes.last_chunk()].into_iter().flatten().any(|end| self.has(end))
    }

    fn has(&self, piece: &[u32; PROBE_STEP * PROBE_HASHES]) -> bool {
        let probe = std::array::from_fn(|n| piece[n * PROBE_STEP]);
        let differences = least_distance::<PROBE_HASHES, PROBE_STEP>(&self.hashes, probe);
        (differences as f32) < MOST_DIFFERENT_SHARE * (PROBE_HASHES as u32 * u32::BITS) as f32
    }
}
