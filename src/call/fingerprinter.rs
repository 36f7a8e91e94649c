//! Fingerprints a call's speech, so that a recording of it is noticed later.

use crate::features::{BLOCK_FRAMES, Fingerprint, SpeechBlock};

/// Four minutes of speech. More would let one call push all earlier ones out of what is kept.
const MOST_BLOCKS: usize = 480;
/// A piece is this long, so that the speech which is not yet in one is too little to earn an accept.
const PIECE_FRAMES: usize = 2 * BLOCK_FRAMES;

#[derive(Default)]
pub struct Fingerprinter {
    blocks: usize,
    fingerprint: Fingerprint,
}

impl Fingerprinter {
    pub fn has_room(&self) -> bool {
        self.blocks < MOST_BLOCKS
    }

    pub fn add(&mut self, block: &SpeechBlock) {
        if self.has_room() {
            self.blocks += 1;
            self.fingerprint.add_block(block);
        }
    }

    pub fn has_piece(&self) -> bool {
        self.fingerprint.hashes().len() >= if self.has_room() { PIECE_FRAMES } else { 1 }
    }

    /// What has been added since the last time.
    pub fn take(&mut self) -> Option<Fingerprint> {
        Some(std::mem::take(&mut self.fingerprint)).filter(|fingerprint| !fingerprint.is_empty())
    }
}
