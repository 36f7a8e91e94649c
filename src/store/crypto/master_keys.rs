//! Which master key the store uses, and how it opens a row's own key.

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::key::Key;
use super::purpose::Purpose;
use crate::store::error::StoreError;
use crate::store::handle::Store;

/// The tables whose rows each have a key of their own, sealed with a master key.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum KeyedTable {
    Speakers,
    Fraudsters,
    Agents,
    HeldSpeech,
}

impl KeyedTable {
    pub fn purpose(self, id: &str) -> Purpose<'_> {
        match self {
            Self::Speakers => Purpose::SpeakerKey { speaker: id },
            Self::Fraudsters => Purpose::FraudsterKey { fraudster: id },
            Self::Agents => Purpose::AgentKey { agent: id },
            Self::HeldSpeech => Purpose::HeldSpeechKey { piece: id },
        }
    }
}

impl Store {
    /// Gives a new store its key, and checks that every key that the data needs is at hand.
    pub(in crate::store) async fn check_keys(&self) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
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
        self.row_key(KeyedTable::Speakers, row)
    }

    pub(in crate::store) fn row_key(&self, table: KeyedTable, row: &AnyRow) -> Result<Key, StoreError> {
        let (id, sealed): (String, Vec<u8>) = (row.try_get("id")?, row.try_get("sealed")?);
        self.keyring.get(&row.try_get::<String, _>("key_id")?)?.open(table.purpose(&id), &sealed)
    }
}

pub(super) async fn add_key(connection: &mut AnyConnection, id: &str) -> Result<(), StoreError> {
    sqlx::query("INSERT INTO keys VALUES ($1) ON CONFLICT DO NOTHING").bind(id).execute(connection).await?;
    Ok(())
}
