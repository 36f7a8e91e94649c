//! Looks speakers up, and changes their locks, consent and erasure.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;
use unicode_normalization::UnicodeNormalization;

use super::state::{Reply, TrainerService};
use crate::ids::SpeakerId;
use crate::server::api;
use crate::server::error::invalid;
use crate::server::messages::convert;
use crate::server::messages::paging::{Page, key};
use crate::store::{Refusal, SpeakerRecord, SpeakerState};

/// How far a client's clock may be ahead.
const CLOCK_SLACK: Duration = Duration::from_secs(300);

fn id(text: &str) -> Reply<SpeakerId> {
    text.parse().map_err(invalid("speaker_id"))
}

pub fn past_time(field: &'static str, time: Option<Timestamp>) -> Reply<Option<SystemTime>> {
    let time = convert::time(field, time)?;
    if time > Some(SystemTime::now() + CLOCK_SLACK) { Err(invalid(field)("it is in the future")) } else { Ok(time) }
}

impl TrainerService {
    /// Refuses an id with a hidden character, unless the store already knows a speaker by it.
    pub(super) async fn check_if_new(&self, field: &'static str, speaker: &SpeakerId) -> Reply<()> {
        match speaker.check_new() {
            Err(hidden) if self.store.speaker(speaker).await?.is_none() => Err(invalid(field)(hidden)),
            _ => Ok(()),
        }
    }

    pub(super) async fn list_speakers(&self, request: api::ListSpeakersRequest) -> Reply<api::ListSpeakersResponse> {
        let page = Page::new(request.page_size, request.page_token)?;
        let records = self
            .store
            .speakers(&key("search", request.search)?.nfc().collect::<String>(), &page.after, page.size)
            .await?;
        let (speakers, next_page_token) = page.messages(records, |speaker: &api::Speaker| &speaker.speaker_id);
        Ok(api::ListSpeakersResponse { speakers, next_page_token })
    }

    pub(super) async fn get_speaker(&self, request: api::GetSpeakerRequest) -> Reply<api::GetSpeakerResponse> {
        let record = self.store.speaker(&id(&request.speaker_id)?).await?.ok_or(Refusal::NoSuchSpeaker)?;
        Ok(api::GetSpeakerResponse { speaker: Some(record.into()) })
    }

    pub(super) async fn lock_speaker(&self, request: api::LockSpeakerRequest) -> Reply<api::LockSpeakerResponse> {
        let record = self.store.set_locked(&id(&request.speaker_id)?, true).await?;
        Ok(api::LockSpeakerResponse { speaker: Some(record.into()) })
    }

    pub(super) async fn unlock_speaker(&self, request: api::UnlockSpeakerRequest) -> Reply<api::UnlockSpeakerResponse> {
        let record = self.store.set_locked(&id(&request.speaker_id)?, false).await?;
        Ok(api::UnlockSpeakerResponse { speaker: Some(record.into()) })
    }

    pub(super) async fn record_consent(&self, request: api::RecordConsentRequest) -> Reply<api::RecordConsentResponse> {
        let at = past_time("consent_time", request.consent_time)?.unwrap_or_else(SystemTime::now);
        let record = self.store.record_consent(&id(&request.speaker_id)?, at).await?;
        Ok(api::RecordConsentResponse { speaker: Some(record.into()) })
    }

    pub(super) async fn delete_speaker(&self, request: api::DeleteSpeakerRequest) -> Reply<api::DeleteSpeakerResponse> {
        self.store.delete_speaker(&id(&request.speaker_id)?).await?;
        Ok(api::DeleteSpeakerResponse {})
    }

    pub(super) async fn opt_out_speaker(
        &self,
        request: api::OptOutSpeakerRequest,
    ) -> Reply<api::OptOutSpeakerResponse> {
        let speaker = id(&request.speaker_id)?;
        self.check_if_new("speaker_id", &speaker).await?;
        self.store.opt_out(&speaker).await?;
        Ok(api::OptOutSpeakerResponse {})
    }

    pub(super) async fn opt_in_speaker(&self, request: api::OptInSpeakerRequest) -> Reply<api::OptInSpeakerResponse> {
        self.store.opt_in(&id(&request.speaker_id)?).await?;
        Ok(api::OptInSpeakerResponse {})
    }
}

impl From<SpeakerRecord> for api::Speaker {
    fn from(record: SpeakerRecord) -> Self {
        let state = match record.state {
            SpeakerState::Enrolled => api::SpeakerState::Enrolled,
            SpeakerState::Locked => api::SpeakerState::Locked,
            SpeakerState::Expired => api::SpeakerState::Expired,
            SpeakerState::OptedOut => api::SpeakerState::OptedOut,
        };
        Self {
            speaker_id: record.id.as_str().into(),
            state: state.into(),
            speech_seconds: convert::seconds(record.speech),
            enroll_time: record.enrolled_at.map(Into::into),
            consent_time: record.consent_at.map(Into::into),
            last_use_time: record.used_at.map(Into::into),
            expire_time: record.expires_at.map(Into::into),
            lock_time: record.locked_at.map(Into::into),
            unlock_time: record.locked_until.map(Into::into),
            erase_time: record.erased_at.map(Into::into),
        }
    }
}
