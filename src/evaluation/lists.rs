//! Reads trial lists and `utt2spk` files, and finds the audio that they name.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::EvaluationError;
use crate::audio::{FileError, audio_files, read_channel};

pub struct TrialPaths {
    pub enroll: PathBuf,
    pub test: PathBuf,
    pub trials: PathBuf,
    pub utt2spk: PathBuf,
    /// Of every audio file.
    pub channel: Option<u32>,
}

pub struct Recording {
    /// As the trial list first spells it.
    pub name: String,
    pub audio: Audio,
    pub speaker: usize,
}

#[derive(Clone)]
pub enum Audio {
    File { path: PathBuf, channel: Option<u32> },
    Samples(Vec<f32>),
}

impl Audio {
    /// A file is read until it has given `most` samples.
    pub fn samples(&self, most: usize) -> Result<Vec<f32>, FileError> {
        match self {
            Self::File { path, channel } => read_channel(path, *channel, most),
            Self::Samples(samples) => Ok(samples.clone()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct ListedTrial {
    pub model: usize,
    pub test: usize,
    pub is_genuine: bool,
}

#[derive(Default)]
pub struct TrialList {
    pub models: Vec<Recording>,
    pub tests: Vec<Recording>,
    pub trials: Vec<ListedTrial>,
    /// Each trial that was listed again, and is counted once.
    pub repeats: Vec<String>,
}

/// Calls `each` with the fields of every line that has any. Its error is reported with the line's number.
fn for_each_line(path: &Path, mut each: impl FnMut(&[&str]) -> Result<(), String>) -> Result<(), EvaluationError> {
    let unreadable = |cause| EvaluationError::Unreadable { path: path.to_owned(), cause };
    let bytes = std::fs::read(path).map_err(unreadable)?;
    for (line, text) in (1..).zip(encoding_rs::UTF_8.decode(&bytes).0.lines().map(str::trim)) {
        // Names may hold spaces where tabs part the columns.
        let columns: Vec<&str> = text.split('\t').map(str::trim).filter(|field| !field.is_empty()).collect();
        let words: Vec<&str> = text.split_whitespace().collect();
        if !text.is_empty() && !text.starts_with('#') {
            let result = each(&words).or_else(|problem| match columns.len() {
                count if count == 1 || count == words.len() => Err(problem),
                _ => each(&columns),
            });
            result.map_err(|problem| EvaluationError::Line { path: path.to_owned(), line, problem })?;
        }
    }
    Ok(())
}

/// `(model, test, is genuine)`, from Kaldi's column order or VoxCeleb's.
fn parse_trial<'a>(fields: &[&'a str]) -> Result<(&'a str, &'a str, bool), String> {
    match *fields {
        [model, test, label] if label.eq_ignore_ascii_case("target") => Ok((model, test, true)),
        [model, test, label] if label.eq_ignore_ascii_case("nontarget") => Ok((model, test, false)),
        [label @ ("0" | "1"), model, test] => Ok((model, test, label == "1")),
        _ => Err(format!("expected `MODEL TEST target|nontarget` or `1|0 MODEL TEST`, found `{}`", fields.join(" "))),
    }
}

/// A name without its audio extension, so that a list may give it or not, in either case.
fn key(name: &str) -> String {
    let name = name.replace('\\', "/");
    let path = Path::new(name.strip_prefix("./").unwrap_or(&name));
    let path = if crate::audio::has_audio_extension(path) { path.with_extension("") } else { path.to_owned() };
    path.to_string_lossy().into_owned()
}

/// The recordings that the trials name in one folder.
struct AudioFolder<'a> {
    folder: &'a Path,
    channel: Option<u32>,
    files: HashMap<String, Vec<PathBuf>>,
    places: HashMap<PathBuf, usize>,
    recordings: Vec<Recording>,
}

impl<'a> AudioFolder<'a> {
    fn new(folder: &'a Path, channel: Option<u32>) -> Result<Self, EvaluationError> {
        let mut files: HashMap<String, Vec<PathBuf>> = HashMap::new();
        for path in
            audio_files(folder, None).map_err(|cause| EvaluationError::Unreadable { path: folder.into(), cause })?
        {
            files.entry(key(&path.strip_prefix(folder).unwrap_or(&path).to_string_lossy())).or_default().push(path);
        }
        Ok(Self { folder, channel, files, places: HashMap::new(), recordings: Vec::new() })
    }

    fn place(&mut self, name: &str, speakers: &HashMap<String, usize>) -> Result<usize, String> {
        let (key, folder) = (key(name), self.folder.display());
        let path = match self.files.get(&key).map_or(&[][..], Vec::as_slice) {
            [] => return Err(format!("there is no audio file for {name} in {folder}")),
            [only] => only,
            several => (several.iter().find(|path| path.ends_with(name))).ok_or_else(|| {
                format!("{name} could be any of {} files in {folder}: give its extension", several.len())
            })?,
        };
        if let Some(&place) = self.places.get(path) {
            return Ok(place);
        }
        let &speaker = speakers.get(&key).ok_or_else(|| format!("the utt2spk file has no speaker for {name}"))?;
        self.places.insert(path.clone(), self.recordings.len());
        self.recordings.push(Recording {
            name: name.into(),
            audio: Audio::File { path: path.clone(), channel: self.channel },
            speaker,
        });
        Ok(self.recordings.len() - 1)
    }
}

impl TrialList {
    pub fn read(paths: &TrialPaths) -> Result<Self, EvaluationError> {
        let (mut numbers, mut speakers) = (HashMap::<String, usize>::new(), HashMap::new());
        for_each_line(&paths.utt2spk, |fields| {
            let [name, speaker] = fields else {
                return Err(format!("expected `NAME SPEAKER`, found `{}`", fields.join(" ")));
            };
            let next = numbers.len();
            let number = *numbers.entry((*speaker).into()).or_insert(next);
            match speakers.insert(key(name), number) {
                Some(earlier) if earlier != number => Err(format!("{name} already has another speaker")),
                _ => Ok(()),
            }
        })?;

        let (mut models, mut tests) =
            (AudioFolder::new(&paths.enroll, paths.channel)?, AudioFolder::new(&paths.test, paths.channel)?);
        let (mut trials, mut seen, mut repeats) = (Vec::new(), HashSet::new(), Vec::new());
        for_each_line(&paths.trials, |fields| {
            let (model_name, test_name, is_genuine) = parse_trial(fields)?;
            let (model, test) = (models.place(model_name, &speakers)?, tests.place(test_name, &speakers)?);
            if is_genuine != (models.recordings[model].speaker == tests.recordings[test].speaker) {
                let (label, owners) =
                    if is_genuine { ("target", "two speakers") } else { ("nontarget", "one speaker") };
                return Err(format!(
                    "it is a {label} trial, but the utt2spk file gives {model_name} and {test_name} {owners}"
                ));
            }
            match seen.insert((model, test)) {
                true => trials.push(ListedTrial { model, test, is_genuine }),
                false => repeats.push(format!("{model_name} {test_name}")),
            }
            Ok(())
        })?;
        if trials.is_empty() {
            return Err(EvaluationError::NoTrials(paths.trials.clone()));
        }
        Ok(Self { models: models.recordings, tests: tests.recordings, trials, repeats })
    }
}
