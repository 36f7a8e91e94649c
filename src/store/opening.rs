//! Finds or creates a store, and checks that it can be used.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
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
                // A key is made only once its database has been set up, so the two never start out like this.
                if (key.is_some() || own_key.exists()) && file.exists() && is_emptied(&file, key.is_none()).await? {
                    return Err(StoreError::EmptiedDatabase(file));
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

    /// Fails unless the store's key is at hand, and the database takes a write of this many `bytes`.
    pub async fn probe(&self, bytes: usize) -> Result<(), StoreError> {
        // A database would compress any pattern, or skip a write that changes nothing.
        let filler: Vec<u8> = rand::random_iter().take(bytes).collect();
        let write = sqlx::query("INSERT INTO probes VALUES (1, $1) ON CONFLICT (only_row) DO UPDATE SET filler = $1");
        let probe = async {
            with_timeout(async { self.current_key(&mut *self.database.reader().await?).await }).await?;
            self.database.execute(write.bind(filler)).await.map(drop)
        };
        probe.await.inspect_err(|_| self.database.renew_connections())
    }
}

/// With a key that was given, a first start that was cut short may leave a file with no tables, but not one of no bytes.
async fn is_emptied(file: &Path, has_own_key: bool) -> Result<bool, StoreError> {
    Ok(file.metadata().map_err(file_error(file))?.len() == 0 || (has_own_key && !Database::has_tables(file).await?))
}
