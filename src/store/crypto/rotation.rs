//! Which master key the store uses, and moving it to another.

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Row};

use super::key::{Key, Purpose};
use crate::store::audit::log::{Action, log};
use crate::store::{Store, StoreError, take_turn};

/// Rows whose keys are sealed again in one transaction.
const BATCH: i64 = 200;

/// The tables whose rows each have a key of their own, sealed with a master key.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(in crate::store) enum Keyed {
    Speakers,
    Fraudsters,
    HeldSpeech,
}

impl Keyed {
    pub fn purpose(self, id: &str) -> Purpose<'_> {
        match self {
            Self::Speakers => Purpose::SpeakerKey { speaker: id },
            Self::Fraudsters => Purpose::FraudsterKey { fraudster: id },
            Self::HeldSpeech => Purpose::HeldSpeechKey { piece: id },
        }
    }
}

impl Store {
    /// Gives a new store its key, and checks that every key that the data needs is at hand.
    pub(in crate::store) async fn unlock(&self) -> Result<(), StoreError> {
        let mut transaction = self.database.change().await?;
        if sqlx::query("SELECT 1 FROM state").fetch_optional(&mut *transaction).await?.is_none() {
            let id = self.keyring.first()?.id();
            add_key(&mut transaction, &id).await?;
            let state = sqlx::query("INSERT INTO state VALUES (1, 0, $1) ON CONFLICT DO NOTHING").bind(&id);
            state.execute(&mut *transaction).await?;
        }
        // This comes before the commit, so that a process that lost the race with another key leaves no mark.
        for id in sqlx::query_scalar::<_, String>("SELECT id FROM keys").fetch_all(&mut *transaction).await? {
            self.keyring.get(&id)?;
        }
        Ok(transaction.commit().await?)
    }

    pub(in crate::store) async fn current_key(&self, connection: &mut AnyConnection) -> Result<Key, StoreError> {
        self.keyring.get(&sqlx::query_scalar::<_, String>("SELECT key_id FROM state").fetch_one(connection).await?)
    }

    /// The speaker's own key, from a row of `speakers`.
    pub(in crate::store) fn speaker_key(&self, row: &AnyRow) -> Result<Key, StoreError> {
        self.row_key(Keyed::Speakers, row)
    }

    pub(in crate::store) fn row_key(&self, table: Keyed, row: &AnyRow) -> Result<Key, StoreError> {
        let (id, sealed): (String, Vec<u8>) = (row.try_get("id")?, row.try_get("sealed")?);
        self.keyring.get(&row.try_get::<String, _>("key_id")?)?.open(table.purpose(&id), &sealed)
    }

    /// Moves every speaker to the first key, which is made anew where the key file is the store's own.
    /// Calls go on meanwhile, and it can be run again after a crash. Returns how many speakers it moved.
    pub async fn rotate_key(&self) -> Result<u64, StoreError> {
        let _turn = match self.keyring.own_file().and_then(std::path::Path::parent) {
            Some(folder) => Some(take_turn(folder).await?),
            None => None,
        };
        self.keyring.add_own_key()?;
        let id = self.keyring.first()?.id();
        let mut transaction = self.database.change().await?;
        add_key(&mut transaction, &id).await?;
        if sqlx::query("SELECT 1 FROM keys WHERE id <> $1").bind(&id).fetch_all(&mut *transaction).await?.is_empty() {
            return Err(StoreError::Misused("the first key is already the only one in use: put a new key before it"));
        }
        sqlx::query("UPDATE state SET key_id = $1").bind(&id).execute(&mut *transaction).await?;
        log(&mut transaction, Action::RotateKey, None, &id).await?;
        transaction.commit().await?;

        let mut moved = 0;
        while let Some(count) = self.seal_some_again().await? {
            moved += count;
        }
        self.scrub().await?;
        Ok(moved)
    }

    /// Returns how many speakers it moved, or `None` once no old key is left.
    async fn seal_some_again(&self) -> Result<Option<u64>, StoreError> {
        let mut transaction = self.database.change().await?;
        let current = self.current_key(&mut transaction).await?;
        let old = sqlx::query_scalar::<_, String>("SELECT id FROM keys WHERE id <> $1").bind(current.id());
        let Some(old) = old.fetch_all(&mut *transaction).await?.pop() else { return Ok(None) };
        let (mut speakers, mut is_in_use) = (0, false);
        for table in [Keyed::Speakers, Keyed::Fraudsters, Keyed::HeldSpeech] {
            let rows = format!("SELECT id, key_id, sealed FROM {table} WHERE key_id = $1 LIMIT $2");
            for row in sqlx::query(AssertSqlSafe(rows)).bind(&old).bind(BATCH).fetch_all(&mut *transaction).await? {
                let id: String = row.try_get("id")?;
                let sealed = match self.row_key(table, &row) {
                    // It opens under no key, and must not hold the old one in use.
                    Err(StoreError::Damaged(_)) => row.try_get("sealed")?,
                    key => current.seal(table.purpose(&id), &key?),
                };
                let update = AssertSqlSafe(format!("UPDATE {table} SET key_id = $2, sealed = $3 WHERE id = $1"));
                sqlx::query(update).bind(id).bind(current.id()).bind(sealed).execute(&mut *transaction).await?;
                (speakers, is_in_use) = (speakers + u64::from(table == Keyed::Speakers), true);
            }
        }
        if !is_in_use {
            sqlx::query("DELETE FROM keys WHERE id = $1").bind(old).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        crate::store::database::connections::give_way().await;
        Ok(Some(speakers))
    }
}

async fn add_key(connection: &mut AnyConnection, id: &str) -> Result<(), StoreError> {
    sqlx::query("INSERT INTO keys VALUES ($1) ON CONFLICT DO NOTHING").bind(id).execute(connection).await?;
    Ok(())
}
