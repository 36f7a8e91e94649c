//! Gathers all that is held about one person.

use std::time::Duration;

use sqlx::Row;

use super::fingerprints::Fingerprints;
use super::records::SpeakerRecord;
use super::tombstones::{Erasure, last_erasure};
use crate::features::{KeptSpeech, duration_of};
use crate::ids::{CallId, SpeakerId};
use crate::store::audit::entry::{Action, entry};
use crate::store::audit::events::{AuditEvent, AuditFilter};
use crate::store::calls::attempts::PastAttempt;
use crate::store::database::columns::{Columns, now};
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

const EVENTS_AT_ONCE: u32 = 1000;

#[derive(Default)]
pub struct SpeakerExport {
    pub record: Option<SpeakerRecord>,
    pub last_erasure: Option<Erasure>,
    pub attempts: Vec<PastAttempt>,
    pub events: Vec<AuditEvent>,
    pub speech: Vec<KeptSpeech>,
    pub held_speech: Vec<(CallId, Vec<f32>)>,
    /// The versions of the bundles that a voiceprint has been built for.
    pub voiceprint_bundles: Vec<String>,
    /// How much speech replay detection has a fingerprint of.
    pub fingerprinted: Duration,
    pub is_in_cohort_pool: bool,
}

impl Store {
    /// Nothing is returned unless the export has been logged.
    pub async fn export_speaker(&self, speaker: &SpeakerId) -> Result<SpeakerExport, StoreError> {
        let last_erasure = last_erasure(&mut *self.database.reader().await?, speaker).await?;
        let (record, attempts) = (self.speaker(speaker).await?, self.past_attempts(speaker).await?);
        let mut export = SpeakerExport { record, last_erasure, attempts, ..Default::default() };
        let filter = AuditFilter { speaker: Some(speaker.clone()), ..Default::default() };
        loop {
            let page = self.audit(&filter, export.events.last().map_or("", |event| &event.id), EVENTS_AT_ONCE).await?;
            if page.is_empty() {
                break;
            }
            export.events.extend(page);
        }
        if let Some((enrolled, speech)) = self.kept_speech(speaker).await? {
            let fingerprints = Fingerprints::read(&mut *self.database.reader().await?, speaker, &enrolled.key).await?;
            (export.speech, export.fingerprinted) =
                (speech.recordings, duration_of(fingerprints.joined().hashes().len()));
        }
        let held = sqlx::query("SELECT DISTINCT call_id FROM held_speech WHERE speaker = $1 AND expires_at > $2");
        for row in self.database.all(held.bind(speaker.as_str()).bind(now())).await? {
            let call = row.parsed("call_id")?;
            let samples = self.held_speech(&call, Some(speaker)).await?;
            export.held_speech.push((call, samples));
        }
        for row in self
            .database
            .all(sqlx::query("SELECT bundle FROM voiceprints WHERE speaker = $1").bind(speaker.as_str()))
            .await?
        {
            export.voiceprint_bundles.push(row.try_get(0)?);
        }
        export.is_in_cohort_pool = self.pool_members().await?.iter().any(|member| member.speaker == *speaker);
        if export.record.is_none()
            && export.last_erasure.is_none()
            && export.events.is_empty()
            && export.held_speech.is_empty()
        {
            return Err(Refusal::NoSuchSpeaker.into());
        }
        self.database.execute(entry(Action::Export, Some(speaker), None, "")).await?;
        Ok(export)
    }
}
