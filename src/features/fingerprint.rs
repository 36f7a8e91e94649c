//! Recognises audio that has been heard before, whatever its level or line (Haitsma and Kalker, 2002).
//!
//! Each frame gets a bit for each pair of neighbouring bands: whether the slope between them is rising.
//! Someone who says a word again gives other bits; a recording of it gives nearly the same.

use serde::{Deserialize, Serialize};

use super::bands::{Bands, FilterBank};
use super::spectrum::Framer;
use super::{Compression, FrontEndSettings, KeptSpeech, SpeechBlock};
use crate::simd::vectorised;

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

    /// Whether a third of a second at either end of `block` is in the fingerprinted audio.
    pub fn contains(&self, settings: &FrontEndSettings, block: &SpeechBlock) -> bool {
        let ends = [block.rows.first_chunk::<PROBE_FRAMES>(), block.rows.last_chunk()];
        let mut differences = ends.into_iter().flatten().map(|rows| {
            self.fewest_differences(std::array::from_fn(|n| {
                hash(settings, &rows[n * PROBE_STEP], &rows[n * PROBE_STEP + LAG])
            }))
        });
        differences.any(|count| (count as f32) < MOST_DIFFERENT_SHARE * (PROBE_HASHES * bits(settings)) as f32)
    }

    fn fewest_differences(&self, probe: [u32; PROBE_HASHES]) -> u32 {
        vectorised(
            #[inline(always)]
            || {
                let mut fewest = u32::MAX;
                for window in self.0.array_windows::<{ PROBE_STEP * PROBE_HASHES }>() {
                    let mut differences = 0;
                    for (n, hash) in probe.iter().enumerate() {
                        differences += (hash ^ window[n * PROBE_STEP]).count_ones();
                    }
                    fewest = fewest.min(differences);
                }
                fewest
            },
        )
    }
}
