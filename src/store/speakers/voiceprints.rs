//! Kept speech, and the voiceprints that are built from it for each bundle.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::enrolled::{Enrolled, SpeakerSpeech};
use super::fingerprints::Fingerprints;
use super::records::SpeakerState;
use crate::bundle::{BundleVersion, Voiceprint};
use crate::features::Fingerprint;
use crate::ids::SpeakerId;
use crate::store::crypto::purpose::Purpose;
use crate::store::crypto::sealing::Sealable;
use crate::store::database::columns::Columns;
use crate::store::database::connections::{Query, pause_between_batches, with_timeout};
use crate::store::error::StoreError;
use crate::store::handle::Store;

const PRUNED_AT_ONCE: i64 = 100;
/// The active bundle's voiceprints are kept, and so are the last one's, so that a rollback is quick.
const BUNDLES_KEPT_READY: u32 = 2;

/// What a call needs to know of a speaker.
pub struct StoredVoice {
    pub enrolled: Enrolled,
    pub state: SpeakerState,
    /// Absent until it has been built for the bundle.
    pub voiceprint: Option<Voiceprint>,
    /// Covers the speaker's enrolment audio and their last calls.
    pub recent_calls: Fingerprint,
}

/// A speaker as [`Store::scan_speakers`] finds them.
pub struct ScannedSpeaker {
    pub speaker: SpeakerId,
    pub enrolment: String,
    pub has_voiceprint: bool,
}

impl Store {
    fn enrolled(&self, row: &AnyRow) -> Result<Enrolled, StoreError> {
        Ok(Enrolled {
            speaker: row.parsed("id")?,
            enrolment: row.try_get("enrolment")?,
            enrolled_at: row.try_get("enrolled_at")?,
            key: self.speaker_key(row)?,
        })
    }

    pub async fn voice(&self, speaker: &SpeakerId, bundle: &BundleVersion) -> Result<Option<StoredVoice>, StoreError> {
        let query = sqlx::query(
            "SELECT speakers.*, voiceprints.sealed AS voiceprint FROM speakers
             LEFT JOIN voiceprints ON speaker = id AND bundle = $2 WHERE id = $1",
        );
        let row = self.database.optional(query.bind(speaker.as_str()).bind(&bundle.0)).await?;
        let Some(row) = row else { return Ok(None) };
        let enrolled = self.enrolled(&row)?;
        let voiceprint = voiceprint_in(&row, &enrolled, bundle);
        let fingerprints =
            async { Fingerprints::read(&mut *self.database.reader().await?, speaker, &enrolled.key).await };
        let recent_calls = with_timeout(fingerprints).await?.joined();
        Ok(Some(StoredVoice { enrolled, state: self.speaker_record(&row)?.state, voiceprint, recent_calls }))
    }

    pub async fn kept_speech(&self, speaker: &SpeakerId) -> Result<Option<(Enrolled, SpeakerSpeech)>, StoreError> {
        let query =
            "SELECT speakers.*, speech.sealed AS speech FROM speakers JOIN speech ON speaker = id WHERE id = $1";
        let Some(row) = self.database.optional(sqlx::query(query).bind(speaker.as_str())).await? else {
            return Ok(None);
        };
        let (enrolled, sealed) = (self.enrolled(&row)?, row.try_get::<Vec<u8>, _>("speech")?);
        let speech = enrolled.key.open(Purpose::Speech { speaker: speaker.as_str() }, &sealed)?;
        Ok(Some((enrolled, speech)))
    }

    /// Keeps a rebuilt voiceprint, unless its speech has changed or gone meanwhile. It needs no lock: a voiceprint that
    /// races with a change is sealed with the speaker's old key, so it never opens.
    pub async fn add_voiceprint(
        &self,
        enrolled: &Enrolled,
        bundle: &BundleVersion,
        voiceprint: &Voiceprint,
    ) -> Result<(), StoreError> {
        self.database.execute(insert_voiceprint(enrolled, bundle, voiceprint)).await.map(drop)
    }

