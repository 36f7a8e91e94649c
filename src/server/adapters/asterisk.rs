//! Asterisk's chan_websocket: a `MEDIA_START` event with the channel's variables, and then bare audio.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::ws::{Message, WebSocket};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use futures_util::future::ready;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::adapter::{Adapter, Configured, Endpoint, Host, Settings};
use super::parameters::Parameters;
use super::phone_call::{Connected, mono, opening};
use super::websocket::{frames, routes};
use crate::server::access::denial::Denial;
use crate::server::api::{AudioFormat, Encoding};
use crate::server::config::Config;
use crate::server::error::{ServerError, invalid};
use crate::server::setting_values::read_secret;
use crate::server::verifier::calls::Calls;

const PASSWORD_VARIABLE: &str = "VOICEGATE_ASTERISK_PASSWORD";
/// Nothing slows down guesses, so a password must be too long to guess.
const SHORTEST_PASSWORD: usize = 16;
/// Channel variables that start with this are the call's parameters.
const VARIABLE_PREFIX: &str = "VOICEGATE_";

#[derive(clap::Args)]
pub struct AsteriskSettings {
    /// Take Asterisk's WebSocket channels at /asterisk, from this user
    #[arg(long, value_name = "NAME", help_heading = "Telephony")]
    asterisk_user: Option<String>,
    /// The file of that user's password. The variable VOICEGATE_ASTERISK_PASSWORD can hold it instead
    #[arg(long, value_name = "FILE", help_heading = "Telephony")]
    asterisk_password_file: Option<PathBuf>,
}

impl Settings for AsteriskSettings {
    const NAME: &str = "asterisk";

    fn adapter(self) -> Configured {
        let Some(user) = self.asterisk_user else { return Ok(None) };
        let password = read_secret(self.asterisk_password_file.as_deref(), PASSWORD_VARIABLE)?;
        let password = password.filter(|password| password.len() >= SHORTEST_PASSWORD).with_context(|| {
            format!(
                "Asterisk needs a password of at least {SHORTEST_PASSWORD} characters, in --asterisk-password-file or \
                 {PASSWORD_VARIABLE}"
            )
        })?;
        Ok(Some(Box::new(Asterisk {
            authorization: format!("Basic {}", BASE64_STANDARD.encode(user + ":" + &password)),
        })))
    }
}

struct Asterisk {
    authorization: String,
}

impl Adapter for Asterisk {
    /// It is as exposed as the HTTP address.
    fn is_exposed(&self) -> bool {
        false
    }

    fn problem(&self, config: &Config) -> Option<&'static str> {
        config.http.is_none().then_some("Asterisk's WebSocket is served at the HTTP address: give --http")
    }

    fn endpoint(self: Box<Self>, host: Host) -> Result<Endpoint, ServerError> {
        // The time that digests take to compare says nothing of the password.
        let expected = Sha256::digest(self.authorization);
        let authenticate = move |request: &Parts| {
            let given = request.headers.get(AUTHORIZATION).map(Sha256::digest);
            (given == Some(expected)).then_some(()).ok_or(Denial::BadPassword)
        };
        let routes =
            routes(AsteriskSettings::NAME, Some("media"), host.calls, |calls, socket| Box::pin(answer(calls, socket)));
        Ok(Endpoint::Http { routes, authenticate: Arc::new(authenticate) })
    }
}

#[derive(Deserialize)]
struct MediaStart {
    channel_id: String,
    format: String,
    channel_variables: HashMap<String, String>,
}

impl MediaStart {
    /// The parser's own error is dropped, since it could quote an id and would be logged.
    fn parse(frame: Message) -> Result<Self, ServerError> {
        let problem = "the first message must be MEDIA_START as JSON, which the dial string's option f(json) gives";
        serde_json::from_slice(&frame.into_data()).map_err(|_| invalid("message")(problem))
    }

    fn parameters(&self) -> Parameters {
        let named = |(name, value): (&String, &String)| {
            Some((name.trim_start_matches('_').strip_prefix(VARIABLE_PREFIX)?.to_ascii_lowercase(), value.clone()))
        };
        Parameters(self.channel_variables.iter().filter_map(named).collect())
    }

    fn format(&self) -> Result<AudioFormat, ServerError> {
        Ok(match self.format.as_str() {
            "ulaw" => mono(Encoding::Mulaw, 8000),
            "alaw" => mono(Encoding::Alaw, 8000),
            "slin" => mono(Encoding::Pcm16, 8000),
            "slin16" => mono(Encoding::Pcm16, 16_000),
            _ => return Err(invalid("format")("the codec must be ulaw, alaw, slin or slin16")),
        })
    }
}

async fn answer(calls: &Arc<Calls>, socket: &mut WebSocket) -> Result<(), ServerError> {
    let mut frames = frames(socket).filter(|frame| ready(matches!(frame, Message::Text(_) | Message::Binary(_))));
    let Some(start) = opening(frames.next()).await?.map(MediaStart::parse).transpose()? else { return Ok(()) };
    let (call, format) = start.parameters().connect(calls, &start.channel_id, start.format()).await?;
    let audio =
        frames.filter_map(|frame| ready(if let Message::Binary(audio) = frame { Some(Ok(audio)) } else { None }));
    Connected { adapter: AsteriskSettings::NAME, call, format, audio, replies: None }.run(calls).await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn only_variables_with_the_prefix_are_parameters(prefix in "_{0,2}(VOICEGATE_|[A-U]{0,3})", speaker in ".{1,20}") {
            let variables = serde_json::json!({format!("{prefix}SPEAKER_ID"): speaker});
            let event = serde_json::json!({"channel_id": "1.2", "format": "ulaw", "channel_variables": variables});
            let parameters = MediaStart::parse(Message::text(event.to_string())).unwrap().parameters();
            prop_assert_eq!(parameters.get("speaker_id"), prefix.ends_with(VARIABLE_PREFIX).then_some(&*speaker));
        }
    }
}
