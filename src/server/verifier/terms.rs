//! What a call is judged by: the server's settings, its `start` message and its registration, taken together.

use prost::Message;

use crate::call::CallSettings;
use crate::decision::NamedPolicy;
use crate::ids::{CheckId, Holders};
use crate::server::api;
use crate::server::config::Config;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::signals::SignalSettings;
use crate::store::{PhoneCall, Refusal, StoreError};

pub struct Terms {
    pub settings: CallSettings,
    pub policy: NamedPolicy,
    pub claim: Option<Holders>,
    pub holds_speech: bool,
    pub keeps_open: bool,
    pub with_log_likelihoods: bool,
}

impl Terms {
    /// The strictest policy holds, and an option is on if either side asks for it.
    pub fn new(config: &Config, start: &api::Start, registration: Option<&PhoneCall>) -> Result<Self, ServerError> {
        let options = registration.map_or(&[][..], |call| &call.options);
        let registered = api::Start::decode(options).map_err(|_| StoreError::Damaged("registration"))?;
        let own_claim = convert::claim("start.speaker_id", &start.speaker_id, &start.or_speaker_ids)?;
        let registered_claim = registration.and_then(|call| call.claim.clone());
        if own_claim.as_ref().zip(registered_claim.as_ref()).is_some_and(|(own, registered)| own != registered) {
            return Err(Refusal::OtherClaim.into());
        }
        let policy = convert::policy("policy", registered.policy, config.policy.into(), config)?;
        let policy = convert::policy("start.policy", start.policy.clone(), policy, config)?;
        let settings = CallSettings {
            format: convert::audio_format("start.format", start.format)?,
            policy: policy.policy,
            continuous: start.continuous || registered.continuous,
            signals: SignalSettings {
                detects_replay: config.signals.replay,
                detects_speaker_change: config.signals.speaker_change,
                ..SignalSettings::ALL
            },
        };
        let (claim, holds_speech) = (own_claim.or(registered_claim), start.hold_speech || registered.hold_speech);
        check_holding(holds_speech, claim.as_ref())?;
        Ok(Self {
            settings,
            policy,
            claim,
            holds_speech,
            keeps_open: start.keep_open || registered.keep_open,
            with_log_likelihoods: start.include_log_likelihoods,
        })
    }
}

/// Held speech belongs to one speaker, whose erasure must take it with it.
pub fn check_holding(holds_speech: bool, claim: Option<&Holders>) -> Result<(), ServerError> {
    match claim {
        Some(claim) if holds_speech && claim.sole().is_none() => {
            Err(invalid("hold_speech")("speech is held only for a claim of one speaker"))
        }
        _ => Ok(()),
    }
}

/// What a further check is judged by.
pub struct Check {
    pub id: CheckId,
    /// `None` keeps the last claim.
    pub claim: Option<Holders>,
    pub policy: NamedPolicy,
}

impl Check {
    /// `base` is the policy that the call started with.
    pub fn new(config: &Config, base: NamedPolicy, asked: &api::CheckAgain) -> Result<Self, ServerError> {
        let id = if asked.check_id.is_empty() { &uuid::Uuid::now_v7().to_string() } else { &asked.check_id };
        Ok(Self {
            id: id.parse().map_err(invalid("check_again.check_id"))?,
            claim: convert::claim("check_again.speaker_id", &asked.speaker_id, &asked.or_speaker_ids)?,
            policy: convert::policy("check_again.policy", asked.policy.clone(), base, config)?,
        })
    }
}
