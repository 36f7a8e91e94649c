//! Takes a person's biometric data out of the store, and remembers that it did.

use sqlx::{AnyConnection, Row};

use super::pool;
use super::records::SpeakerState;
use super::tombstones::{Erasure, ErasureCause, KEEP_LOCK, erasure, last_erasure};
use crate::ids::SpeakerId;
use crate::store::audit::entry::{Action, log};
use crate::store::calls::held_speech;
use crate::store::database::columns::{Columns, micros, now};
use crate::store::database::connections::{Transaction, pause_between_batches};
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

const EXPIRED_AT_ONCE: i64 = 50;

/// What came of applying erasures.
#[derive(Default)]
pub struct Applied {
    /// How many the store had missed.
    pub missed: u64,
    /// Ids that the store had never heard of. Their erasures are recorded all the same.
    pub unknown: Vec<SpeakerId>,
}

impl Store {
    /// Erases a speaker, even one who has only held speech. It does not lift an opt-out.
    pub async fn delete_speaker(&self, speaker: &SpeakerId) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        let state = self.speaker_in(&mut transaction, speaker).await?.map(|record| record.state);
        if !held_speech::erase_for(&mut transaction, speaker).await? && state.is_none() {
            return Err(Refusal::NoSuchSpeaker.into());
        }
        if state != Some(SpeakerState::OptedOut) {
            erase(&mut transaction, speaker, ErasureCause::Deleted).await?;
        }
        log(&mut transaction, Action::Delete, Some(speaker), "").await?;
        self.finish_erasing(transaction).await
    }

    /// Erases a speaker and blocks their enrolment, even if they never enrolled.
    pub async fn opt_out(&self, speaker: &SpeakerId) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        erase(&mut transaction, speaker, ErasureCause::OptedOut).await?;
        log(&mut transaction, Action::OptOut, Some(speaker), "").await?;
        self.finish_erasing(transaction).await
    }

    pub async fn opt_in(&self, speaker: &SpeakerId) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        let last = last_erasure(&mut transaction, speaker).await?;
        last.filter(|last| last.cause == ErasureCause::OptedOut).ok_or(Refusal::NotOptedOut)?;
        let at = erase(&mut transaction, speaker, ErasureCause::Deleted).await?;
        let note = sqlx::query("UPDATE erasures SET opted_in_at = $2 WHERE speaker = $1");
        note.bind(speaker.as_str()).bind(at).execute(&mut *transaction).await?;
        log(&mut transaction, Action::OptIn, Some(speaker), "").await?;
        Ok(transaction.commit().await?)
    }

    /// Erases everyone whose voiceprint has gone unused since the time `since`, and returns how many.
    pub(in crate::store) async fn expire_unused(&self, since: i64) -> Result<u64, StoreError> {
        let mut expired = 0;
        loop {
            let mut transaction = self.database.begin_exclusive().await?;
            let unused = sqlx::query("SELECT id, locked_at FROM speakers WHERE used_at < $1 ORDER BY used_at LIMIT $2");
            let rows = unused.bind(since).bind(EXPIRED_AT_ONCE).fetch_all(&mut *transaction).await?;
            if rows.is_empty() {
                return Ok(expired);
            }
            for row in &rows {
                let speaker = row.parsed("id")?;
                erase(&mut transaction, &speaker, ErasureCause::Expired).await?;
                let lock = sqlx::query(KEEP_LOCK).bind(row.try_get::<Option<i64>, _>("locked_at")?);
                lock.bind(speaker.as_str()).execute(&mut *transaction).await?;
                log(&mut transaction, Action::Expire, Some(&speaker), "").await?;
            }
            self.finish_erasing(transaction).await?;
            expired += rows.len() as u64;
            pause_between_batches().await;
        }
    }

    /// Up to `most` speakers' last erasures, from the ids after `after`.
    pub async fn erasures(&self, after: &str, most: u32) -> Result<Vec<Erasure>, StoreError> {
        let query = sqlx::query("SELECT * FROM erasures WHERE speaker > $1 ORDER BY speaker LIMIT $2");
        self.database.all(query.bind(after).bind(i64::from(most))).await?.iter().map(erasure).collect()
    }

    /// Makes a restored store follow erasures that it missed. What was enrolled after an erasure stays, unless it
    /// is an opt-out, and no opt-out is lifted.
    pub async fn apply_erasures(&self, erasures: &[Erasure]) -> Result<Applied, StoreError> {
        let (mut transaction, mut applied) = (self.database.begin_exclusive().await?, Applied::default());
        for Erasure { speaker, cause, erased_at } in erasures {
            let (last, at) = (last_erasure(&mut transaction, speaker).await?, micros(*erased_at));
            let enrolled_at = enrolled_at(&mut transaction, speaker).await?;
            // Anyone may opt out, whether or not they ever enrolled.
            let is_unknown = last.is_none() && enrolled_at.is_none() && *cause != ErasureCause::OptedOut;
            applied.unknown.extend(is_unknown.then(|| speaker.clone()));
            let is_missed = match last {
                Some(Erasure { cause: ErasureCause::OptedOut, .. }) => false,
                _ if *cause == ErasureCause::OptedOut => {
                    let lifted = sqlx::query("SELECT 1 FROM erasures WHERE speaker = $1 AND opted_in_at >= $2");
                    lifted.bind(speaker.as_str()).bind(at).fetch_optional(&mut *transaction).await?.is_none()
                }
                Some(last) if last.erased_at >= *erased_at => false,
                _ => enrolled_at < Some(at),
            };
            if is_missed {
                erase_as_of(&mut transaction, speaker, *cause, at).await?;
                log(&mut transaction, Action::EraseAgain, Some(speaker), cause.into()).await?;
                applied.missed += u64::from(!is_unknown);
            }
        }
        self.finish_erasing(transaction).await?;
        Ok(applied)
    }

    async fn finish_erasing(&self, mut transaction: Transaction) -> Result<(), StoreError> {
        pool::fill(&mut transaction).await?;
        transaction.commit().await?;
        self.scrub().await
    }
}

async fn enrolled_at(connection: &mut AnyConnection, speaker: &SpeakerId) -> Result<Option<i64>, StoreError> {
    let query = sqlx::query("SELECT enrolled_at FROM speakers WHERE id = $1").bind(speaker.as_str());
    Ok(query.fetch_optional(connection).await?.map(|row| row.try_get(0)).transpose()?)
}

/// Returns the erasure's time, which is after the enrolment's whatever another trainer's clock said.
pub async fn erase(
    connection: &mut AnyConnection,
    speaker: &SpeakerId,
    cause: ErasureCause,
) -> Result<i64, StoreError> {
    let at = now().max(enrolled_at(connection, speaker).await?.unwrap_or(0) + 1);
    erase_as_of(connection, speaker, cause, at).await.map(|()| at)
}

async fn erase_as_of(
    connection: &mut AnyConnection,
    speaker: &SpeakerId,
    cause: ErasureCause,
    at: i64,
) -> Result<(), StoreError> {
    pool::note_change(connection, speaker).await?;
    held_speech::erase_for(connection, speaker).await?;
    sqlx::query("DELETE FROM speakers WHERE id = $1").bind(speaker.as_str()).execute(&mut *connection).await?;
    sqlx::query(
        "INSERT INTO erasures VALUES ($1, $2, $3, NULL, NULL)
         ON CONFLICT (speaker) DO UPDATE SET cause = $2, erased_at = $3, locked_at = NULL",
    )
    .bind(speaker.as_str())
    .bind(<&str>::from(cause))
    .bind(at)
    .execute(connection)
    .await?;
    Ok(())
}
