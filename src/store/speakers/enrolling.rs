//! Stores a speaker's speech, whole or not at all.

use std::time::SystemTime;

use sqlx::AnyConnection;
use uuid::Uuid;

use super::enrolled::{Enrolled, SpeakerSpeech};
use super::erasure::erase;
use super::pool;
use super::records::{SpeakerRecord, SpeakerState};
use super::tombstones::{ErasureCause, last_erasure};
use super::voiceprints::insert_voiceprint;
use crate::bundle::{BundleVersion, Voiceprint};
use crate::features::{Fingerprint, KeptSpeech};
use crate::ids::SpeakerId;
use crate::store::audit::entry::{Action, entry, log};
use crate::store::crypto::key::Key;
use crate::store::crypto::purpose::Purpose;
use crate::store::database::columns::{micros, now};
use crate::store::database::connections::with_timeout;
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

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

/// Shows that a change was allowed before its audio came, and lets the store notice an erasure since then.
pub struct Permit {
    pub speaker: SpeakerId,
    change: Change,
    last_erased: Option<SystemTime>,
}

/// What an enrolment stores.
pub struct NewSpeech<'a> {
    /// All of the speaker's speech, including any that was stored earlier and is to stay.
    pub speech: &'a SpeakerSpeech,
    /// Covers all of the new audio, since the parts that were not kept could be replayed too.
    pub fingerprint: &'a Fingerprint,
    /// The bundle that `voiceprint` was built for.
    pub bundle: &'a BundleVersion,
    pub voiceprint: &'a Voiceprint,
    pub consent_at: Option<SystemTime>,
    /// How the speaker's identity was confirmed, where speech is added without a match.
    pub confirmation: Option<&'a str>,
    /// Another speaker who has this voice.
    pub same_voice: Option<&'a SpeakerId>,
}

impl Store {
    pub async fn log_refused_enrolment(&self, speaker: &SpeakerId, cause: &str) -> Result<(), StoreError> {
        self.database.execute(entry(Action::RefuseEnrolment, Some(speaker), None, cause)).await.map(drop)
    }

    /// Refuses early what [`Self::enrol`] would refuse, so that no audio is processed for nothing.
    pub async fn permit(&self, speaker: SpeakerId, change: Change) -> Result<Permit, StoreError> {
        with_timeout(async {
            let mut connection = self.database.reader().await?;
            let last_erased = last_erasure(&mut connection, &speaker).await?.map(|erasure| erasure.erased_at);
            self.check_change(&mut connection, &speaker, &change).await?;
            Ok(Permit { speaker, change, last_erased })
        })
        .await
    }

    /// Refuses a change that the speaker's state rules out, and otherwise returns their present record.
    async fn check_change(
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

    /// Makes the change that the permit is for, unless the speaker's state has since ruled it out.
    pub async fn enrol(
        &self,
        Permit { speaker, change, last_erased }: &Permit,
        NewSpeech { speech, fingerprint, bundle, voiceprint, consent_at, confirmation, same_voice }: NewSpeech<'_>,
    ) -> Result<SpeakerRecord, StoreError> {
        let (id, key) = (speaker.as_str(), Key::random());
        let sealed_speech = key.seal(Purpose::Speech { speaker: id }, speech);
        let frames = KeptSpeech::total_frames(&speech.recordings);

        let mut transaction = self.database.begin_exclusive().await?;
        let before = self.check_change(&mut transaction, speaker, change).await?;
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
                (
                    if confirmation.is_some() { Action::AddConfirmedSpeech } else { Action::AddSpeech },
                    earlier.enrolled_at,
                )
            }
            _ if has_voiceprint => (Action::Replace, erase(&mut transaction, speaker, ErasureCause::Replaced).await?),
            // The enrolment must sort after the last erasure, even if another trainer's clock is ahead.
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
        fingerprints.with_enrolment(fingerprint).write(&mut transaction, speaker, &enrolled.key).await?;
        pool::fill(&mut transaction).await?;
        let record = self.speaker_record(&row)?;
        let mut detail = format!("{:.1} s of speech kept", record.speech.as_secs_f32());
        detail.extend(confirmation.map(|how| format!("; confirmed by: {how}")));
        log(&mut transaction, action, Some(speaker), &detail).await?;
        if let Some(other) = same_voice {
            log(&mut transaction, Action::SameVoice, Some(speaker), other.as_str()).await?;
        }
        transaction.commit().await?;
        if has_voiceprint {
            self.scrub().await?;
        }
        Ok(record)
    }
}
