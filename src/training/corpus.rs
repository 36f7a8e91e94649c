//! Reads a bounded sample of a corpus.
//!
//! Each folder is a speaker. A file in it is a recording, and so is a folder of files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rand::seq::SliceRandom;

use super::error::TrainingError;
use super::run::{Progress, in_parallel, task_rng};
use crate::audio::{FileError, SAMPLE_RATE, audio_files, read_samples};
use crate::decision::COHORT_SIZE;
use crate::features::{KeptSpeech, speech_mask};

pub const SECOND: usize = SAMPLE_RATE as usize;
pub const USUAL_ENROLMENT: usize = 36 * SECOND;
/// Shorter recordings are joined to the next.
const SHORTEST_RECORDING: usize = 20 * SECOND;
const LONGEST_RECORDING: usize = 120 * SECOND;
const LONGEST_KEPT_SPEECH: usize = 60 * SECOND;
const MOST_RECORDINGS: usize = 4;
/// A speaker with less speech than this in the first recording is passed over.
const LEAST_SPEECH_FRAMES: usize = 500;
/// Bounds memory: a larger corpus is sampled by speaker.
const MOST_SAMPLES: usize = 14 * 3600 * SECOND;
/// The same for the copies through all real conditions together.
const MOST_COPIED_SAMPLES: usize = 24 * 3600 * SECOND;
const SPEAKERS_PER_BATCH: usize = 64;

/// A trial needs a cohort and two more speakers.
const FEWEST_SPEAKERS: usize = COHORT_SIZE + 2;
const FEWEST_REPEAT_SPEAKERS: usize = 8;

pub struct Speaker {
    pub name: String,
    pub index: usize,
    pub fold: usize,
    pub recordings: Vec<Vec<i16>>,
    /// The first recordings again through real conditions, by each one's place in [`Corpus::conditions`].
    pub copies: BTreeMap<usize, Vec<Vec<i16>>>,
    /// Whether there is enough speech to play a customer.
    pub can_enrol: bool,
}

impl Speaker {
    fn new(name: String, recordings: Vec<Vec<i16>>) -> Self {
        Self {
            name,
            index: 0,
            fold: 0,
            can_enrol: recordings[0].len() >= SHORTEST_RECORDING,
            recordings,
            copies: BTreeMap::new(),
        }
    }

    pub fn usual_enrolment(&self) -> &[i16] {
        let first = &self.recordings[0];
        &first[..first.len().min(USUAL_ENROLMENT)]
    }

    /// Up to `most` excerpts, from each recording in turn.
    pub fn excerpts(&self, length: usize, most: usize) -> Vec<&[i16]> {
        let mut pieces: Vec<(usize, &[i16])> =
            self.recordings.iter().flat_map(|all| all.chunks(length).enumerate()).collect();
        pieces.retain(|&(place, piece)| place == 0 || piece.len() > length / 2);
        pieces.sort_by_key(|&(place, _)| place);
        pieces.into_iter().take(most).map(|(_, piece)| piece).collect()
    }

    /// Whether it can make a genuine trial, which pairs two recordings.
    pub fn repeats(&self) -> bool {
        self.recordings.len() > 1
    }
}

#[derive(Default)]
pub struct Corpus {
    pub(super) speakers: Vec<Speaker>,
    /// The names of the real conditions that some speakers have been copied through.
    pub(super) conditions: Vec<String>,
}

pub fn floats(samples: &[i16]) -> Vec<f32> {
    samples.iter().map(|&sample| f32::from(sample) / 32768.0).collect()
}

pub fn integers(samples: Vec<f32>) -> impl Iterator<Item = i16> {
    samples.into_iter().map(|sample| (sample * 32768.0) as i16)
}

impl Corpus {
    /// With a canonical `root`, nothing outside it is read.
    pub fn read(folder: &Path, root: Option<&Path>, seed: u64, progress: &dyn Progress) -> Result<Self, TrainingError> {
        Self::read_at_most(MOST_SAMPLES, folder, root, seed, progress)
    }

