//! A call's audio, kept for a short time in case it is to be enrolled.

use std::time::{Duration, SystemTime};

use sqlx::{AnyConnection, Row};

use crate::ids::{CallId, SpeakerId};
use crate::store::audit::ids::Stamp;
use crate::store::crypto::key::Key;
use crate::store::crypto::master_keys::KeyedTable;
use crate::store::crypto::purpose::Purpose;
use crate::store::database::columns::{Columns, micros, now};
use crate::store::database::connections::{lock_name, with_timeout};
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;
use crate::store::speakers::tombstones::{Erasure, ErasureCause, last_erasure};

/// The next stretch of a call's speech.
pub struct HeldPiece<'a> {
    pub call: &'a CallId,
    /// The speaker that the call has claimed so far.
    pub speaker: Option<&'a SpeakerId>,
    pub samples: Vec<f32>,
    pub call_began: SystemTime,
    /// How long the piece is kept.
    pub lifetime: Duration,
}

impl Store {
    /// Adds a piece to the call's speech, and assigns all of that speech to the claimed speaker. If they have opted
    /// out, or were deleted since the call began, it is all erased instead.
    pub async fn hold_speech(&self, piece: HeldPiece<'_>) -> Result<(), StoreError> {
        let HeldPiece { call, speaker, samples, call_began, lifetime } = piece;
        let (id, key) = (Stamp::now().id, Key::random());
        let speech = key.seal(Purpose::Speech { speaker: call.as_str() }, &samples);
        let current_key = async || self.current_key(&mut *self.database.reader().await?).await;
        let sealed_by = |master: &Key| master.seal(KeyedTable::HeldSpeech.purpose(&id), &key);
        with_timeout(async {
            let (master, mut transaction) = (current_key().await?, self.database.begin().await?);
            if let Some(speaker) = speaker {
                lock_name(&mut transaction, speaker.as_str()).await?;
                let is_unwanted = |last: Erasure| {
                    last.cause == ErasureCause::OptedOut
                        || (last.cause == ErasureCause::Deleted && last.erased_at >= call_began)
                };
                if last_erasure(&mut transaction, speaker).await?.is_some_and(is_unwanted) {
                    drop(transaction);
                    return self.erase_held_speech(call).await;
                }
            }
            if !samples.is_empty() {
                let insert = sqlx::query("INSERT INTO held_speech VALUES ($1, $2, NULL, $3, $4, $5, $6)");
                let insert = insert.bind(&id).bind(call.as_str()).bind(micros(SystemTime::now() + lifetime));
                insert.bind(master.id()).bind(sealed_by(&master)).bind(speech).execute(&mut *transaction).await?;
            }
            let name = sqlx::query("UPDATE held_speech SET speaker = $2 WHERE call_id = $1 AND speaker IS NULL");
            name.bind(call.as_str()).bind(speaker.map(SpeakerId::as_str)).execute(&mut *transaction).await?;
            transaction.commit().await?;

            // A rotation that began meanwhile may have looked for rows under the old key before this one was there.
            let latest = current_key().await?;
            if latest.id() != master.id() {
                let reseal = sqlx::query("UPDATE held_speech SET key_id = $2, sealed = $3 WHERE id = $1");
                self.database.execute(reseal.bind(&id).bind(latest.id()).bind(sealed_by(&latest))).await?;
            }
            Ok(())
        })
        .await
    }

    /// Reads a call's speech to enrol it as `speaker`, and refuses if the call claimed someone else. With no speaker, it
    /// is for the watchlist, and any claim will do.
    pub async fn held_speech(&self, call: &CallId, speaker: Option<&SpeakerId>) -> Result<Vec<f32>, StoreError> {
        let query = sqlx::query("SELECT * FROM held_speech WHERE call_id = $1 AND expires_at > $2 ORDER BY id");
        let mut samples = Vec::new();
        for row in self.database.all(query.bind(call.as_str()).bind(now())).await? {
            if row.optional::<SpeakerId>("speaker")?.zip(speaker).is_some_and(|(claimed, speaker)| claimed != *speaker)
            {
                return Err(Refusal::OtherClaim.into());
            }
            let (key, sealed) = (self.row_key(KeyedTable::HeldSpeech, &row)?, row.try_get::<Vec<u8>, _>("speech")?);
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

/// Erases the speech of every call that claimed `speaker`, and returns whether there was any.
pub async fn erase_for(connection: &mut AnyConnection, speaker: &SpeakerId) -> Result<bool, StoreError> {
    // A piece that is being stored now either comes before this, or sees the erasure.
    lock_name(connection, speaker.as_str()).await?;
    let erase = sqlx::query("DELETE FROM held_speech WHERE speaker = $1").bind(speaker.as_str());
    Ok(erase.execute(connection).await?.rows_affected() > 0)
}