    /// Lists up to `most` speakers whose enrolment ids follow `after`.
    pub async fn scan_speakers(
        &self,
        bundle: &BundleVersion,
        after: &str,
        most: u32,
    ) -> Result<Vec<ScannedSpeaker>, StoreError> {
        let query = sqlx::query(
            "SELECT id, enrolment, (SELECT COUNT(*) FROM voiceprints WHERE speaker = id AND bundle = $1) AS built
             FROM speakers WHERE enrolment > $2 ORDER BY enrolment LIMIT $3",
        );
        let rows = self.database.all(query.bind(&bundle.0).bind(after).bind(i64::from(most))).await?;
        let entry = |row: &AnyRow| {
            Ok(ScannedSpeaker {
                speaker: row.parsed("id")?,
                enrolment: row.try_get("enrolment")?,
                has_voiceprint: row.try_get::<i64, _>("built")? > 0,
            })
        };
        rows.iter().map(entry).collect()
    }

    /// Up to `most` speakers whose ids follow `after`, each with their voiceprint if it has been built for `bundle`.
    pub async fn voiceprints(
        &self,
        bundle: &BundleVersion,
        after: &str,
        most: u32,
    ) -> Result<Vec<(SpeakerId, Option<Voiceprint>)>, StoreError> {
        let query = sqlx::query(
            "SELECT speakers.*, voiceprints.sealed AS voiceprint FROM speakers
             LEFT JOIN voiceprints ON speaker = id AND bundle = $1 WHERE id > $2 ORDER BY id LIMIT $3",
        );
        let rows = self.database.all(query.bind(&bundle.0).bind(after).bind(i64::from(most))).await?;
        let voiceprint =
            |row: &AnyRow| self.enrolled(row).ok().and_then(|enrolled| voiceprint_in(row, &enrolled, bundle));
        rows.iter().map(|row| Ok((row.parsed("id")?, voiceprint(row)))).collect()
    }

    /// Deletes the voiceprints of retired bundles, and those in a layout that this version does not read.
    pub async fn prune_voiceprints(&self) -> Result<(), StoreError> {
        // Unlike `<>`, two ranges can use the index.
        let unreadable = "DELETE FROM voiceprints WHERE (speaker, bundle) IN
                          (SELECT speaker, bundle FROM voiceprints WHERE layout < $1 OR layout > $1 LIMIT $2)";
        let layout = i64::from(Voiceprint::LAYOUT);
        while self.database.execute(sqlx::query(unreadable).bind(layout).bind(PRUNED_AT_ONCE)).await? > 0 {
            pause_between_batches().await;
        }
        let mut bundle = String::new();
        let next =
            |after| sqlx::query("SELECT bundle FROM voiceprints WHERE bundle > $1 ORDER BY 1 LIMIT 1").bind(after);
        while let Some(row) = self.database.optional(next(bundle)).await? {
            bundle = row.try_get("bundle")?;
            let some = "DELETE FROM voiceprints WHERE bundle = $1
                        AND speaker IN (SELECT speaker FROM voiceprints WHERE bundle = $1 LIMIT $2)";
            while self.activations(BUNDLES_KEPT_READY).await?.iter().all(|kept| kept.version.0 != bundle)
                && self.database.execute(sqlx::query(some).bind(&bundle).bind(PRUNED_AT_ONCE)).await? > 0
            {
                pause_between_batches().await;
            }
        }
        Ok(())
    }
}

/// A voiceprint that is damaged or has another layout counts as absent, and is rebuilt from the kept speech.
fn voiceprint_in(row: &AnyRow, enrolled: &Enrolled, bundle: &BundleVersion) -> Option<Voiceprint> {
    let purpose = Purpose::Voiceprint { speaker: enrolled.speaker.as_str(), bundle: &bundle.0 };
    enrolled.key.open(purpose, row.try_get::<Option<&[u8]>, _>("voiceprint").ok()??).ok()
}

pub fn insert_voiceprint(enrolled: &Enrolled, bundle: &BundleVersion, voiceprint: &Voiceprint) -> Query<'static> {
    let purpose = Purpose::Voiceprint { speaker: enrolled.speaker.as_str(), bundle: &bundle.0 };
    sqlx::query(
        "INSERT INTO voiceprints SELECT id, $2, $3, $4 FROM speakers WHERE enrolment = $1
         ON CONFLICT (speaker, bundle) DO UPDATE SET sealed = $3, layout = $4",
    )
    .bind(enrolled.enrolment.clone())
    .bind(bundle.0.clone())
    .bind(enrolled.key.seal(purpose, voiceprint))
    .bind(i64::from(Voiceprint::LAYOUT))
}
