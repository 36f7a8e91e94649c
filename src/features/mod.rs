//! The front end: from samples to blocks of speech, and from blocks to normalised feature vectors.

mod bands;
mod block;
mod cepstra;
mod contour;
mod cues;
mod detector;
mod fingerprint;
mod foreground;
mod frame;
mod kept;
mod layers;
mod levels;
mod log_mel;
mod naturalness;
mod pauses;
mod quality;
mod repetition;
mod settings;
mod spectrogram;
mod spectrum;
mod steady;

use std::collections::VecDeque;
use std::time::Duration;

use block::BlockBuilder;
pub use block::{BLOCK_FRAMES, SpeechBlock};
pub use cepstra::{Cepstra, Normaliser, stacked};
pub use contour::{Alignment, align};
use detector::SpeechDetector;
pub use detector::{foreground_mask, speech_cues, speech_mask};
pub use fingerprint::Fingerprint;
use frame::{Frame, FrameAnalyser};
pub use kept::KeptSpeech;
pub use layers::Layer;
pub use levels::{begins_louder_voice, is_faint};
pub use log_mel::{LOG_MEL_BANDS, LogMel};
pub use naturalness::{naturalness_features, tampering};
pub use quality::{Fault, Tolerance, fault};
pub use repetition::repetition;
pub use settings::{Compression, FrontEndSettings, MAX_DIMENSION, View};
pub use spectrogram::Spectrogram;
use spectrum::Framer;
pub use spectrum::Window;

/// 32 ms, in samples.
pub const FRAME_LENGTH: usize = 256;
/// 10 ms, in samples.
pub const FRAME_SHIFT: usize = 80;
const FRAME_PERIOD: Duration = Duration::from_millis(10);

pub fn duration_of(frames: usize) -> Duration {
    FRAME_PERIOD * frames as u32
}

pub fn frames_in(duration: Duration) -> usize {
    (duration.as_micros() / FRAME_PERIOD.as_micros()) as usize
}

/// How much audio a stream must have carried before speech that ends at `reach` is in a block.
pub fn audio_needed_to_score(reach: Duration) -> Duration {
    let frames = frames_in(reach + FRAME_PERIOD / 2) + settings::DELTA_REACH * settings::MAX_DELTA_ORDER;
    Duration::from_secs(samples_in(detector::frames_needed_to_judge(frames)) as u64) / crate::audio::SAMPLE_RATE
}

/// The count of samples, past `samples`, at which a stream can next give a block.
pub fn next_step_after(samples: usize) -> usize {
    let frames = (samples + FRAME_SHIFT).saturating_sub(FRAME_LENGTH) / FRAME_SHIFT;
    samples_in(detector::next_judgement_after(frames))
}

fn samples_in(frames: usize) -> usize {
    (frames - 1) * FRAME_SHIFT + FRAME_LENGTH
}

/// Finds the speech in a stream. Its output depends on the samples alone, not on how they were cut.
pub struct FrontEnd {
    framer: Framer,
    analyser: FrameAnalyser,
    detector: SpeechDetector,
    /// Frames that wait for the detector, which looks half a second ahead.
    undecided: VecDeque<Frame>,
    builder: BlockBuilder,
}

impl FrontEnd {
    pub fn new(settings: &FrontEndSettings) -> Self {
        Self {
            framer: Framer::new(),
            analyser: FrameAnalyser::new(settings),
            detector: SpeechDetector::new(),
            undecided: VecDeque::new(),
            builder: BlockBuilder::new(settings),
        }
    }

    /// All the speech in a whole recording.
    pub fn speech_in(settings: &FrontEndSettings, samples: &[f32]) -> Vec<SpeechBlock> {
        let (mut front_end, mut blocks) = (Self::new(settings), Vec::new());
        front_end.push(samples, &mut blocks);
        front_end.finish(&mut blocks);
        blocks
    }

    pub fn push(&mut self, samples: &[f32], blocks: &mut Vec<SpeechBlock>) {
        let Self { framer, analyser, detector, undecided, builder } = self;
        builder.hear(samples);
        framer.push(samples, |spectrum| {
            undecided.push_back(analyser.analyse(spectrum));
            detector.push(spectrum, |verdict| {
                builder.push(undecided.pop_front().expect("one verdict a frame"), verdict, blocks);
            });
        });
    }

    pub fn stop_keeping_audio(&mut self) {
        self.builder.stop_keeping_audio();
    }

    /// Ends the stream. The last block may be short.
    pub fn finish(&mut self, blocks: &mut Vec<SpeechBlock>) {
        let Self { detector, undecided, builder, .. } = self;
        detector.finish(|verdict| {
            builder.push(undecided.pop_front().expect("one verdict a frame"), verdict, blocks);
        });
        builder.finish(blocks);
    }
}

/// The blocks of a recording whose speech frames are already known.
pub fn masked_blocks(settings: &FrontEndSettings, samples: &[f32], mask: &[bool]) -> Vec<SpeechBlock> {
    let (mut analyser, mut builder) = (FrameAnalyser::new(settings), BlockBuilder::new(settings));
    let (mut mask, mut blocks) = (mask.iter(), Vec::new());
    builder.hear(samples);
    Framer::new().push(samples, |spectrum| {
        let verdict = (mask.next() == Some(&true)).then(|| cues::level_db(spectrum));
        builder.push(analyser.analyse(spectrum), verdict, &mut blocks);
    });
    builder.finish(&mut blocks);
    blocks
}
