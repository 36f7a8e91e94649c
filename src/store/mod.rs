//! The only link between trainers and verifiers: speakers, bundles, jobs and the audit log, in SQLite or PostgreSQL.

mod api_keys;
mod audit;
mod bundles;
mod calls;
mod crypto;
mod database;
mod error;
mod speakers;

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crypto::keyring::Keyring;
use database::connections::Database;
use error::file_error;

pub use api_keys::{ApiKey, KeyRole};
pub use audit::log::{Action, AuditEvent, AuditFilter, Period};
pub use bundles::jobs::{Job, JobEnding, JobProgress, JobRequest, JobRun, JobState};
pub use bundles::versions::BundleRecord;
pub use calls::attempts::{Attempt, Lockout, Settlement};
pub use calls::decisions::{DecisionRecord, Mark, MarkedCount};
pub use calls::phone_calls::{Control, PhoneCall};
pub use crypto::key::new_key_text;
pub use crypto::keyring::KeySource;
pub use error::{Refusal, StoreError};
pub use speakers::enrolling::{Change, Permit, SpeakerSpeech};
pub use speakers::erasure::{Erasure, ErasureCause};
pub use speakers::fraudsters::{Fraudster, FraudsterVoice};
pub use speakers::records::{SpeakerRecord, SpeakerState};
pub use speakers::voiceprints::{Enrolled, StoredVoice};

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
                let (file, own_key) = (folder.join(DATABASE_FILE), folder.join(KEY_FILE));
                if key.is_none() && own_key.exists() && !file.exists() {
                    return Err(StoreError::LostDatabase(file));
                }
                let keyring = key.clone().map_or_else(|| Keyring::own(own_key), Keyring::given);
                (Database::sqlite(&file).await?, keyring, Some(turn))
            }
            Location::Postgres { url, key } => (Database::postgres(url).await?, Keyring::given(key.clone()), None),
        };
        let store = Self { database, keyring, expiry };
        store.unlock().await?;
        Ok(store)
    }

    /// For maintenance, where a mistyped place must not become a new store.
    pub async fn open_existing(location: &Location) -> Result<Self, StoreError> {
        match location {
            Location::Embedded { folder, .. } => {
                let file = folder.join(DATABASE_FILE);
                file.metadata().map_err(file_error(&file))?;
            }
            Location::Postgres { url, .. } => Database::expect_store(url).await?,
        }
        Self::open(location, Duration::MAX).await
    }

    /// Fails unless a call could be accepted now: the database takes writes, and its key is at hand.
    pub async fn probe(&self) -> Result<(), StoreError> {
        database::promptly(async { self.current_key(&mut *self.database.reader().await?).await }).await?;
        self.database.execute(sqlx::query("UPDATE state SET pool_version = 0 WHERE 1 = 0")).await.map(drop)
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
