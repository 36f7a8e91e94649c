//! Speakers, their kept speech and voiceprints, and the pool of own cohort speakers.

use std::time::{Duration, SystemTime};

use sqlx::SqliteConnection;
use uuid::Uuid;

use super::key::Purpose;
use super::{Store, StoreError, from_micros, to_micros};
use crate::bundle::{BundleVersion, Voiceprint};
use crate::call::MOST_OWN_SPEAKERS;
use crate::features::{KeptSpeech, duration_of};
use crate::ids::SpeakerId;

#[derive(Debug, Clone)]
pub struct SpeakerRecord {
    pub id: SpeakerId,
    pub speech: Duration,
    pub enrolled_at: SystemTime,
}

/// One enrolment of a speaker. Replacing the voiceprint makes another.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Enrolled {
    pub speaker: SpeakerId,
    enrolment: String,
}

fn speaker_id(stored: &str) -> Result<SpeakerId, StoreError> {
    stored.parse().map_err(|_| StoreError::Damaged("speaker id"))
}

impl Store {
    /// Stores a speaker whole or not at all. The kept speech is the truth; `voiceprint` saves a rebuild.
    pub async fn enrol(
        &self,
        speaker: &SpeakerId,
        speech: &[KeptSpeech],
        (bundle, voiceprint): (&BundleVersion, &Voiceprint),
        replace: bool,
    ) -> Result<SpeakerRecord, StoreError> {
        let enrolled = Enrolled { speaker: speaker.clone(), enrolment: Uuid::now_v7().to_string() };
        let (id, frames, now) = (speaker.as_str(), speech.iter().map(KeptSpeech::frames).sum(), SystemTime::now());
        let sealed = self.key.seal(Purpose::Speech { speaker: id }, speech);

        let mut transaction = self.write().await?;
        let was_enrolled = remove(&mut transaction, speaker).await?;
        if was_enrolled && !replace {
            return Err(StoreError::AlreadyEnrolled);
        }
        sqlx::query("INSERT INTO speakers VALUES ($1, $2, $3, $4)")
            .bind(id)
            .bind(&enrolled.enrolment)
            .bind(to_micros(now))
            .bind(frames as i64)
            .execute(&mut *transaction)
            .await?;
        sqlx::query("INSERT INTO speech VALUES ($1, $2)").bind(id).bind(sealed).execute(&mut *transaction).await?;
        self.insert_voiceprint(&mut transaction, &enrolled, bundle, voiceprint).await?;
        fill_pool(&mut transaction).await?;
        transaction.commit().await?;
        Ok(SpeakerRecord { id: speaker.clone(), speech: duration_of(frames), enrolled_at: now })
    }

