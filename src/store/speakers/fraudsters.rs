//! The watchlist. As for speakers, the kept speech is the truth, and a voiceprint is built from it.

use std::time::{Duration, SystemTime};

use sqlx::Row;
use sqlx::any::AnyRow;
use uuid::Uuid;

use super::pool;
use crate::bundle::{BundleVersion, Voiceprint};
use crate::features::{KeptSpeech, duration_of};
use crate::ids::FraudsterId;
use crate::signals::MOST_FRAUDSTERS;
use crate::store::audit::entry::{Action, log};
use crate::store::crypto::key::Key;
use crate::store::crypto::master_keys::KeyedTable;
use crate::store::crypto::purpose::Purpose;
use crate::store::database::columns::{Columns, now};
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

#[derive(Clone)]
pub struct Fraudster {
    pub id: FraudsterId,
    /// A random id, which tells this entry from an earlier one of the same name.
    pub enrolment: String,
    pub added_at: SystemTime,
    pub speech: Duration,
}

/// A voiceprint, or the speech to build one from.
pub enum FraudsterVoice {
    Built(Box<Voiceprint>),
    Speech(Vec<KeptSpeech>),
}

fn fraudster(row: &AnyRow) -> Result<Fraudster, StoreError> {
    Ok(Fraudster {
        id: row.parsed("id")?,
        enrolment: row.try_get("enrolment")?,
        added_at: row.time("added_at")?,
        speech: duration_of(row.try_get::<i64, _>("speech_frames")? as usize),
    })
}

fn voiceprint_of<'a>(id: &'a FraudsterId, bundle: &'a BundleVersion) -> Purpose<'a> {
    Purpose::Voiceprint { speaker: id.as_str(), bundle: &bundle.0 }
}

impl Store {
    pub async fn add_fraudster(
        &self,
        id: &FraudsterId,
        speech: &[KeptSpeech],
        bundle: &BundleVersion,
        voiceprint: &Voiceprint,
    ) -> Result<Fraudster, StoreError> {
        let (mut transaction, key) = (self.database.begin_exclusive().await?, Key::random());
        let count: i64 = sqlx::query_scalar("SELECT COUNT(*) FROM fraudsters").fetch_one(&mut *transaction).await?;
        if count >= MOST_FRAUDSTERS as i64 {
            return Err(Refusal::WatchlistFull.into());
        }
        let master = self.current_key(&mut transaction).await?;
        let row = sqlx::query(
            "INSERT INTO fraudsters VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING
             RETURNING id, enrolment, added_at, speech_frames",
        )
        .bind(id.as_str())
        .bind(Uuid::new_v4().to_string())
        .bind(now())
        .bind(KeptSpeech::total_frames(speech) as i64)
        .bind(master.id())
        .bind(master.seal(KeyedTable::Fraudsters.purpose(id.as_str()), &key))
        .bind(key.seal(voiceprint_of(id, bundle), voiceprint))
        .bind(key.seal(Purpose::Speech { speaker: id.as_str() }, &speech.to_vec()))
        .fetch_optional(&mut *transaction)
        .await?;
        let added = fraudster(&row.ok_or(Refusal::NameTaken)?)?;
        pool::advance(&mut transaction).await?;
        log(&mut transaction, Action::AddFraudster, None, id.as_str()).await?;
        transaction.commit().await?;
        Ok(added)
    }

    pub async fn delete_fraudster(&self, id: &FraudsterId) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        let delete = sqlx::query("DELETE FROM fraudsters WHERE id = $1").bind(id.as_str());
        if delete.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(Refusal::NoSuchFraudster.into());
        }
        pool::advance(&mut transaction).await?;
        log(&mut transaction, Action::DeleteFraudster, None, id.as_str()).await?;
        transaction.commit().await?;
        self.scrub().await
    }

    pub async fn fraudsters(&self) -> Result<Vec<Fraudster>, StoreError> {
        let query = sqlx::query("SELECT id, enrolment, added_at, speech_frames FROM fraudsters");
        self.database.all(query).await?.iter().map(fraudster).collect()
    }

    /// Gives the speech if the stored voiceprint is for another bundle or has another layout, and `None` if the entry
    /// has been deleted.
    pub async fn fraudster_voice(
        &self,
        Fraudster { id, enrolment, .. }: &Fraudster,
        bundle: &BundleVersion,
    ) -> Result<Option<FraudsterVoice>, StoreError> {
        let Some((key, sealed)) = self.fraudster_column(enrolment, "voiceprint").await? else { return Ok(None) };
        if let Ok(voiceprint) = key.open(voiceprint_of(id, bundle), &sealed) {
            return Ok(Some(FraudsterVoice::Built(Box::new(voiceprint))));
        }
        let Some((key, sealed)) = self.fraudster_column(enrolment, "speech").await? else { return Ok(None) };
        Ok(Some(FraudsterVoice::Speech(key.open(Purpose::Speech { speaker: id.as_str() }, &sealed)?)))
    }

    /// An entry holds one voiceprint, so this replaces the one for any other bundle.
    pub async fn keep_fraudster_voiceprint(
        &self,
        Fraudster { id, enrolment, .. }: &Fraudster,
        bundle: &BundleVersion,
        voiceprint: &Voiceprint,
    ) -> Result<(), StoreError> {
        let Some((key, _)) = self.fraudster_column(enrolment, "voiceprint").await? else { return Ok(()) };
        let update = sqlx::query("UPDATE fraudsters SET voiceprint = $2 WHERE enrolment = $1").bind(enrolment);
        self.database.execute(update.bind(key.seal(voiceprint_of(id, bundle), voiceprint))).await.map(drop)
    }

    async fn fraudster_column(
        &self,
        enrolment: &str,
        column: &'static str,
    ) -> Result<Option<(Key, Vec<u8>)>, StoreError> {
        let query = format!("SELECT id, key_id, sealed, {column} FROM fraudsters WHERE enrolment = $1");
        let row = self.database.optional(sqlx::query(sqlx::AssertSqlSafe(query)).bind(enrolment)).await?;
        row.map(|row| Ok((self.row_key(KeyedTable::Fraudsters, &row)?, row.try_get(column)?))).transpose()
    }
}
