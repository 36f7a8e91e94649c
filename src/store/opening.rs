//! Finds or creates a store, and checks that it can be used.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use super::crypto::keyring::{KeySource, Keyring};
use super::database::connections::{Database, with_timeout};
use super::database::folder_lock::lock_folder;
use super::error::{StoreError, file_error};
use super::handle::Store;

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

impl Store {
    /// Opens a store, and makes it if it is not there. Any number of processes may share one.
    pub async fn open(location: &Location, expiry: Duration) -> Result<Self, StoreError> {
        let (database, keyring, _lock) = match location {
            Location::Embedded { folder, key } => {
                DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(file_error(folder))?;
                let lock = lock_folder(folder).await?;
                let (file, own_key) = (folder.join(DATABASE_FILE), folder.join(KEY_FILE));
                if key.is_none() && own_key.exists() && !file.exists() {
                    return Err(StoreError::LostDatabase(file));
                }
                let keyring = key.clone().map_or_else(|| Keyring::own(own_key), Keyring::given);
                (Database::sqlite(&file).await?, keyring, Some(lock))
            }
            Location::Postgres { url, key } => (Database::postgres(url).await?, Keyring::given(key.clone()), None),
        };
        let store = Self { database, keyring, expiry };
        store.check_keys().await?;
        Ok(store)
    }

    /// Opens a store but never makes one, so that a mistyped path in a maintenance command is an error.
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
        with_timeout(async { self.current_key(&mut *self.database.reader().await?).await }).await?;
        self.database.execute(sqlx::query("UPDATE state SET pool_version = 0 WHERE 1 = 0")).await.map(drop)
    }
}
