//! The only link between trainers and verifiers: speakers, bundles, jobs and the audit log, in SQLite or PostgreSQL.

mod audit;
mod bundles;
mod columns;
mod database;
mod decisions;
mod enrolling;
mod erasure;
mod error;
mod jobs;
mod key;
mod keyring;
mod pool;
mod rotation;
mod speakers;
mod voiceprints;

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use audit::{Action, AuditEvent, AuditFilter, Period};
pub use bundles::BundleRecord;
use database::Database;
pub use decisions::{DecisionRecord, Mark, MarkedCount};
pub use enrolling::{Change, SpeakerSpeech};
pub use erasure::{Erasure, ErasureCause};
use error::file_error;
pub use error::{Refusal, StoreError};
pub use jobs::{Job, JobEnding, JobProgress, JobRequest, JobRun, JobState};
pub use key::new_key_text;
pub use keyring::KeySource;
use keyring::Keyring;
pub use speakers::{SpeakerRecord, SpeakerState};
pub use voiceprints::Enrolled;

const DATABASE_FILE: &str = "voicegate.db";
const KEY_FILE: &str = "voicegate.key";

/// Where a store and its key are. It may hold secrets, so it cannot be printed.
#[derive(Clone)]
pub enum Location {
    /// SQLite in `folder`. With no `key`, it makes a key file there.
    Embedded {
        folder: PathBuf,
        key: Option<KeySource>,
    },
    Postgres {
        url: String,
        key: KeySource,
    },
}

pub struct Store {
    database: Database,
    keyring: Keyring,
    /// How long a voiceprint lasts without use.
    expiry: Duration,
}

impl Store {
    /// Opens a store, and makes it if it is not there. Any number of processes may share one.
    pub async fn open(location: &Location, expiry: Duration) -> Result<Self, StoreError> {
        let (database, keyring, _turn) = match location {
            Location::Embedded { folder, key } => {
                DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(file_error(folder))?;
                let turn = take_turn(folder).await?;
                let keyring = key.clone().map_or_else(|| Keyring::own(folder.join(KEY_FILE)), Keyring::given);
                (Database::sqlite(&folder.join(DATABASE_FILE)).await?, keyring, Some(turn))
            }
            Location::Postgres { url, key } => (Database::postgres(url).await?, Keyring::given(key.clone()), None),
        };
        let store = Self { database, keyring, expiry };
        store.unlock().await?;
        Ok(store)
    }

    /// For maintenance, where a mistyped folder must not become a new store.
    pub async fn open_existing(location: &Location) -> Result<Self, StoreError> {
        if let Location::Embedded { folder, .. } = location {
            let file = folder.join(DATABASE_FILE);
            file.metadata().map_err(file_error(&file))?;
        }
        Self::open(location, Duration::MAX).await
    }

    /// Copies an embedded store, as it is at one moment, into an empty file. The key is not in it.
    pub async fn back_up(&self, target: &Path) -> Result<(), StoreError> {
        self.database.back_up(target).await
    }

    /// Clears SQLite's write-ahead log, which holds the old contents of erased pages.
    pub async fn scrub(&self) -> Result<(), StoreError> {
        self.database.scrub().await
    }

    pub async fn close(&self) {
        self.database.close().await;
    }
}

/// Processes that share a folder take turns to migrate and to make keys.
async fn take_turn(folder: &Path) -> Result<File, StoreError> {
    let turn = File::open(folder).map_err(file_error(folder))?;
    let turn = tokio::task::spawn_blocking(move || turn.lock().map(|()| turn));
    turn.await.expect("locking does not panic").map_err(file_error(folder))
}
