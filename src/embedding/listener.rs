//! Cuts speech into the stretches that a network hears, and adds up what it makes of them.

use std::collections::VecDeque;

use ndarray::Array1;

use super::{Direction, EmbeddingEngine};
use crate::features::{BLOCK_FRAMES, FRAME_SHIFT, SpeechBlock};

/// 2 s, so the first has been heard by the time that a call can be decided. Their mean is about as good as one long embedding,
/// and no speech is heard twice.
pub(super) const STRETCH_SAMPLES: usize = 4 * BLOCK_FRAMES * FRAME_SHIFT;
/// Less new speech than this at the end is not worth a run.
const LEAST_LAST_SAMPLES: usize = STRETCH_SAMPLES / 8;

pub struct Stretch {
    pub(super) samples: Vec<f32>,
    /// The last stretch reaches back into the one before, and counts for less.
    pub(super) new_share: f32,
}

impl Stretch {
    pub fn all_in<'a>(speech: impl IntoIterator<Item = &'a SpeechBlock>) -> Vec<Self> {
        let mut listener = Listener::default();
        let mut stretches: Vec<Self> = speech.into_iter().filter_map(|block| listener.push(block)).collect();
        stretches.extend(listener.finish());
        stretches
    }
}

/// What the network made of one stretch.
pub struct Heard(pub(super) Array1<f32>);

#[derive(Default)]
pub struct Listener {
    recent: VecDeque<f32>,
    new_samples: usize,
    sum: Option<Array1<f32>>,
}

impl Listener {
    /// Returns a stretch when `block` completes one.
    pub fn push(&mut self, block: &SpeechBlock) -> Option<Stretch> {
        self.recent.extend(block.audio());
        // Very broken speech brings more than a stretch to a block. The oldest is then passed over.
        self.recent.drain(..self.recent.len().saturating_sub(2 * STRETCH_SAMPLES));
        self.new_samples = (self.new_samples + block.audio().len()).min(self.recent.len());
        (self.new_samples >= STRETCH_SAMPLES).then(|| self.take(STRETCH_SAMPLES))
    }

    pub fn finish(&mut self) -> Option<Stretch> {
        let is_worth_it = self.new_samples >= LEAST_LAST_SAMPLES && self.recent.len() >= STRETCH_SAMPLES;
        is_worth_it.then(|| self.take(self.new_samples.min(STRETCH_SAMPLES)))
    }

    /// The stretch that ends with the next `new` samples.
    fn take(&mut self, new: usize) -> Stretch {
        self.new_samples -= new;
        let end = self.recent.len() - self.new_samples;
        let samples = self.recent.range(end - STRETCH_SAMPLES..end).copied().collect();
        Stretch { samples, new_share: new as f32 / STRETCH_SAMPLES as f32 }
    }

    pub fn add(&mut self, Heard(heard): Heard) {
        self.sum = Some(self.sum.take().into_iter().fold(heard, |heard, sum| heard + sum));
    }

    /// Of all that has been added.
    pub fn direction(&self, engine: &EmbeddingEngine) -> Option<Direction> {
        self.sum.as_ref().map(|sum| engine.direction(sum))
    }
}
