//! A call's audio, kept for a short time in case it is to be enrolled.

use std::time::{Duration, SystemTime};

use sqlx::{AnyConnection, Row};

use crate::ids::{CallId, SpeakerId};
use crate::store::audit::log::stamp;
use crate::store::crypto::key::{Key, Purpose};
use crate::store::crypto::rotation::Keyed;
use crate::store::database::columns::{Columns, micros, now};
use crate::store::speakers::erasure::{Erasure, ErasureCause, last_erasure};
use crate::store::{Refusal, Store, StoreError};

impl Store {
    /// Adds `samples` to the call's speech, which from now on is the claimed `speaker`'s. If they have opted out,
    /// or were deleted since the call `began`, it is all erased instead.
    pub async fn hold_speech(
        &self,
        (call, speaker): (&CallId, Option<&SpeakerId>),
        samples: &[f32],
        (began, span): (SystemTime, Duration),
    ) -> Result<(), StoreError> {
        let (id, key) = (stamp().0, Key::random());
        let speech = key.seal(Purpose::Speech { speaker: call.as_str() }, samples);
        let mut transaction = self.database.change().await?;
        if let Some(speaker) = speaker {
            let is_unwanted = |last: Erasure| {
                last.cause == ErasureCause::OptedOut || (last.cause == ErasureCause::Deleted && last.erased_at >= began)
            };
            if last_erasure(&mut transaction, speaker).await?.is_some_and(is_unwanted) {
                drop(transaction);
                return self.erase_held_speech(call).await;
            }
        }
        if !samples.is_empty() {
            let master = self.current_key(&mut transaction).await?;
            let insert = sqlx::query("INSERT INTO held_speech VALUES ($1, $2, NULL, $3, $4, $5, $6)");
            let insert = insert.bind(&id).bind(call.as_str()).bind(micros(SystemTime::now() + span));
            let insert = insert.bind(master.id()).bind(master.seal(Keyed::HeldSpeech.purpose(&id), &key));
            insert.bind(speech).execute(&mut *transaction).await?;
        }
        let name = sqlx::query("UPDATE held_speech SET speaker = $2 WHERE call_id = $1 AND speaker IS NULL");
        name.bind(call.as_str()).bind(speaker.map(SpeakerId::as_str)).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// For enrolment as `speaker`, which a call that claimed someone else cannot be.
    pub async fn held_speech(&self, call: &CallId, speaker: &SpeakerId) -> Result<Vec<f32>, StoreError> {
        let query = sqlx::query("SELECT * FROM held_speech WHERE call_id = $1 AND expires_at > $2 ORDER BY id");
        let mut samples = Vec::new();
        for row in self.database.all(query.bind(call.as_str()).bind(now())).await? {
            if row.optional::<SpeakerId>("speaker")?.is_some_and(|claimed| claimed != *speaker) {
                return Err(Refusal::OtherClaim.into());
            }
            let (key, sealed) = (self.row_key(Keyed::HeldSpeech, &row)?, row.try_get::<Vec<u8>, _>("speech")?);
            samples.extend(key.open::<Vec<f32>>(Purpose::Speech { speaker: call.as_str() }, &sealed)?);
        }
        if samples.is_empty() { Err(Refusal::NoHeldSpeech.into()) } else { Ok(samples) }
    }

    pub async fn erase_held_speech(&self, call: &CallId) -> Result<(), StoreError> {
        let erase = sqlx::query("DELETE FROM held_speech WHERE call_id = $1").bind(call.as_str());
        if self.database.execute(erase).await? > 0 { self.scrub().await } else { Ok(()) }
    }

    pub async fn prune_held_speech(&self) -> Result<(), StoreError> {
        self.database.execute(sqlx::query("DELETE FROM held_speech WHERE expires_at <= $1").bind(now())).await.map(drop)
    }
}

/// Returns whether there was any.
pub(in crate::store) async fn erase_for(
    connection: &mut AnyConnection,
    speaker: &SpeakerId,
) -> Result<bool, StoreError> {
    let erase = sqlx::query("DELETE FROM held_speech WHERE speaker = $1").bind(speaker.as_str());
    Ok(erase.execute(connection).await?.rows_affected() > 0)
}
