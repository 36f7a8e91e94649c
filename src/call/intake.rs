//! From a call's bytes to its blocks of speech. Audio is analysed only as blocks are asked for, so a long
//! message costs nothing past the decision.

use std::collections::VecDeque;
use std::time::Duration;

use crate::audio::{AudioError, AudioFormat, SAMPLE_RATE, StreamDecoder};
use crate::decision::Policy;
use crate::features::{FrontEnd, FrontEndSettings, SpeechBlock, next_step_after};

#[derive(PartialEq)]
enum Flow {
    Open,
    Ended,
    Flushed,
}

pub struct Intake {
    decoder: StreamDecoder,
    front_end: FrontEnd,
    samples: Vec<f32>,
    analysed: usize,
    blocks: VecDeque<SpeechBlock>,
    samples_heard: u64,
    flow: Flow,
    pub is_paused: bool,
    pub tap: Option<Vec<f32>>,
}

impl Intake {
    pub fn new(decoder: StreamDecoder, settings: &FrontEndSettings) -> Self {
        Self {
            decoder,
            front_end: FrontEnd::new(&settings.keeping_audio()),
            samples: Vec::new(),
            analysed: 0,
            blocks: VecDeque::new(),
            samples_heard: 0,
            flow: Flow::Open,
            is_paused: false,
            tap: None,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), AudioError> {
        if self.is_paused {
            return self.decoder.skip(bytes);
        }
        self.decoder.push(bytes, &mut self.samples)
    }

    pub fn end(&mut self) {
        self.decoder.finish(&mut self.samples);
        self.end_speech();
    }

    /// Lets the last blocks out, though the stream of bytes may go on.
    pub fn end_speech(&mut self) {
        self.flow = Flow::Ended;
    }

    /// A new intake for the rest of the stream, which knows nothing of the speech so far.
    pub fn hand_over(&mut self, format: AudioFormat, settings: &FrontEndSettings) -> Self {
        self.discard();
        let decoder = std::mem::replace(&mut self.decoder, StreamDecoder::new(format));
        Self { is_paused: self.is_paused, tap: self.tap.take(), ..Self::new(decoder, settings) }
    }

    /// Until then, blocks carry their samples, by which the line is judged.
    pub fn stop_keeping_audio(&mut self) {
        self.front_end.stop_keeping_audio();
    }

    pub fn has_ended(&self) -> bool {
        self.flow != Flow::Open
    }

    /// All that has come, pauses left out.
    pub fn audio(&self) -> Duration {
        Duration::from_secs(self.samples_heard + self.samples.len() as u64) / SAMPLE_RATE
    }

    pub fn next_block(&mut self) -> Option<SpeechBlock> {
        while self.blocks.is_empty() && self.analyse_some() {}
        self.blocks.pop_front()
    }

    /// For speech that must wait for a claim.
    pub fn keep_latest(&mut self) {
        while self.analyse_some() {
            self.blocks.drain(..self.blocks.len().saturating_sub(Policy::MOST_BLOCKS));
        }
    }

    pub fn discard(&mut self) {
        self.blocks.clear();
        self.forget_samples(self.samples.len());
    }

    fn forget_samples(&mut self, count: usize) {
        let forgotten = self.samples.drain(..count);
        if let Some(tap) = &mut self.tap {
            tap.extend(forgotten);
        }
        (self.samples_heard, self.analysed) = (self.samples_heard + count as u64, 0);
    }

    /// Returns whether there was anything to do.
    fn analyse_some(&mut self) -> bool {
        // Small messages wait for the rest of a step. No block could come sooner, and the cache is filled less often.
        let (heard, mut blocks) = (self.samples_heard as usize, Vec::new());
        if self.flow == Flow::Open && heard + self.samples.len() < next_step_after(heard + self.analysed) {
            self.forget_samples(self.analysed);
            return false;
        }
        if let Some(second) = self.samples[self.analysed..].chunks(SAMPLE_RATE as usize).next() {
            self.front_end.push(second, &mut blocks);
            self.analysed += second.len();
        } else if self.flow == Flow::Ended {
            self.front_end.finish(&mut blocks);
            self.flow = Flow::Flushed;
        } else {
            self.forget_samples(self.analysed);
            return false;
        }
        self.blocks.extend(blocks);
        true
    }
}
