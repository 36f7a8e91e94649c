//! Converts between the API's messages and the types behind them.

use std::fmt::Display;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use crate::audio::{AudioFormat, Encoding};
use crate::call::Score;
use crate::decision::{FalseAcceptRate, Outcome, Policy, Reason};
use crate::server::api;
use crate::server::error::{ServerError, invalid};
use crate::store::{Action, AuditEvent, DecisionRecord, Mark};

const ENCODINGS: [(Encoding, api::Encoding); 7] = [
    (Encoding::Pcm8, api::Encoding::Pcm8),
    (Encoding::Pcm24, api::Encoding::Pcm24),
    (Encoding::Pcm32, api::Encoding::Pcm32),
    (Encoding::Pcm16, api::Encoding::Pcm16),
    (Encoding::Float32, api::Encoding::Float32),
    (Encoding::MuLaw, api::Encoding::Mulaw),
    (Encoding::ALaw, api::Encoding::Alaw),
];

pub fn audio_format(field: &'static str, format: Option<api::AudioFormat>) -> Result<AudioFormat, ServerError> {
    let format = format.ok_or("it is required").map_err(invalid(field))?;
    let unknown =
        || format!("encoding {} is unknown: use PCM8, PCM16, PCM24, PCM32, FLOAT32, MULAW or ALAW", format.encoding);
    let known = ENCODINGS.iter().find(|(_, known)| *known == format.encoding());
    let &(encoding, _) = known.ok_or_else(unknown).map_err(invalid(field))?;
    AudioFormat::new(encoding, format.sample_rate_hertz, format.channels.max(1), format.caller_channel)
        .map_err(invalid(field))
}

impl From<AudioFormat> for api::AudioFormat {
    fn from(format: AudioFormat) -> Self {
        let &(_, encoding) = ENCODINGS.iter().find(|(known, _)| *known == format.encoding()).expect("all are listed");
        Self {
            encoding: encoding.into(),
            sample_rate_hertz: format.sample_rate(),
            channels: format.channels(),
            caller_channel: format.channel(),
        }
    }
}

/// The server's policy, tightened by what was asked.
pub fn policy(field: &'static str, asked: Option<api::Policy>, servers: Policy) -> Result<Policy, ServerError> {
    let (asked, loosest) = (asked.unwrap_or_default(), api::Policy::from(Policy::default()));
    let or = |asked: f64, unset: f64| if asked == 0.0 { unset } else { asked };
    let speech = |asked, unset| Duration::try_from_secs_f64(or(asked, unset)).map_err(invalid(field));
    let asked = Policy::new(
        FalseAcceptRate::new(or(asked.false_accept_rate, servers.false_accept_rate().fraction()))
            .map_err(invalid(field))?,
        speech(asked.min_speech_seconds, loosest.min_speech_seconds)?,
        speech(asked.max_speech_seconds, loosest.max_speech_seconds)?,
    );
    Ok(servers.tightened(asked.map_err(invalid(field))?))
}

impl From<Policy> for api::Policy {
    fn from(policy: Policy) -> Self {
        Self {
            false_accept_rate: policy.false_accept_rate().fraction(),
            min_speech_seconds: policy.least_speech().as_secs_f64(),
            max_speech_seconds: policy.most_speech().as_secs_f64(),
        }
    }
}

/// Whole milliseconds, which print without a long tail of digits.
pub fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

pub fn score(Score { scores, threshold, evidence, speech, audio }: Score, with_log_likelihoods: bool) -> api::Score {
    let absolute = |ratio: &f32| f64::from(evidence.ubm) + f64::from(*ratio);
    api::Score {
        wgc: scores.wgc,
        wac: scores.wac,
        log_likelihood_ratio: scores.log_likelihood_ratio,
        threshold,
        speech_seconds: seconds(speech),
        audio_seconds: seconds(audio),
        log_likelihoods: with_log_likelihoods.then(|| api::LogLikelihoods {
            speaker: absolute(&evidence.speaker),
            world: evidence.ubm.into(),
            cohort: evidence.cohort.iter().map(absolute).collect(),
        }),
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
        Self {
            decision_id: record.id,
            call_id: record.call.as_str().into(),
            speaker_id: record.speaker.map(|speaker| speaker.as_str().into()).unwrap_or_default(),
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
            fraudster_id: record.fraudster.map(|fraudster| fraudster.as_str().into()).unwrap_or_default(),
        }
    }
}

/// `None` for an event that is not an alert.
pub fn alert(event: AuditEvent) -> Option<api::Alert> {
    let kind = match event.action.parse().ok()? {
        Action::SpeakerChange => api::AlertKind::SpeakerChange,
        Action::FailCall => api::AlertKind::CallFailed,
        Action::NoAudio => api::AlertKind::NoAudio,
        _ => return None,
    };
    Some(api::Alert {
        alert_id: event.id,
        call_id: event.call?.as_str().into(),
        speaker_id: event.speaker.map(|speaker| speaker.as_str().into()).unwrap_or_default(),
        kind: kind.into(),
        detail: event.detail,
        audio_seconds: seconds(event.audio.unwrap_or_default()),
        alert_time: Some(event.at.into()),
    })
}

/// An id that may be left empty.
pub fn optional<T: FromStr<Err: Display>>(field: &'static str, text: &str) -> Result<Option<T>, ServerError> {
    (!text.is_empty()).then(|| text.parse()).transpose().map_err(invalid(field))
}

pub fn time(field: &'static str, time: Option<prost_types::Timestamp>) -> Result<Option<SystemTime>, ServerError> {
    time.map(SystemTime::try_from).transpose().map_err(invalid(field))
}
