//! Moves the store to another master key.

use sqlx::{AssertSqlSafe, Row};
use strum::IntoEnumIterator;

use super::master_keys::{KeyedTable, add_key};
use crate::store::audit::entry::{Action, log};
use crate::store::database::connections::pause_between_batches;
use crate::store::database::folder_lock::lock_folder;
use crate::store::error::StoreError;
use crate::store::handle::Store;

/// Rows whose keys are sealed again in one transaction.
const BATCH: i64 = 200;

impl Store {
    /// Moves every speaker to the first key, which is made anew where the key file is the store's own.
    /// Calls go on meanwhile, and it can be run again after a crash. Returns how many speakers it moved.
    pub async fn rotate_key(&self) -> Result<u64, StoreError> {
        let _lock = match self.keyring.own_file().and_then(std::path::Path::parent) {
            Some(folder) => Some(lock_folder(folder).await?),
            None => None,
        };
        self.keyring.add_own_key()?;
        let id = self.keyring.first()?.id();
        let mut transaction = self.database.begin_exclusive().await?;
        add_key(&mut transaction, &id).await?;
        if sqlx::query("SELECT 1 FROM keys WHERE id <> $1").bind(&id).fetch_all(&mut *transaction).await?.is_empty() {
            return Err(StoreError::Misused("the first key is already the only one in use: put a new key before it"));
        }
        sqlx::query("UPDATE state SET key_id = $1").bind(&id).execute(&mut *transaction).await?;
        log(&mut transaction, Action::RotateKey, None, &id).await?;
        transaction.commit().await?;

        let mut moved = 0;
        while let Some(count) = self.reseal_batch().await? {
            moved += count;
        }
        self.scrub().await?;
        Ok(moved)
    }

    /// Returns how many speakers it moved, or `None` once no old key is left.
    async fn reseal_batch(&self) -> Result<Option<u64>, StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        let current = self.current_key(&mut transaction).await?;
        let old = sqlx::query_scalar::<_, String>("SELECT id FROM keys WHERE id <> $1").bind(current.id());
        let Some(old) = old.fetch_all(&mut *transaction).await?.pop() else { return Ok(None) };
        let (mut speakers, mut is_in_use) = (0, false);
        for table in KeyedTable::iter() {
            let rows = format!("SELECT id, key_id, sealed FROM {table} WHERE key_id = $1 LIMIT $2");
            for row in sqlx::query(AssertSqlSafe(rows)).bind(&old).bind(BATCH).fetch_all(&mut *transaction).await? {
                let id: String = row.try_get("id")?;
                let sealed = match self.row_key(table, &row) {
                    // A damaged value opens under no key. It is moved as it is, so that the old key can be retired.
                    Err(StoreError::Damaged(_)) => row.try_get("sealed")?,
                    key => current.seal(table.purpose(&id), &key?),
                };
                let update = AssertSqlSafe(format!("UPDATE {table} SET key_id = $2, sealed = $3 WHERE id = $1"));
                sqlx::query(update).bind(id).bind(current.id()).bind(sealed).execute(&mut *transaction).await?;
                (speakers, is_in_use) = (speakers + u64::from(table == KeyedTable::Speakers), true);
            }
        }
        if !is_in_use {
            sqlx::query("DELETE FROM keys WHERE id = $1").bind(old).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        pause_between_batches().await;
        Ok(Some(speakers))
    }
}
