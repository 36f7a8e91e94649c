//! The claim and options that a phone system sends with a call, as named pieces of text.

use std::collections::HashMap;

use prost::Message;

use crate::ids::{CallId, Holders};
use crate::server::api;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::server::verifier::calls::Calls;
use crate::store::{Action, Alert, Control, PhoneCall, Refusal};

#[derive(Clone, Default, serde::Deserialize)]
pub struct Parameters(pub HashMap<String, String>);

impl Parameters {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// Connects the call whose id the parameters give, or else `own_id`. `media` is the adapter's verdict on the audio
    /// that is offered. If it or anything else fails the call, the call's watchers are told why.
    pub async fn connect<Media>(
        &self,
        calls: &Calls,
        own_id: &str,
        media: Result<Media, ServerError>,
    ) -> Result<(PhoneCall, Media), ServerError> {
        let id: CallId = self.get("call_id").unwrap_or(own_id).parse().map_err(invalid("call_id"))?;
        let connected = match media {
            Ok(media) => self.take_registration(calls, &id).await.map(|call| (call, media)),
            Err(error) => Err(error),
        };
        if let Err(error) = &connected {
            let detail = &error.to_string();
            calls.alert(Alert { action: Action::FailCall, call: &id, speaker: None, detail, audio: None }).await;
        }
        connected
    }

    /// A call that was registered keeps its options. Any other is registered now.
    async fn take_registration(&self, calls: &Calls, id: &CallId) -> Result<PhoneCall, ServerError> {
        let (options, claim) = (self.options()?, self.claim()?);
        if let Some(call) = calls.store.connect_call(id).await? {
            if let Some(claim) = claim {
                calls.store.control_call(id, Control::Claim(claim)).await?;
            }
            return Ok(call);
        }
        id.check_new().map_err(invalid("call_id"))?;
        calls.store.register_call(id, claim.as_ref(), options.encode_to_vec()).await?;
        Ok(calls.store.connect_call(id).await?.ok_or(Refusal::ChangedMeanwhile)?)
    }

    fn options(&self) -> Result<api::Start, ServerError> {
        let switch = |name| self.get(name).map_or(Ok(false), str::parse).map_err(invalid(name));
        let false_accept_rate = self.get("false_accept_rate").map_or(Ok(0.0), str::parse);
        let policy = api::Policy {
            name: self.get("policy").unwrap_or_default().into(),
            false_accept_rate: false_accept_rate.map_err(invalid("false_accept_rate"))?,
            ..Default::default()
        };
        let (continuous, hold_speech) = (switch("continuous")?, switch("hold_speech")?);
        Ok(api::Start { policy: Some(policy), continuous, hold_speech, ..Default::default() })
    }

    fn claim(&self) -> Result<Option<Holders>, ServerError> {
        let others: Vec<String> =
            (1..=Holders::MOST).filter_map(|n| self.get(&format!("or_speaker_id_{n}"))).map(Into::into).collect();
        convert::claim("speaker_id", self.get("speaker_id").unwrap_or_default(), &others)
    }
}
