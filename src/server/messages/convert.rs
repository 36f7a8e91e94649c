//! Converts between the API's messages and the types behind them.

use std::fmt::Display;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use crate::audio::{AudioFormat, Encoding};
use crate::call::Score;
use crate::decision::{FalseAcceptRate, NamedPolicy, Policy};
use crate::ids::{Holders, SpeakerId};
use crate::server::api;
use crate::server::config::Config;
use crate::server::error::{ServerError, invalid};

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

/// The `base` policy, tightened by the one that was asked for by name, and then by the numbers that were asked for.
pub fn policy(
    field: &'static str,
    asked: Option<api::Policy>,
    base: NamedPolicy,
    config: &Config,
) -> Result<NamedPolicy, ServerError> {
    let (asked, loosest) = (asked.unwrap_or_default(), api::Policy::from(NamedPolicy::from(Policy::default())));
    let (name, servers) = match config.named_policies.get(&asked.name) {
        _ if asked.name.is_empty() => (base.name, base.policy),
        Some(&named) => (Some(asked.name.clone()), base.policy.tightened(named)),
        None => {
            let known: Vec<&String> = config.named_policies.keys().collect();
            return Err(invalid(field)(format!("no policy has that name; the daemon's are {known:?}")));
        }
    };
    let or = |asked: f64, unset: f64| if asked == 0.0 { unset } else { asked };
    let speech = |asked, unset| Duration::try_from_secs_f64(or(asked, unset)).map_err(invalid(field));
    let asked = Policy::new(
        FalseAcceptRate::new(or(asked.false_accept_rate, servers.false_accept_rate().fraction()))
            .map_err(invalid(field))?,
        speech(asked.min_speech_seconds, loosest.min_speech_seconds)?,
        speech(asked.max_speech_seconds, loosest.max_speech_seconds)?,
    );
    Ok(NamedPolicy { name, policy: servers.tightened(asked.map_err(invalid(field))?) })
}

impl From<NamedPolicy> for api::Policy {
    fn from(NamedPolicy { name, policy }: NamedPolicy) -> Self {
        Self {
            name: text(name),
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

pub fn score(
    Score { scores, threshold, evidence, speech, audio, .. }: Score,
    speaker: Option<&SpeakerId>,
    with_log_likelihoods: bool,
) -> api::Score {
    let absolute = |ratio: &f32| f64::from(evidence.ubm) + f64::from(*ratio);
    api::Score {
        speaker_id: text(speaker),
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

/// A claim of `speaker` and perhaps `others`, or of nobody.
pub fn claim(field: &'static str, speaker: &str, others: &[String]) -> Result<Option<Holders>, ServerError> {
    if speaker.is_empty() && others.is_empty() {
        return Ok(None);
    }
    let speakers = std::iter::once(speaker).chain(others.iter().map(String::as_str)).map(str::parse);
    let speakers = speakers.collect::<Result<_, _>>().map_err(invalid(field))?;
    Holders::new(speakers).map(Some).map_err(invalid(field))
}

/// As [`claim`], for the message whose speaker is required.
pub fn late_claim(message: &api::Claim) -> Result<Holders, ServerError> {
    let field = "claim.speaker_id";
    claim(field, &message.speaker_id, &message.or_speaker_ids)?.ok_or("it is required").map_err(invalid(field))
}

/// An id as the API gives it, which is empty for none.
pub fn text(id: Option<impl AsRef<str>>) -> String {
    id.map(|id| id.as_ref().into()).unwrap_or_default()
}

/// An id that may be left empty.
pub fn optional<T: FromStr<Err: Display>>(field: &'static str, text: &str) -> Result<Option<T>, ServerError> {
    (!text.is_empty()).then(|| text.parse()).transpose().map_err(invalid(field))
}

pub fn time(field: &'static str, time: Option<prost_types::Timestamp>) -> Result<Option<SystemTime>, ServerError> {
    time.map(SystemTime::try_from).transpose().map_err(invalid(field))
}
