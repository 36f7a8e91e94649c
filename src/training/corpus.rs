//! Reads a bounded sample of a corpus.
//!
//! Each folder is a speaker. A file in it is a recording, and so is a folder of files.

use std::path::{Path, PathBuf};

use rand::seq::SliceRandom;

use super::{Run, TrainingError};
use crate::audio::{FileError, SAMPLE_RATE, audio_files, read_samples};
use crate::decision::COHORT_SIZE;
use crate::features::speech_mask;

pub const SECOND: usize = SAMPLE_RATE as usize;
pub const USUAL_ENROLMENT: usize = 36 * SECOND;
/// Shorter recordings are joined to the next.
pub const SHORTEST_RECORDING: usize = 20 * SECOND;
const LONGEST_RECORDING: usize = 120 * SECOND;
const MOST_RECORDINGS: usize = 4;
/// A speaker with less speech than this in the first recording is passed over.
const LEAST_SPEECH_FRAMES: usize = 500;
/// Bounds memory: a larger corpus is sampled by speaker.
const MOST_SAMPLES: usize = 14 * 3600 * SECOND;
const SPEAKERS_PER_BATCH: usize = 64;

/// A cohort, and the two speakers of a trial.
const FEWEST_SPEAKERS: usize = COHORT_SIZE + 2;
const FEWEST_REPEAT_SPEAKERS: usize = 8;

pub struct Speaker {
    pub index: usize,
    pub fold: usize,
    pub recordings: Vec<Vec<i16>>,
}

impl Speaker {
    pub fn usual_enrolment(&self) -> &[i16] {
        let first = &self.recordings[0];
        &first[..first.len().min(USUAL_ENROLMENT)]
    }

    /// Whether it can make a genuine trial, which pairs two recordings.
    pub fn repeats(&self) -> bool {
        self.recordings.len() > 1
    }
}

pub struct Corpus {
    pub speakers: Vec<Speaker>,
}

pub fn floats(samples: &[i16]) -> Vec<f32> {
    samples.iter().map(|&sample| f32::from(sample) / 32768.0).collect()
}

impl Corpus {
    pub fn load(folder: &Path, run: &Run) -> Result<Self, TrainingError> {
        let files = audio_files(folder).map_err(TrainingError::Folder)?;
        let depth = folder.components().count();
        let mut folders: Vec<&[PathBuf]> = runs_sharing(&files, depth + 1).collect();
        folders.retain(|files| files[0].components().count() > depth + 1);
        folders.shuffle(&mut run.rng("sampling", 0));

        let mut corpus = Self { speakers: Vec::new() };
        run.progress.begin("reading the corpus", folders.len());
        for batch in folders.chunks(SPEAKERS_PER_BATCH) {
            if corpus.samples() >= MOST_SAMPLES {
                break;
            }
            let read: Vec<_> = run.in_parallel(batch, |_, files| read_speaker(files, depth + 2));
            for recordings in read {
                corpus.speakers.extend(recordings?.map(|recordings| Speaker { index: 0, fold: 0, recordings }));
            }
        }
        // Speakers who can make genuine trials go first, so that the folds share them evenly.
        corpus.speakers.sort_by_key(|speaker| !speaker.repeats());
        for (index, speaker) in corpus.speakers.iter_mut().enumerate() {
            (speaker.index, speaker.fold) = (index, index % 2);
        }

        let (speakers, repeating) = (corpus.speakers.len(), corpus.speakers.iter().filter(|s| s.repeats()).count());
        if speakers < FEWEST_SPEAKERS || repeating < FEWEST_REPEAT_SPEAKERS {
            return Err(TrainingError::TooSmall(format!(
                "training needs a folder each for {FEWEST_SPEAKERS} speakers, {FEWEST_REPEAT_SPEAKERS} of them with \
                 two recordings of {} s; {} has {speakers} and {repeating}",
                SHORTEST_RECORDING / SECOND,
                folder.display()
            )));
        }
        Ok(corpus)
    }

    fn samples(&self) -> usize {
        self.speakers.iter().flat_map(|speaker| &speaker.recordings).map(Vec::len).sum()
    }

    pub fn hours(&self) -> f32 {
        self.samples() as f32 / (3600 * SECOND) as f32
    }
}

/// Runs of paths whose first `depth` components are the same.
fn runs_sharing(files: &[PathBuf], depth: usize) -> impl Iterator<Item = &[PathBuf]> {
    files.chunk_by(move |a, b| a.components().take(depth).eq(b.components().take(depth)))
}

fn read_speaker(files: &[PathBuf], recording_depth: usize) -> Result<Option<Vec<Vec<i16>>>, FileError> {
    let (mut recordings, mut samples) = (Vec::<Vec<i16>>::new(), Vec::new());
    for parts in runs_sharing(files, recording_depth) {
        for part in parts {
            if recordings.len() < MOST_RECORDINGS && samples.len() < LONGEST_RECORDING {
                let read = read_samples(part, LONGEST_RECORDING - samples.len())?;
                samples.extend(read.iter().map(|sample| (sample * 32768.0) as i16));
            }
        }
        if samples.len() >= SHORTEST_RECORDING {
            recordings.push(std::mem::take(&mut samples));
        }
    }
    if recordings.is_empty() {
        recordings.push(samples);
    }
    let opening = &recordings[0][..recordings[0].len().min(USUAL_ENROLMENT)];
    let speech = speech_mask(&floats(opening)).into_iter().filter(|&is_speech| is_speech).count();
    Ok((speech >= LEAST_SPEECH_FRAMES).then_some(recordings))
}