    /// Returns whether there was such a speaker.
    pub async fn delete_speaker(&self, speaker: &SpeakerId) -> Result<bool, StoreError> {
        let mut transaction = self.write().await?;
        let was_enrolled = remove(&mut transaction, speaker).await?;
        fill_pool(&mut transaction).await?;
        transaction.commit().await?;
        // `secure_delete` has zeroed the pages, but the write-ahead log still holds their old contents.
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.writer).await?;
        Ok(was_enrolled)
    }

    /// Up to `most` speakers whose ids come after `after`.
    pub async fn speakers(&self, after: &str, most: u32) -> Result<Vec<SpeakerRecord>, StoreError> {
        let query = "SELECT id, speech_frames, enrolled_at FROM speakers WHERE id > $1 ORDER BY id LIMIT $2";
        let rows: Vec<(String, i64, i64)> =
            sqlx::query_as(query).bind(after).bind(most).fetch_all(&self.readers).await?;
        let record = |(id, frames, at): (String, i64, i64)| {
            Ok(SpeakerRecord {
                id: speaker_id(&id)?,
                speech: duration_of(frames as usize),
                enrolled_at: from_micros(at),
            })
        };
        rows.into_iter().map(record).collect()
    }

    /// An enrolled speaker's voiceprint for `bundle`, which is `None` until it has been built.
    pub async fn voiceprint(
        &self,
        speaker: &SpeakerId,
        bundle: &BundleVersion,
    ) -> Result<Option<(Enrolled, Option<Voiceprint>)>, StoreError> {
        let query = "SELECT enrolment, sealed FROM speakers
                     LEFT JOIN voiceprints ON speaker = id AND bundle = $2 WHERE id = $1";
        let row: Option<(String, Option<Vec<u8>>)> =
            sqlx::query_as(query).bind(speaker.as_str()).bind(&bundle.0).fetch_optional(&self.readers).await?;
        let Some((enrolment, sealed)) = row else { return Ok(None) };
        let purpose = Purpose::Voiceprint { speaker: speaker.as_str(), bundle: &bundle.0 };
        // A damaged voiceprint is as good as none, since the kept speech can make another.
        let voiceprint = sealed.and_then(|sealed| self.key.open(purpose, &sealed).ok());
        Ok(Some((Enrolled { speaker: speaker.clone(), enrolment }, voiceprint)))
    }

    pub async fn kept_speech(&self, speaker: &SpeakerId) -> Result<Option<(Enrolled, Vec<KeptSpeech>)>, StoreError> {
        let query = "SELECT enrolment, sealed FROM speakers JOIN speech ON speaker = id WHERE id = $1";
        let row: Option<(String, Vec<u8>)> =
            sqlx::query_as(query).bind(speaker.as_str()).fetch_optional(&self.readers).await?;
        let Some((enrolment, sealed)) = row else { return Ok(None) };
        let speech = self.key.open(Purpose::Speech { speaker: speaker.as_str() }, &sealed)?;
        Ok(Some((Enrolled { speaker: speaker.clone(), enrolment }, speech)))
    }

    /// Keeps a rebuilt voiceprint, unless its speech has been replaced or deleted meanwhile.
    pub async fn add_voiceprint(
        &self,
        enrolled: &Enrolled,
        bundle: &BundleVersion,
        voiceprint: &Voiceprint,
    ) -> Result<(), StoreError> {
        self.insert_voiceprint(&mut *self.writer.acquire().await?, enrolled, bundle, voiceprint).await
    }

    async fn insert_voiceprint(
        &self,
        connection: &mut SqliteConnection,
        enrolled: &Enrolled,
        bundle: &BundleVersion,
        voiceprint: &Voiceprint,
    ) -> Result<(), StoreError> {
        let purpose = Purpose::Voiceprint { speaker: enrolled.speaker.as_str(), bundle: &bundle.0 };
        sqlx::query(
            "INSERT INTO voiceprints SELECT id, $2, $3 FROM speakers WHERE enrolment = $1
             ON CONFLICT (speaker, bundle) DO UPDATE SET sealed = $3",
        )
        .bind(&enrolled.enrolment)
        .bind(&bundle.0)
        .bind(self.key.seal(purpose, voiceprint))
        .execute(connection)
        .await?;
        Ok(())
    }

    pub async fn pool_version(&self) -> Result<u64, StoreError> {
        Ok(sqlx::query_scalar("SELECT pool_version FROM state").fetch_one(&self.readers).await?)
    }

    pub async fn pool_members(&self) -> Result<Vec<Enrolled>, StoreError> {
        // CROSS JOIN makes SQLite walk the small table, however many speakers there are.
        let query = "SELECT id, enrolment FROM pool CROSS JOIN speakers WHERE id = speaker ORDER BY speaker";
        let rows: Vec<(String, String)> = sqlx::query_as(query).fetch_all(&self.readers).await?;
        rows.into_iter().map(|(id, enrolment)| Ok(Enrolled { speaker: speaker_id(&id)?, enrolment })).collect()
    }
}

async fn remove(connection: &mut SqliteConnection, speaker: &SpeakerId) -> Result<bool, StoreError> {
    sqlx::query(
        "UPDATE state SET pool_version = pool_version + 1 WHERE EXISTS (SELECT 1 FROM pool WHERE speaker = $1)",
    )
    .bind(speaker.as_str())
    .execute(&mut *connection)
    .await?;
    let deleted = sqlx::query("DELETE FROM speakers WHERE id = $1").bind(speaker.as_str()).execute(connection).await?;
    Ok(deleted.rows_affected() > 0)
}

/// Gives any free places in the pool to the speakers who enrolled last.
async fn fill_pool(connection: &mut SqliteConnection) -> Result<(), StoreError> {
    let added = sqlx::query(
        "INSERT INTO pool SELECT id FROM speakers WHERE id NOT IN (SELECT speaker FROM pool)
         ORDER BY enrolment DESC LIMIT (SELECT MAX(0, $1 - COUNT(*)) FROM pool)",
    )
    .bind(MOST_OWN_SPEAKERS as i64)
    .execute(&mut *connection)
    .await?;
    if added.rows_affected() > 0 {
        sqlx::query("UPDATE state SET pool_version = pool_version + 1").execute(connection).await?;
    }
    Ok(())
}
