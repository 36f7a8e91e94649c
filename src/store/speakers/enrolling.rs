//! Stores a speaker's speech, whole or not at all.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;
use uuid::Uuid;

use super::erasure::{ErasureCause, erase, last_erasure};
use super::pool;
use super::voiceprints::{Enrolled, insert_voiceprint};
use crate::bundle::{BundleVersion, Voiceprint};
use crate::features::{Fingerprint, KeptSpeech};
use crate::ids::SpeakerId;
use crate::store::audit::log::{Action, log};
use crate::store::crypto::key::{Key, Purpose};
use crate::store::database::columns::{micros, now};
use crate::store::database::connections::promptly;
use crate::store::{Refusal, SpeakerRecord, SpeakerState, Store, StoreError};

/// The truth that any bundle's voiceprint is built from.
#[derive(Clone, Serialize, Deserialize)]
pub struct SpeakerSpeech {
    pub recordings: Vec<KeptSpeech>,
    /// How many of them the enrolment gave. The rest were added later.
    pub from_enrolment: usize,
}

pub enum Change {
    New,
    /// As `New`, but not for someone whose voiceprint was once erased.
    Import,
    /// As `New`, for a load test's speaker.
    Synthetic,
    /// As `New` where there is nothing to replace.
    Replace,
    /// More speech for the enrolment that was read, if there was one.
    Add(Option<Enrolled>),
}

/// Leave to make a change, as the store stood before any audio came.
pub struct Permit {
    pub speaker: SpeakerId,
    change: Change,
    last_erased: Option<SystemTime>,
}

impl Store {
    /// Refuses early what [`Self::enrol`] would refuse, so that no audio is processed for nothing.
    pub async fn permit(&self, speaker: SpeakerId, change: Change) -> Result<Permit, StoreError> {
        promptly(async {
            let mut connection = self.database.reader().await?;
            let last_erased = last_erasure(&mut connection, &speaker).await?.map(|erasure| erasure.erased_at);
            self.allow(&mut connection, &speaker, &change).await?;
            Ok(Permit { speaker, change, last_erased })
        })
        .await
    }

    /// Returns the speaker as they stand.
    async fn allow(
        &self,
        connection: &mut AnyConnection,
        speaker: &SpeakerId,
        change: &Change,
    ) -> Result<Option<SpeakerRecord>, StoreError> {
        use SpeakerState::{Enrolled, Expired, Locked, OptedOut};
        let record = self.speaker_in(connection, speaker).await?;
        let refusal = match (record.as_ref().map(|record| record.state), change) {
            (Some(OptedOut), _) => Refusal::OptedOut,
            (Some(Enrolled), Change::New | Change::Import | Change::Synthetic) => Refusal::AlreadyEnrolled,
            (Some(Locked), _) => Refusal::Locked,
            (Some(Expired), Change::Add(_)) => Refusal::Expired,
            (None, Change::Add(_)) => Refusal::NoSuchSpeaker,
            (Some(Expired), Change::Import) => Refusal::Erased,
            (None, Change::Import) if last_erasure(connection, speaker).await?.is_some() => Refusal::Erased,
            _ => return Ok(record),
        };
        Err(refusal.into())
    }

    /// `voiceprint` is the speech's, and saves a rebuild. `heard` is of all the new audio, whether it is kept or not.
    pub async fn enrol(
        &self,
        Permit { speaker, change, last_erased }: &Permit,
        (speech, heard): (&SpeakerSpeech, &Fingerprint),
        (bundle, voiceprint): (&BundleVersion, &Voiceprint),
        consent_at: Option<SystemTime>,
    ) -> Result<SpeakerRecord, StoreError> {
        let (id, key) = (speaker.as_str(), Key::random());
        let sealed_speech = key.seal(Purpose::Speech { speaker: id }, speech);
        let frames = KeptSpeech::total_frames(&speech.recordings);

        let mut transaction = self.database.change().await?;
        let before = self.allow(&mut transaction, speaker, change).await?;
        // Speech that was on its way during a delete must not undo it.
        if last_erasure(&mut transaction, speaker).await?.map(|erasure| erasure.erased_at) != *last_erased {
            return Err(Refusal::ChangedMeanwhile.into());
        }
        let has_voiceprint = before.as_ref().is_some_and(|before| before.enrolled_at.is_some());
        let kept_consent = before.filter(|before| before.state == SpeakerState::Enrolled).and_then(|b| b.consent_at);
        let fingerprints = self.earlier_fingerprints(&mut transaction, speaker).await?;
        let (action, enrolled_at) = match change {
            Change::Add(earlier) => {
                let earlier = earlier.as_ref().ok_or(Refusal::ChangedMeanwhile)?;
                let same = sqlx::query("UPDATE speakers SET used_at = used_at WHERE enrolment = $1 RETURNING id");
                same.bind(&earlier.enrolment)
                    .fetch_optional(&mut *transaction)
                    .await?
                    .ok_or(Refusal::ChangedMeanwhile)?;
                let stale = sqlx::query("DELETE FROM voiceprints WHERE speaker = $1").bind(id);
                stale.execute(&mut *transaction).await?;
                pool::note_change(&mut transaction, speaker).await?;
                (Action::AddSpeech, earlier.enrolled_at)
            }
            _ if has_voiceprint => (Action::Replace, erase(&mut transaction, speaker, ErasureCause::Replaced).await?),
            // Never before the last erasure, whatever another trainer's clock said.
            _ => (Action::Enrol, last_erased.map_or(0, micros).max(now())),
        };
        let master = self.current_key(&mut transaction).await?;
        let enrolled = Enrolled { speaker: speaker.clone(), enrolment: Uuid::new_v4().to_string(), enrolled_at, key };
        let row = sqlx::query(
            "INSERT INTO speakers VALUES ($1, $2, $3, $4, $5, $6, NULL, $7, $8, NULL, $9) ON CONFLICT (id) DO UPDATE
             SET enrolment = $2, speech_frames = $4, consent_at = $5, used_at = $6, key_id = $7, sealed = $8
             RETURNING *",
        )
        .bind(id)
        .bind(&enrolled.enrolment)
        .bind(enrolled_at)
        .bind(frames as i64)
        .bind(consent_at.or(kept_consent).map(micros))
        .bind(now())
        .bind(master.id())
        .bind(master.seal(Purpose::SpeakerKey { speaker: id }, &enrolled.key))
        .bind(i64::from(matches!(change, Change::Synthetic)))
        .fetch_one(&mut *transaction)
        .await?;
        let insert = sqlx::query("INSERT INTO speech VALUES ($1, $2) ON CONFLICT (speaker) DO UPDATE SET sealed = $2");
        insert.bind(id).bind(sealed_speech).execute(&mut *transaction).await?;
        insert_voiceprint(&enrolled, bundle, voiceprint).execute(&mut *transaction).await?;
        fingerprints.with_enrolment(heard).write(&mut transaction, (speaker, &enrolled.key)).await?;
        pool::fill(&mut transaction).await?;
        let record = self.speaker_record(&row)?;
        let detail = format!("{:.1} s of speech kept", record.speech.as_secs_f32());
        log(&mut transaction, action, Some(speaker), &detail).await?;
        transaction.commit().await?;
        if has_voiceprint {
            self.scrub().await?;
        }
        Ok(record)
    }
}
