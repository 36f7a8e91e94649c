//! Genesys Cloud's AudioHook: numbered JSON messages and bare audio, over a WebSocket whose opening request is signed.

mod session;
mod signature;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Context;
use axum::extract::ws::WebSocket;
use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use self::session::{Incoming, Offer, Open, Session};
use self::signature::Credentials;
use super::adapter::{Adapter, Configured, Endpoint, Host, Settings};
use super::parameters::Parameters;
use super::phone_call::{Feed, opening, run_fed};
use super::websocket::routes;
use crate::server::access::denial::Denial;
use crate::server::api::{AudioFormat, Encoding};
use crate::server::config::Config;
use crate::server::error::{ServerError, invalid};
use crate::server::setting_values::read_secret;
use crate::server::verifier::calls::Calls;

const SECRET_VARIABLE: &str = "VOICEGATE_AUDIOHOOK_SECRET";
/// Genesys's name for the party outside the call centre.
const CALLERS_CHANNEL: &str = "external";
/// The conversation that Genesys opens to test an integration.
const PROBE: &str = "00000000-0000-0000-0000-000000000000";

#[derive(clap::Args)]
pub struct AudioHookSettings {
    /// Take Genesys AudioHook sessions at /audiohook, from the integration with this API key
    #[arg(long, value_name = "KEY", help_heading = "Telephony")]
    audiohook_key: Option<String>,
    /// The file of the integration's client secret. The variable VOICEGATE_AUDIOHOOK_SECRET can hold it instead
    #[arg(long, value_name = "FILE", help_heading = "Telephony")]
    audiohook_secret_file: Option<PathBuf>,
}

impl Settings for AudioHookSettings {
    const NAME: &str = "audiohook";

    fn adapter(self) -> Configured {
        let Some(key) = self.audiohook_key else { return Ok(None) };
        let needed = || format!("AudioHook needs its client secret, in --audiohook-secret-file or {SECRET_VARIABLE}");
        let secret = read_secret(self.audiohook_secret_file.as_deref(), SECRET_VARIABLE)?.with_context(needed)?;
        let secret = BASE64_STANDARD.decode(secret).ok().context("AudioHook's client secret must be in base64")?;
        Ok(Some(Box::new(AudioHook(Credentials::new(key, &secret)))))
    }
}

struct AudioHook(Credentials);

impl Adapter for AudioHook {
    /// Genesys must be able to reach the daemon, even if a proxy hides that.
    fn is_exposed(&self) -> bool {
        true
    }

    fn problem(&self, config: &Config) -> Option<&'static str> {
        config.http.is_none().then_some("AudioHook is served at the HTTP address: give --http")
    }

    fn endpoint(self: Box<Self>, host: Host) -> Result<Endpoint, ServerError> {
        let authenticate = move |request: &Parts| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
            self.0.admit(request, now).ok_or(Denial::BadSignature("Genesys"))
        };
        let routes = routes(AudioHookSettings::NAME, None, host.calls, |calls, socket| Box::pin(answer(calls, socket)));
        Ok(Endpoint::Http { routes, authenticate: Arc::new(authenticate) })
    }
}

async fn answer(calls: &Arc<Calls>, socket: &mut WebSocket) -> Result<(), ServerError> {
    let mut session = Session::new(socket);
    let ending = take_call(calls, &mut session).await;
    session.close(ending.as_ref().err()).await;
    ending
}

async fn take_call(calls: &Arc<Calls>, session: &mut Session<'_>) -> Result<(), ServerError> {
    let open = match opening(session.next()).await?? {
        Some(Incoming::Open(open)) => open,
        Some(Incoming::Audio(_)) => return Err(invalid("message")("the first message must be open")),
        None => return Ok(()),
    };
    if open.conversation_id == PROBE {
        let media = Vec::from_iter(callers_audio(&open).ok().map(|(offer, _)| offer));
        session.send("opened", json!({"media": media})).await;
        return opening(session.skip_to_close()).await;
    }
    let media = calls.check_room().and_then(|()| callers_audio(&open));
    let (call, (offer, format)) = parameters(&open).connect(calls, &open.conversation_id, media).await?;
    session.send("opened", json!({"media": [offer]})).await;
    run_fed(calls, AudioHookSettings::NAME, call, format, |feed| pass_audio(session, feed)).await
}

async fn pass_audio(session: &mut Session<'_>, feed: Feed) -> Result<(), ServerError> {
    while let Some(incoming) = session.next().await? {
        match incoming {
            Incoming::Audio(audio) => feed.send(audio).await,
            Incoming::Open(_) => return Err(invalid("message")("the session is already open")),
        }
    }
    Ok(())
}

/// The offer with the caller and the fewest other channels.
fn callers_audio(open: &Open) -> Result<(&Offer, AudioFormat), ServerError> {
    let usable = open.media.iter().filter(|offer| offer.kind == "audio").filter_map(|offer| {
        let encoding = match offer.format.as_str() {
            "PCMU" => Encoding::Mulaw,
            "L16" => Encoding::Pcm16,
            _ => return None,
        };
        let format = AudioFormat {
            encoding: encoding.into(),
            sample_rate_hertz: offer.rate,
            channels: offer.channels.len() as u32,
            caller_channel: Some(offer.channels.iter().position(|channel| channel == CALLERS_CHANNEL)? as u32),
        };
        Some((offer, format))
    });
    let problem = "the integration must offer the external channel, as PCMU or L16";
    usable.min_by_key(|(_, format)| format.channels).ok_or_else(|| invalid("media")(problem))
}

fn parameters(open: &Open) -> Parameters {
    let text = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let given = open.custom_config.iter().filter(|(_, value)| !value.is_null());
    Parameters(given.map(|(name, value)| (name.clone(), text(value))).collect())
}
