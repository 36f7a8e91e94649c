//! Keeps the samples that a network hears. Quiet sounds between the speech frames tell of the voice too, and
//! cutting them out doubles its misses on noisy lines.

use std::collections::VecDeque;

use super::{FRAME_LENGTH, FRAME_SHIFT};

/// A longer pause loses its middle, so that little of any music or tone gets through.
const LONGEST_PAUSE: usize = 30 * FRAME_SHIFT;

#[derive(Default)]
pub struct PauseTrimmer {
    /// From the start of the next frame.
    ahead: VecDeque<f32>,
    pause: Vec<f32>,
    has_spoken: bool,
}

impl PauseTrimmer {
    pub fn record(&mut self, samples: &[f32]) {
        self.ahead.extend(samples);
    }

    /// Passes one frame. Speech goes to `out`, after the pause that came before it.
    pub fn advance(&mut self, is_speech: bool, out: &mut Vec<f32>) {
        if self.pause.len() == LONGEST_PAUSE {
            self.pause.drain(LONGEST_PAUSE / 2..LONGEST_PAUSE / 2 + FRAME_SHIFT);
        }
        self.has_spoken |= is_speech;
        if self.has_spoken {
            self.pause.extend(self.ahead.range((FRAME_LENGTH - FRAME_SHIFT) / 2..).take(FRAME_SHIFT));
        }
        if is_speech {
            out.append(&mut self.pause);
        }
        self.ahead.drain(..FRAME_SHIFT);
    }
}
