//! The handle that the other files of `store` add their queries to.

use std::path::Path;
use std::time::Duration;

use super::crypto::keyring::Keyring;
use super::database::connections::Database;
use super::error::StoreError;

pub struct Store {
    pub(super) database: Database,
    pub(super) keyring: Keyring,
    /// How long a voiceprint lasts without use.
    pub(super) expiry: Duration,
}

impl Store {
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
