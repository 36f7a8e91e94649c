//! Decisions, alerts and other audit events as the API's messages.

use super::convert::{seconds, text};
use crate::decision::{AudioDoubt, Outcome, Reason};
use crate::server::api;
use crate::store::{Action, AuditEvent, DecisionRecord, Mark};

/// A decision or an alert.
pub enum CallResult {
    Decision(Box<api::Decision>),
    Alert(api::Alert),
}

impl CallResult {
    /// `None` for any other event.
    pub fn of(event: AuditEvent) -> Option<Self> {
        match event.decision {
            Some(record) => Some(Self::Decision(Box::new(record.into()))),
            None => alert(&event).map(Self::Alert),
        }
    }
}

impl From<DecisionRecord> for api::Decision {
    fn from(record: DecisionRecord) -> Self {
        let decision = record.decision;
        let outcome = match decision.reason.outcome() {
            Outcome::Accept => api::Outcome::Accept,
            Outcome::Reject => api::Outcome::Reject,
            Outcome::Inconclusive => api::Outcome::Inconclusive,
        };
        let reason = match decision.reason {
            Reason::Match => api::Reason::Match,
            Reason::Mismatch => api::Reason::Mismatch,
            Reason::Replay => api::Reason::Replay,
            Reason::DifferentLine => api::Reason::DifferentLine,
            Reason::Uncertain => api::Reason::Uncertain,
            Reason::NotEnoughSpeech => api::Reason::NotEnoughSpeech,
            Reason::NotEnrolled => api::Reason::NotEnrolled,
            Reason::OptedOut => api::Reason::OptedOut,
            Reason::Expired => api::Reason::Expired,
            Reason::Locked => api::Reason::Locked,
            Reason::StoreUnavailable => api::Reason::StoreUnavailable,
            Reason::NoClaim => api::Reason::NoClaim,
            Reason::NotRecorded => api::Reason::NotRecorded,
            Reason::ShuttingDown => api::Reason::ShuttingDown,
            Reason::PoorAudio => api::Reason::PoorAudio,
            Reason::Agent => api::Reason::Agent,
            Reason::Watchlist => api::Reason::Watchlist,
            Reason::TimedOut => api::Reason::TimedOut,
        };
        let mark = match record.mark {
            None => api::Mark::Unspecified,
            Some(Mark::Genuine) => api::Mark::Genuine,
            Some(Mark::Fraud) => api::Mark::Fraud,
        };
        let audio_doubt = match decision.doubt {
            None => api::AudioDoubt::Unspecified,
            Some(AudioDoubt::Clipped) => api::AudioDoubt::Clipped,
            Some(AudioDoubt::Noisy) => api::AudioDoubt::Noisy,
            Some(AudioDoubt::Unfamiliar) => api::AudioDoubt::Unfamiliar,
            Some(AudioDoubt::WrongSampleRate) => api::AudioDoubt::WrongSampleRate,
            Some(AudioDoubt::DifferentLine) => api::AudioDoubt::DifferentLine,
            Some(AudioDoubt::Faint) => api::AudioDoubt::Faint,
            Some(AudioDoubt::Unnatural) => api::AudioDoubt::Unnatural,
            Some(AudioDoubt::HeardBefore) => api::AudioDoubt::HeardBefore,
        };
        let context = record.context.as_ref();
        let claimed = context.and_then(|context| context.claim.as_deref()).unwrap_or(record.speaker.as_slice());
        let allowance = context.and_then(|context| context.allowance);
        Self {
            claimed_speaker_ids: claimed.iter().map(|speaker| speaker.as_str().into()).collect(),
            check_id: text(context.and_then(|context| context.check.as_ref())),
            policy: context.map(|context| context.policy.clone().into()),
            actor: record.actor,
            transport: text(context.map(|context| &context.transport)),
            audio_doubt: audio_doubt.into(),
            attempts_left: allowance.map(|allowance| allowance.attempts_left),
            unlock_time: allowance.and_then(|allowance| allowance.locked_until).map(Into::into),
            decision_id: record.id,
            call_id: record.call.as_str().into(),
            speaker_id: text(record.speaker),
            outcome: outcome.into(),
            reason: reason.into(),
            wgc: decision.scores.wgc,
            wac: decision.scores.wac,
            log_likelihood_ratio: decision.scores.log_likelihood_ratio,
            threshold: decision.threshold,
            speech_seconds: seconds(decision.speech),
            audio_seconds: seconds(decision.audio),
            bundle_version: record.bundle.0,
            pool_version: record.pool_version,
            decide_time: Some(record.decided_at.into()),
            mark: mark.into(),
            fraudster_id: text(record.fraudster),
        }
    }
}

/// `None` for an event that is not an alert.
pub fn alert(event: &AuditEvent) -> Option<api::Alert> {
    let kind = match event.action.parse().ok()? {
        Action::SpeakerChange => api::AlertKind::SpeakerChange,
        Action::FailCall => api::AlertKind::CallFailed,
        Action::NoAudio => api::AlertKind::NoAudio,
        Action::WatchlistHit => api::AlertKind::Watchlist,
        Action::WatchlistSpeaker => api::AlertKind::WatchlistSpeaker,
        _ => return None,
    };
    // The watchlist's events store only the entry's id.
    let (fraudster_id, detail) = match kind {
        api::AlertKind::Watchlist => (event.detail.clone(), format!("the caller has the voice of {}", event.detail)),
        api::AlertKind::WatchlistSpeaker => {
            (event.detail.clone(), format!("the speaker has the voice of {}", event.detail))
        }
        _ => (String::new(), event.detail.clone()),
    };
    Some(api::Alert {
        alert_id: event.id.clone(),
        call_id: text(event.call.as_ref()),
        speaker_id: text(event.speaker.as_ref()),
        kind: kind.into(),
        detail,
        fraudster_id,
        audio_seconds: seconds(event.audio.unwrap_or_default()),
        alert_time: Some(event.at.into()),
    })
}

impl From<AuditEvent> for api::AuditEvent {
    fn from(event: AuditEvent) -> Self {
        Self {
            alert: alert(&event),
            event_id: event.id,
            event_time: Some(event.at.into()),
            action: event.action,
            speaker_id: text(event.speaker),
            call_id: text(event.call),
            detail: event.detail,
            decision: event.decision.map(Into::into),
            actor: event.actor.name,
            certificate: text(event.actor.certificate),
            note: text(event.actor.note),
        }
    }
}
