//! The master keys that a process has been given. They seal each row's own key, and nothing else.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use arc_swap::ArcSwap;

use super::key::{Key, new_key_text};
use crate::store::error::{StoreError, file_error};

/// One key or several. The first is the one to rotate to.
#[derive(Clone)]
pub enum KeySource {
    File(PathBuf),
    /// The value of `VOICEGATE_KEY`.
    Text(String),
}

pub struct Keyring {
    source: KeySource,
    /// Whether the file is the store's own, which it may add keys to.
    is_own: bool,
    known: ArcSwap<Vec<(String, Key)>>,
}

impl Keyring {
    pub fn given(source: KeySource) -> Self {
        Self { source, is_own: false, known: ArcSwap::default() }
    }

    pub fn own(file: PathBuf) -> Self {
        Self { is_own: true, ..Self::given(KeySource::File(file)) }
    }

    pub fn own_file(&self) -> Option<&Path> {
        match &self.source {
            KeySource::File(file) if self.is_own => Some(file),
            _ => None,
        }
    }

    fn name(&self) -> String {
        match &self.source {
            KeySource::File(file) => file.display().to_string(),
            KeySource::Text(_) => "VOICEGATE_KEY".into(),
        }
    }

    /// A missing file reads as no keys.
    fn text(&self) -> Result<String, StoreError> {
        match &self.source {
            KeySource::Text(text) => Ok(text.clone()),
            KeySource::File(file) => match std::fs::read(file) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
                read => Ok(encoding_rs::UTF_8.decode(&read.map_err(file_error(file))?).0.into()),
            },
        }
    }

    fn read(&self) -> Result<Vec<Key>, StoreError> {
        let keys = self.text()?.replace(',', " ").split_whitespace().map(Key::from_text).collect::<Option<_>>();
        keys.ok_or_else(|| StoreError::MalformedKey(self.name()))
    }

    /// The first key as the source stands now. The store's own file gets one if it has none.
    pub fn first(&self) -> Result<Key, StoreError> {
        if self.read()?.is_empty() {
            self.add_own_key()?;
        }
        self.read()?.into_iter().next().ok_or_else(|| StoreError::MalformedKey(self.name()))
    }

    /// An unknown id makes it read the source again, so that a running process follows a rotation.
    pub fn get(&self, id: &str) -> Result<Key, StoreError> {
        let find = || self.known.load().iter().find(|(known, _)| known == id).map(|(_, key)| key.clone());
        if find().is_none() {
            let read: Vec<_> = self.read()?.into_iter().map(|key| (key.id(), key)).collect();
            if read.iter().any(|(read, _)| read == id) {
                self.known.store(read.into());
            }
        }
        find().ok_or_else(|| StoreError::WrongKey(self.name()))
    }

    /// Puts a new key first in the store's own file, if it has one. Older keys stay, since backups need them.
    pub fn add_own_key(&self) -> Result<(), StoreError> {
        let Some(path) = self.own_file() else { return Ok(()) };
        let (text, folder) = (format!("{}\n{}", new_key_text(), self.text()?), path.parent().unwrap_or(path));
        // Only this user can read it, and it is on disk before anything is sealed with it.
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            if let Ok(old) = path.metadata() {
                // Root may rotate for a daemon that runs as another user.
                std::os::unix::fs::fchown(&file, Some(std::os::unix::fs::MetadataExt::uid(&old)), None)?;
            }
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            std::fs::File::open(folder)?.sync_all()
        };
        write().map_err(file_error(path))
    }
}
