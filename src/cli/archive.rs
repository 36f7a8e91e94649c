//! Finds speakers and their recordings, in a folder or in a table.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use prost_types::Timestamp;

use crate::audio::{AudioFile, may_be_audio, visible_files};
use crate::cli::call_table::{self, CallRow, Line};
use crate::ids::SpeakerId;

#[derive(Clone, PartialEq)]
pub struct Call {
    pub file: PathBuf,
    pub channel: Option<u32>,
    pub voice_at: Option<Duration>,
}

/// Where one speaker's recordings are.
pub enum Entry {
    Folder(PathBuf),
    Rows { speaker: SpeakerId, calls: Vec<Call>, consent_time: Option<Timestamp> },
}

#[derive(Default)]
pub struct Archive {
    pub entries: Vec<Entry>,
    /// The number of each line that cannot be used, and why.
    pub bad_lines: Vec<(u64, anyhow::Error)>,
}

pub fn speaker_folders(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut folders = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    // An archive from macOS brings `__MACOSX`.
    folders.retain(|path| path.is_dir() && !name(path).starts_with('.') && name(path) != "__MACOSX");
    folders.sort();
    Ok(folders)
}

fn name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Archive {
    pub fn read(source: &Path) -> anyhow::Result<Self> {
        if source.is_dir() {
            let entries: Vec<Entry> = speaker_folders(source)?.into_iter().map(Entry::Folder).collect();
            ensure!(!entries.is_empty(), "it holds no folders: put each speaker's files in one");
            return Ok(Self { entries, ..Self::default() });
        }
        let (lines, mut archive, mut places) = (call_table::read(source)?, Self::default(), HashMap::new());
        ensure!(!lines.is_empty(), "it has no rows under its header");
        for Line { number, row } in lines {
            match row {
                Ok(row) => archive.add(row, &mut places),
                Err(problem) => archive.bad_lines.push((number, problem)),
            }
        }
        Ok(archive)
    }

    fn add(
        &mut self,
        CallRow { speaker, file, channel, consent_time: agreed, voice_at }: CallRow,
        places: &mut HashMap<SpeakerId, usize>,
    ) {
        let place = *places.entry(speaker.clone()).or_insert_with(|| {
            self.entries.push(Entry::Rows { speaker, calls: Vec::new(), consent_time: None });
            self.entries.len() - 1
        });
        if let Entry::Rows { calls, consent_time, .. } = &mut self.entries[place] {
            calls.extend(Some(Call { file, channel, voice_at }).filter(|call| !calls.contains(call)));
            *consent_time = consent_time.take().into_iter().chain(agreed).min_by_key(|time| time.seconds);
        }
    }
}

impl Entry {
    pub fn name(&self) -> String {
        match self {
            Self::Folder(folder) => name(folder),
            Self::Rows { speaker, .. } => speaker.as_str().into(),
        }
    }

    pub fn speaker(&self) -> anyhow::Result<SpeakerId> {
        match self {
            Self::Folder(folder) => Ok(folder
                .file_name()
                .and_then(|name| name.to_str())
                .context("the folder's name is not UTF-8")?
                .parse()?),
            Self::Rows { speaker, .. } => Ok(speaker.clone()),
        }
    }

    pub fn consent_time(&self) -> Option<Timestamp> {
        if let Self::Rows { consent_time, .. } = self { *consent_time } else { None }
    }

    /// In a folder, a file counts if it is named as audio or turns out to be audio. Notes and the like are passed over.
    pub fn calls(&self) -> std::io::Result<Vec<Call>> {
        match self {
            Self::Folder(folder) => {
                let is_audio = |file: &PathBuf| may_be_audio(file) || AudioFile::open(file, None).is_ok();
                Ok(visible_files(folder, None)?
                    .into_iter()
                    .filter(is_audio)
                    .map(|file| Call { file, channel: None, voice_at: None })
                    .collect())
            }
            Self::Rows { calls, .. } => Ok(calls.clone()),
        }
    }
}
