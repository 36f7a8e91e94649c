//! Cuts speech into the segments that a network hears.

use std::collections::VecDeque;

use crate::features::{BLOCK_FRAMES, FRAME_SHIFT, SpeechBlock};

/// Segments last 2 s, so that the first has been heard by the time that a call can be decided. Their mean is about as
/// good as one long embedding, and no speech is heard twice.
pub const SEGMENT_SAMPLES: usize = 4 * BLOCK_FRAMES * FRAME_SHIFT;
/// Less new speech than this at the end is not worth a run.
const LEAST_LAST_SAMPLES: usize = SEGMENT_SAMPLES / 8;
/// After the decision, the network hears one segment in this much speech, and one each second while it is asked to.
const SAMPLING_SAMPLES: usize = 20 * SEGMENT_SAMPLES;
const ASKED_SAMPLES: usize = SEGMENT_SAMPLES / 2;

pub struct Segment {
    pub(super) samples: Vec<f32>,
    /// The last segment reaches back into the one before, and counts for less.
    pub(super) new_share: f32,
}

impl Segment {
    pub fn all_in<'a>(speech: impl IntoIterator<Item = &'a SpeechBlock>) -> Vec<Self> {
        let mut segmenter = Segmenter::default();
        let mut segments: Vec<Self> = speech.into_iter().filter_map(|block| segmenter.push(block)).collect();
        segments.extend(segmenter.finish());
        segments
    }
}

#[derive(Default)]
pub struct Segmenter {
    recent: VecDeque<f32>,
    new_samples: usize,
}

impl Segmenter {
    /// Returns a segment when `block` completes one.
    pub fn push(&mut self, block: &SpeechBlock) -> Option<Segment> {
        self.recent.extend(block.audio());
        // Very broken speech brings more than a segment to a block. The oldest is then passed over.
        self.recent.drain(..self.recent.len().saturating_sub(2 * SEGMENT_SAMPLES));
        self.new_samples = (self.new_samples + block.audio().len()).min(self.recent.len());
        (self.new_samples >= SEGMENT_SAMPLES).then(|| self.take(SEGMENT_SAMPLES))
    }

    /// As [`Self::push`], but it passes most speech over unless it `is_asked`, and gives the very latest.
    pub fn sample(&mut self, block: &SpeechBlock, is_asked: bool) -> Option<Segment> {
        self.recent.extend(block.audio());
        self.recent.drain(..self.recent.len().saturating_sub(SEGMENT_SAMPLES));
        self.new_samples += block.audio().len();
        let is_due = self.new_samples >= if is_asked { ASKED_SAMPLES } else { SAMPLING_SAMPLES };
        (is_due && self.recent.len() == SEGMENT_SAMPLES).then(|| {
            self.new_samples = self.new_samples.min(SEGMENT_SAMPLES);
            self.take(self.new_samples)
        })
    }

    pub fn finish(&mut self) -> Option<Segment> {
        let is_worth_it = self.new_samples >= LEAST_LAST_SAMPLES && self.recent.len() >= SEGMENT_SAMPLES;
        is_worth_it.then(|| self.take(self.new_samples.min(SEGMENT_SAMPLES)))
    }

    /// The segment that ends with the next `new` samples.
    fn take(&mut self, new: usize) -> Segment {
        self.new_samples -= new;
        let end = self.recent.len() - self.new_samples;
        let samples = self.recent.range(end - SEGMENT_SAMPLES..end).copied().collect();
        Segment { samples, new_share: new as f32 / SEGMENT_SAMPLES as f32 }
    }
}
