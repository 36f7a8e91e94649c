//! Looks speakers up, and changes their locks, consent and erasure.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;

use super::state::{Reply, TrainerService};
use crate::ids::SpeakerId;
use crate::server::api;
use crate::server::error::invalid;
use crate::server::messages::convert;
use crate::server::messages::paging::{LARGEST_PAGE, Page};
use crate::store::{Erasure, ErasureCause, Refusal, SpeakerRecord, SpeakerState};

/// How far a client's clock may be ahead.
const CLOCK_SLACK: Duration = Duration::from_secs(300);

const CAUSES: [(ErasureCause, api::ErasureCause); 4] = [
    (ErasureCause::Deleted, api::ErasureCause::Deleted),
    (ErasureCause::Replaced, api::ErasureCause::Replaced),
    (ErasureCause::Expired, api::ErasureCause::Expired),
    (ErasureCause::OptedOut, api::ErasureCause::OptedOut),
];

fn id(text: &str) -> Reply<SpeakerId> {
    text.parse().map_err(invalid("speaker_id"))
}

pub fn past_time(field: &'static str, time: Option<Timestamp>) -> Reply<Option<SystemTime>> {
    let time = convert::time(field, time)?;
    if time > Some(SystemTime::now() + CLOCK_SLACK) { Err(invalid(field)("it is in the future")) } else { Ok(time) }
}

impl TrainerService {
    pub(super) async fn list_speakers(&self, request: api::ListSpeakersRequest) -> Reply<api::ListSpeakersResponse> {
        let page = Page::new(request.page_size, request.page_token)?;
        let records = self.store.speakers(&page.after, page.size).await?;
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
        self.store.opt_out(&id(&request.speaker_id)?).await?;
        Ok(api::OptOutSpeakerResponse {})
    }

    pub(super) async fn opt_in_speaker(&self, request: api::OptInSpeakerRequest) -> Reply<api::OptInSpeakerResponse> {
        self.store.opt_in(&id(&request.speaker_id)?).await?;
        Ok(api::OptInSpeakerResponse {})
    }

    pub(super) async fn list_erasures(&self, request: api::ListErasuresRequest) -> Reply<api::ListErasuresResponse> {
        let page = Page::new(request.page_size, request.page_token)?;
        let records = self.store.erasures(&page.after, page.size).await?;
        let (erasures, next_page_token) = page.messages(records, |erasure: &api::Erasure| &erasure.speaker_id);
        Ok(api::ListErasuresResponse { erasures, next_page_token })
    }

    pub(super) async fn apply_erasures(&self, request: api::ApplyErasuresRequest) -> Reply<api::ApplyErasuresResponse> {
        if request.erasures.len() > LARGEST_PAGE as usize {
            return Err(invalid("erasures")(format!("send at most {LARGEST_PAGE} at once")));
        }
        let erasures: Vec<Erasure> = request.erasures.into_iter().map(erasure).collect::<Reply<_>>()?;
        Ok(api::ApplyErasuresResponse { applied_count: self.store.apply_erasures(&erasures).await? })
    }
}

fn erasure(message: api::Erasure) -> Reply<Erasure> {
    let required = |field| move || invalid(field)("it is required");
    let &(cause, _) =
        CAUSES.iter().find(|(_, known)| *known == message.cause()).ok_or_else(required("erasures.cause"))?;
    Ok(Erasure {
        speaker: message.speaker_id.parse().map_err(invalid("erasures.speaker_id"))?,
        cause,
        erased_at: past_time("erasures.erase_time", message.erase_time)?.ok_or_else(required("erasures.erase_time"))?,
    })
}

impl From<Erasure> for api::Erasure {
    fn from(Erasure { speaker, cause, erased_at }: Erasure) -> Self {
        let &(_, cause) = CAUSES.iter().find(|(known, _)| *known == cause).expect("all are listed");
        Self { speaker_id: speaker.as_str().into(), cause: cause.into(), erase_time: Some(erased_at.into()) }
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
