//! Twilio Media Streams: JSON messages over a WebSocket whose opening request is signed.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::ws::{self, WebSocket};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::ready;
use futures_util::{StreamExt, TryStreamExt};
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;

use super::adapter::{Adapter, Configured, Endpoint, Host, Settings};
use super::parameters::Parameters;
use super::phone_call::{Connected, mono, opening};
use super::websocket::{frames, routes};
use crate::server::access::denial::Denial;
use crate::server::api;
use crate::server::config::Config;
use crate::server::error::{ServerError, invalid};
use crate::server::setting_values::read_secret;
use crate::server::verifier::calls::Calls;

const TOKEN_VARIABLE: &str = "VOICEGATE_TWILIO_TOKEN";

#[derive(clap::Args)]
pub struct TwilioSettings {
    /// Take Twilio streams at /twilio, which Twilio reaches by this wss:// URL
    #[arg(long, value_name = "URL", help_heading = "Telephony", value_parser = stream_url)]
    twilio_url: Option<String>,
    /// The file of the Twilio account's auth token. The variable VOICEGATE_TWILIO_TOKEN can hold it instead
    #[arg(long, value_name = "FILE", help_heading = "Telephony")]
    twilio_token_file: Option<PathBuf>,
}

fn stream_url(text: &str) -> anyhow::Result<String> {
    anyhow::ensure!(text.parse::<url::Url>()?.scheme() == "wss", "it must start with wss://");
    Ok(text.trim().into())
}

/// Twilio signs the stream's URL as the TwiML spells it, at times with a slash added or the port added or left out.
/// A parser would drop `:443` and lower the host's case, so these are made from the text.
fn signed_forms(url: &str) -> Vec<String> {
    let forms = [url.to_owned(), url.parse::<url::Url>().expect("it was checked").into()].map(|url| {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let host = authority
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(authority, |(host, _)| host);
        [authority, host, &format!("{host}:443")]
            .map(|authority| format!("{scheme}://{authority}{}", path.trim_end_matches('/')))
    });
    forms.into_iter().flatten().flat_map(|form| [format!("{form}/"), form]).collect()
}

impl Settings for TwilioSettings {
    const NAME: &str = "twilio";

    fn adapter(self) -> Configured {
        let Some(url) = self.twilio_url else { return Ok(None) };
        let token = read_secret(self.twilio_token_file.as_deref(), TOKEN_VARIABLE)?;
        let needed = || format!("Twilio needs its auth token, in --twilio-token-file or {TOKEN_VARIABLE}");
        Ok(Some(Box::new(Twilio { signed_urls: signed_forms(&url), token: token.with_context(needed)? })))
    }
}

struct Twilio {
    signed_urls: Vec<String>,
    token: String,
}

impl Adapter for Twilio {
    /// Twilio must be able to reach the daemon, even if a proxy hides that.
    fn is_exposed(&self) -> bool {
        true
    }

    fn problem(&self, config: &Config) -> Option<&'static str> {
        config.http.is_none().then_some("Twilio is served at the HTTP address: give --http")
    }

    fn endpoint(self: Box<Self>, host: Host) -> Result<Endpoint, ServerError> {
        let routes = routes(TwilioSettings::NAME, None, host.calls, |calls, socket| Box::pin(answer(calls, socket)));
        let authenticate = move |request: &Parts| {
            is_signed(&self, &request.headers).then_some(()).ok_or(Denial::BadSignature("Twilio"))
        };
        Ok(Endpoint::Http { routes, authenticate: Arc::new(authenticate) })
    }
}

fn is_signed(account: &Twilio, headers: &HeaderMap) -> bool {
    let signature = headers.get("x-twilio-signature").and_then(|text| BASE64_STANDARD.decode(text).ok());
    let mac = Hmac::<sha1::Sha1>::new_from_slice(account.token.as_bytes()).expect("any key fits");
    let signs = |url: &String| {
        signature.as_ref().is_some_and(|given| mac.clone().chain_update(url).verify_slice(given).is_ok())
    };
    account.signed_urls.iter().any(signs)
}

#[derive(Deserialize)]
struct Message {
    event: String,
    start: Option<Start>,
    media: Option<Media>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Start {
    call_sid: String,
    tracks: Vec<String>,
    media_format: MediaFormat,
    #[serde(default)]
    custom_parameters: Parameters,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MediaFormat {
    encoding: String,
    sample_rate: u32,
}

#[derive(Deserialize)]
struct Media {
    track: String,
    payload: String,
}

/// The parser's own error is dropped, since it could quote audio and would be logged.
fn parse(text: &str) -> Result<Message, ServerError> {
    serde_json::from_str(text).map_err(|_| invalid("message")("it is not a Twilio Media Streams message"))
}

async fn answer(calls: &Arc<Calls>, socket: &mut WebSocket) -> Result<(), ServerError> {
    let messages = frames(socket)
        .filter_map(|frame| ready(if let ws::Message::Text(text) = frame { Some(parse(&text)) } else { None }));
    let mut messages = messages.try_take_while(|message| ready(Ok(message.event != "stop")));
    let start = async { (&mut messages).try_filter_map(|message| ready(Ok(message.start))).try_next().await };
    let Some(start) = opening(start).await?? else { return Ok(()) };

    let track = start.custom_parameters.get("track").unwrap_or("inbound");
    let (call, format) = start.custom_parameters.connect(calls, &start.call_sid, format_of(&start, track)).await?;
    let audio = messages.try_filter_map(|message| {
        let media = message.media.filter(|media| media.track == track);
        let decode = |media: Media| BASE64_STANDARD.decode(media.payload).map(Into::into);
        ready(media.map(decode).transpose().map_err(|_| invalid("media.payload")("it is not base64")))
    });
    Connected { adapter: TwilioSettings::NAME, call, format, audio, replies: None }.run(calls).await
}

fn format_of(start: &Start, track: &str) -> Result<api::AudioFormat, ServerError> {
    if start.media_format.encoding != "audio/x-mulaw" {
        return Err(invalid("start.mediaFormat")("the encoding must be audio/x-mulaw"));
    }
    if !start.tracks.iter().any(|sent| sent == track) {
        return Err(invalid("start.tracks")("the stream lacks the caller's track, which is inbound unless named"));
    }
    Ok(mono(api::Encoding::Mulaw, start.media_format.sample_rate))
}
