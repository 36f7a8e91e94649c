//! Makes free speech stand in for callers who all say the same few words, such as digits.

use ndarray::{Array2, Axis};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::features::{Cepstra, FrontEnd, FrontEndSettings, SpeechBlock, masked_blocks, stacked};
use crate::training::corpus::{Corpus, SECOND, floats};

const DONATED: usize = 10 * SECOND;
const DONORS: usize = 20;
const SOUNDS_PER_DONOR: std::ops::Range<usize> = 4..40;

/// A few sounds, as feature vectors of unit length.
pub struct Vocabulary(Array2<f32>);

fn directions(settings: &FrontEndSettings, blocks: &[SpeechBlock]) -> Array2<f32> {
    let features = Cepstra::new(settings, 0).normalised(blocks);
    &features / (features.pow2().sum_axis(Axis(1)) + f32::EPSILON).sqrt().insert_axis(Axis(1))
}

impl Vocabulary {
    /// It keeps one frame of speech in this many.
    pub const AUDIO_READ: usize = 3;

    pub fn random(corpus: &Corpus, settings: &FrontEndSettings, rng: &mut impl Rng) -> Self {
        let (mut sounds, each) = (Vec::new(), rng.random_range(SOUNDS_PER_DONOR));
        for donor in corpus.speakers.sample(rng, DONORS) {
            let frames = directions(settings, &FrontEnd::speech_in(settings, &floats(donor.excerpts(DONATED, 1)[0])));
            let chosen = rand::seq::index::sample(rng, frames.nrows(), each.min(frames.nrows()));
            sounds.push(frames.select(Axis(0), &chosen.into_vec()));
        }
        Self(stacked(&sounds, settings.views[0].dimension()))
    }

    /// Leaves in `mask` only those frames of speech that are most like these sounds.
    pub fn narrow(&self, settings: &FrontEndSettings, samples: &[f32], mask: &mut [bool]) {
        let likeness = directions(settings, &masked_blocks(settings, samples, mask)).dot(&self.0.t());
        let likeness = likeness.fold_axis(Axis(1), f32::MIN, |a, &b| a.max(b));
        let mut ranked = likeness.to_vec();
        ranked.sort_by(|a, b| b.total_cmp(a));
        let least = ranked.get(ranked.len() / Self::AUDIO_READ).copied().unwrap_or(f32::MAX);
        for (is_kept, likeness) in mask.iter_mut().filter(|is_speech| **is_speech).zip(likeness) {
            *is_kept = likeness >= least;
        }
    }
}
