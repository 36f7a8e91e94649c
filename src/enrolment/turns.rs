//! When each block of speech was said, and so when each voice talks.

use std::ops::Range;
use std::time::Duration;

use crate::features::{BLOCK_FRAMES, duration_of};

/// A moment in a pause belongs to speech that is this near.
const MOST_PAUSE: Duration = Duration::from_secs(1);
const MOST_TURNS_NAMED: usize = 3;

/// A point in an enrolment's recordings, which are counted from 0.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub recording: usize,
    pub time: Duration,
}

struct Span {
    recording: usize,
    times: Range<Duration>,
}

/// Has a span for each block, through all the recordings.
pub struct Timeline(Vec<Span>);

impl Timeline {
    pub fn new(masks: &[Vec<bool>]) -> Self {
        let spans = |(recording, mask): (usize, &Vec<bool>)| {
            let frames: Vec<usize> = (0..mask.len()).filter(|&frame| mask[frame]).collect();
            let span = |block: &[usize]| Span {
                recording,
                times: duration_of(block[0])..duration_of(block[block.len() - 1] + 1),
            };
            frames.chunks(BLOCK_FRAMES).map(span).collect::<Vec<_>>()
        };
        Self(masks.iter().enumerate().flat_map(spans).collect())
    }

    pub fn blocks(&self) -> usize {
        self.0.len()
    }

    fn recording_of(&self, block: usize) -> usize {
        self.0[block].recording
    }

    /// Whether block `second` comes straight after `first`, in one recording.
    pub fn follows(&self, first: usize, second: usize) -> bool {
        first + 1 == second && self.recording_of(first) == self.recording_of(second)
    }

    /// The blocks of each of two voices in the recording where the lesser of them has most.
    pub fn meeting<'a>(&self, voices: [&'a [usize]; 2]) -> [&'a [usize]; 2] {
        let part = |voice: &'a [usize], recording: usize| {
            let [start, end] = [recording, recording + 1]
                .map(|limit| voice.partition_point(|&block| self.recording_of(block) < limit));
            &voice[start..end]
        };
        let parts = voices[1].iter().map(|&block| voices.map(|voice| part(voice, self.recording_of(block))));
        parts.max_by_key(|[first, second]| first.len().min(second.len())).unwrap_or_default()
    }

    pub fn block_at(&self, Moment { recording, time }: Moment) -> Option<usize> {
        let distance = |&block: &usize| {
            let times = &self.0[block].times;
            times.start.saturating_sub(time).max(time.saturating_sub(times.end))
        };
        let blocks = (0..self.blocks()).filter(|&block| self.recording_of(block) == recording);
        blocks.min_by_key(distance).filter(|nearest| distance(nearest) <= MOST_PAUSE)
    }

    /// The longest turns of the voice that has these `blocks`, in words.
    pub fn describe(&self, blocks: &[usize]) -> String {
        let mut turns: Vec<&[usize]> = blocks.chunk_by(|&a, &b| self.follows(a, b)).collect();
        turns.sort_by_key(|turn| std::cmp::Reverse(turn.len()));
        turns.truncate(MOST_TURNS_NAMED);
        turns.sort();
        let has_several = self.0.last().is_some_and(|last| last.recording > 0);
        let words = |turn: &&[usize]| {
            let [first, last] = [turn[0], turn[turn.len() - 1]].map(|block| &self.0[block]);
            let place = if has_several { format!(" of recording {}", first.recording + 1) } else { String::new() };
            format!("{:.1}-{:.1} s{place}", first.times.start.as_secs_f32(), last.times.end.as_secs_f32())
        };
        turns.iter().map(words).collect::<Vec<_>>().join(", ")
    }
}

/// How often the turn passes between two voices.
pub fn changes(voices: [&[usize]; 2]) -> usize {
    let mut blocks = voices.concat();
    blocks.sort_unstable();
    let is_first = |block| voices[0].binary_search(block).is_ok();
    blocks.array_windows().filter(|[a, b]| is_first(a) != is_first(b)).count()
}