    /// Reads copies of this corpus's recordings. `folder` has a corpus for each condition, with the same speakers' names.
    pub fn read_conditions(&mut self, folder: &Path, seed: u64, progress: &dyn Progress) -> Result<(), TrainingError> {
        let files = audio_files(folder, None).map_err(TrainingError::Folder)?;
        let depth = folder.components().count();
        let names: Vec<_> = runs_sharing(&files, depth + 1)
            .filter(|files| files[0].components().count() > depth + 1)
            .filter_map(|files| files[0].iter().nth(depth))
            .collect();
        if names.is_empty() {
            return Err(TrainingError::NoCopies(folder.into()));
        }
        for name in &names {
            let copied =
                Self::read_at_most(MOST_COPIED_SAMPLES / names.len(), &folder.join(name), None, seed, progress)?;
            let mut copies: BTreeMap<_, _> =
                copied.speakers.into_iter().map(|speaker| (speaker.name, speaker.recordings)).collect();
            let place = self.conditions.len();
            for speaker in &mut self.speakers {
                speaker.copies.extend(copies.remove(&speaker.name).map(|recordings| (place, recordings)));
            }
            if !self.speakers.iter().any(|speaker| speaker.copies.contains_key(&place)) {
                return Err(TrainingError::NoCopies(folder.join(name)));
            }
            self.conditions.push(name.to_string_lossy().into());
        }
        Ok(())
    }

    fn read_at_most(
        most_samples: usize,
        folder: &Path,
        root: Option<&Path>,
        seed: u64,
        progress: &dyn Progress,
    ) -> Result<Self, TrainingError> {
        let files = audio_files(folder, root).map_err(TrainingError::Folder)?;
        let depth = folder.components().count();
        let mut folders: Vec<&[PathBuf]> = runs_sharing(&files, depth + 1).collect();
        folders.retain(|files| files[0].components().count() > depth + 1);
        folders.shuffle(&mut task_rng(seed, "sampling", 0));

        let mut corpus = Self::default();
        progress.begin("reading the corpus", folders.len());
        for batch in folders.chunks(SPEAKERS_PER_BATCH) {
            if corpus.samples() >= most_samples {
                break;
            }
            let read: Vec<_> = in_parallel(progress, batch, |_, files| read_speaker(files, depth + 2));
            for (files, recordings) in batch.iter().zip(read) {
                let name = files[0].iter().nth(depth).unwrap_or_default().to_string_lossy();
                corpus.speakers.extend(recordings?.map(|recordings| Speaker::new(name.into(), recordings)));
            }
        }
        corpus.number_speakers();
        Ok(corpus)
    }

    /// Adds one of a deployment's own speakers, whose speech counts as one recording.
    pub fn add_enrolled(&mut self, name: &str, speech: &[KeptSpeech]) {
        let samples = speech.iter().flat_map(|recording| integers(recording.samples())).take(LONGEST_KEPT_SPEECH);
        let (index, speaker) = (self.speakers.len(), Speaker::new(name.into(), vec![samples.collect()]));
        self.speakers.push(Speaker { index, fold: index % 2, can_enrol: true, ..speaker });
    }

    pub(super) fn halve_recordings(&mut self) {
        for Speaker { recordings, .. } in &mut self.speakers {
            *recordings = recordings.iter().flat_map(|all| all.chunks(all.len().div_ceil(2)).map(Vec::from)).collect();
        }
    }

    /// Speakers who can make genuine trials go first, so that the folds share them evenly.
    pub(super) fn number_speakers(&mut self) {
        self.speakers.sort_by_key(|speaker| !speaker.repeats());
        for (index, speaker) in self.speakers.iter_mut().enumerate() {
            (speaker.index, speaker.fold) = (index, index % 2);
        }
    }

    pub(super) fn check_size(&self) -> Result<(), TrainingError> {
        let (speakers, repeating) = (self.speakers.len(), self.speakers.iter().filter(|s| s.repeats()).count());
        if speakers < FEWEST_SPEAKERS || repeating < FEWEST_REPEAT_SPEAKERS {
            return Err(TrainingError::TooSmall(format!(
                "training needs a folder each for {FEWEST_SPEAKERS} speakers, {FEWEST_REPEAT_SPEAKERS} of them with \
                 two recordings of {} s, and has {speakers} and {repeating}",
                SHORTEST_RECORDING / SECOND,
            )));
        }
        Ok(())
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
                samples.extend(integers(read));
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
