//! Groups speech frames into blocks, the unit in which speech is scored.

use std::collections::VecDeque;
use std::f32::consts::LN_10;
use std::mem;

use super::bands::Bands;
use super::detector::Verdict;
use super::frame::Frame;
use super::pauses::PauseTrimmer;
use super::settings::FrontEndSettings;
use crate::simd::exp;

/// Half a second of speech.
pub const BLOCK_FRAMES: usize = 50;

/// Speech frames, with the neighbours that their deltas need. Not yet normalised, so it can be scored again.
#[derive(Clone, Default)]
pub struct SpeechBlock {
    pub(super) rows: Vec<Bands>,
    /// One for each row.
    pub(super) hashes: Vec<u32>,
    pub(super) contours: Vec<u32>,
    pub(super) speech_rows: Vec<u16>,
    audio: Vec<f32>,
    end: usize,
    /// The sum of the speech frames' mean squares.
    power: f32,
}

impl SpeechBlock {
    pub fn frames(&self) -> usize {
        self.speech_rows.len()
    }

    /// The mean power of the speech frames in dBFS, which the loud ones decide. Sound below 200 Hz does not count.
    pub fn level_db(&self) -> f32 {
        10.0 * (self.power / self.frames() as f32).log10()
    }

    /// The speech with its short pauses, where the settings keep it.
    pub fn audio(&self) -> &[f32] {
        &self.audio
    }

    pub fn without_audio(&self) -> Self {
        let (rows, hashes, speech_rows) = (self.rows.clone(), self.hashes.clone(), self.speech_rows.clone());
        Self { rows, hashes, contours: self.contours.clone(), speech_rows, audio: Vec::new(), ..*self }
    }

    /// How many frames of audio the stream had carried by this block's last speech frame.
    pub fn end(&self) -> usize {
        self.end
    }
}

pub struct BlockBuilder {
    context: usize,
    /// The frame under consideration, and `context` frames on each side.
    window: VecDeque<(Frame, Verdict)>,
    frames: usize,
    block: SpeechBlock,
    pauses: Option<PauseTrimmer>,
}

impl BlockBuilder {
    pub fn new(settings: &FrontEndSettings) -> Self {
        let pauses = settings.keeps_audio.then(PauseTrimmer::default);
        Self { context: settings.context(), window: VecDeque::new(), frames: 0, block: SpeechBlock::default(), pauses }
    }

    pub fn stop_keeping_audio(&mut self) {
        self.pauses = None;
    }

    /// Takes the samples before their frames come.
    pub fn hear(&mut self, samples: &[f32]) {
        self.pauses.iter_mut().for_each(|pauses| pauses.record(samples));
    }

    pub fn push(&mut self, frame: Frame, verdict: Verdict, blocks: &mut Vec<SpeechBlock>) {
        if self.frames == 0 && self.window.is_empty() {
            self.window.resize(self.context, (frame, None));
        }
        self.window.push_back((frame, verdict));
        if self.window.len() <= 2 * self.context {
            return;
        }
        self.frames += 1;
        if let Some(pauses) = &mut self.pauses {
            pauses.advance(self.window[self.context].1.is_some(), &mut self.block.audio);
        }
        if let Some(level_db) = self.window[self.context].1 {
            let block = &mut self.block;
            let missing = if block.rows.is_empty() { usize::MAX } else { self.frames - block.end };
            let new = self.window.range(self.window.len().saturating_sub(missing)..);
            block.rows.extend(new.clone().map(|(frame, _)| frame.bands));
            block.contours.extend(new.clone().map(|(frame, _)| frame.contour));
            block.hashes.extend(new.map(|(frame, _)| frame.hash));
            block.speech_rows.push((block.rows.len() - 1 - self.context) as u16);
            block.end = self.frames;
            block.power += exp(level_db * (LN_10 / 10.0));
            if block.frames() == BLOCK_FRAMES {
                block.rows.shrink_to_fit();
                block.audio.shrink_to_fit();
                blocks.push(mem::take(block));
            }
        }
        self.window.pop_front();
    }

    pub fn finish(&mut self, blocks: &mut Vec<SpeechBlock>) {
        if let Some(&(last, _)) = self.window.back() {
            (0..self.context).for_each(|_| self.push(last, None, blocks));
        }
        if self.block.frames() > 0 {
            blocks.push(mem::take(&mut self.block));
        }
    }
}
