//! Twilio Media Streams: JSON messages over a WebSocket whose opening request is signed.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::ws::{self, WebSocket, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::ready;
use futures_util::{StreamExt, TryStreamExt};
use hmac::{Hmac, KeyInit, Mac};
use prost::Message as _;
use serde::Deserialize;
use tokio::time::timeout;

use super::{carry, mono, report};
use crate::ids::CallId;
use crate::server::api;
use crate::server::config::TwilioAccount;
use crate::server::error::{ServerError, invalid};
use crate::server::http::listener::GREETING;
use crate::server::messages::convert;
use crate::server::verifier::calls::{Calls, Transport};
use crate::store::{Action, Control, PhoneCall, Refusal};

pub const PATHS: [&str; 2] = ["/twilio", "/twilio/"];
/// Twilio's messages have a few hundred bytes.
const LARGEST_MESSAGE_BYTES: usize = 256 << 10;
const READ_BUFFER_BYTES: usize = 2 << 10;

/// Twilio signs the stream's URL with the account's token, at times with a slash added or the port left out.
pub fn is_signed(account: &TwilioAccount, headers: &HeaderMap) -> bool {
    let signature = headers.get("x-twilio-signature").and_then(|text| BASE64_STANDARD.decode(text).ok());
    let mut portless = account.url.clone();
    let _ = portless.set_port(None);
    let signs = |url: &str, slash: &str| {
        let mac = Hmac::<sha1::Sha1>::new_from_slice(account.token.as_bytes()).expect("any key fits");
        let mac = mac.chain_update(url.trim_end_matches('/')).chain_update(slash);
        signature.as_ref().is_some_and(|signature| mac.verify_slice(signature).is_ok())
    };
    [&account.url, &portless].iter().any(|url| signs(url.as_str(), "") || signs(url.as_str(), "/"))
}

pub fn routes(calls: Arc<Calls>) -> Router {
    let open = get(async move |upgrade: WebSocketUpgrade| {
        let upgrade = upgrade.max_message_size(LARGEST_MESSAGE_BYTES).read_buffer_size(READ_BUFFER_BYTES);
        upgrade.on_upgrade(async move |mut socket| {
            report(answer(&calls, &mut socket).await);
            let _ = timeout(GREETING, socket.send(ws::Message::Close(None))).await;
        })
    });
    PATHS.iter().fold(Router::new(), |routes, path| routes.route(path, open.clone()))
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
    custom_parameters: HashMap<String, String>,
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

/// The parser's own words could quote audio, and would end up in a log.
fn parse(text: &str) -> Result<Message, ServerError> {
    serde_json::from_str(text).map_err(|_| invalid("message")("it is not a Twilio Media Streams message"))
}

async fn answer(calls: &Arc<Calls>, socket: &mut WebSocket) -> Result<(), ServerError> {
    // A socket that breaks is a caller who has hung up.
    let frames = socket.scan((), |(), frame| ready(frame.ok()));
    let messages =
        frames.filter_map(|frame| ready(if let ws::Message::Text(text) = frame { Some(parse(&text)) } else { None }));
    let mut messages = messages.try_take_while(|message| ready(Ok(message.event != "stop")));
    let start = async { (&mut messages).try_filter_map(|message| ready(Ok(message.start))).try_next().await };
    let Some(start) = timeout(GREETING, start).await.map_err(|_| ServerError::Idle(GREETING))?? else { return Ok(()) };

    let parameter = |name: &str| start.custom_parameters.get(name).map(String::as_str).filter(|text| !text.is_empty());
    let id: CallId = parameter("call_id").unwrap_or(&start.call_sid).parse().map_err(invalid("call_id"))?;
    let track = parameter("track").unwrap_or("inbound");
    let call = match connect(calls, &id, &start, track, parameter).await {
        Ok(call) => call,
        Err(error) => {
            calls.alert(Action::FailCall, (None, &id), (&error.to_string(), None)).await;
            return Err(error);
        }
    };
    let audio = messages.try_filter_map(|message| {
        let media = message.media.filter(|media| media.track == track);
        let decode = |media: Media| BASE64_STANDARD.decode(media.payload).map(Into::into);
        ready(media.map(decode).transpose().map_err(|_| invalid("media.payload")("it is not base64")))
    });
    carry(calls, Transport::Twilio, (call, mono(api::Encoding::Mulaw, start.media_format.sample_rate)), audio).await
}

/// A call that was registered keeps its options. Any other takes them from the stream's parameters.
async fn connect<'a>(
    calls: &Calls,
    id: &CallId,
    start: &Start,
    track: &str,
    parameter: impl Fn(&str) -> Option<&'a str>,
) -> Result<PhoneCall, ServerError> {
    if start.media_format.encoding != "audio/x-mulaw" {
        return Err(invalid("start.mediaFormat")("the encoding must be audio/x-mulaw"));
    }
    if !start.tracks.iter().any(|sent| sent == track) {
        return Err(invalid("start.tracks")("the stream lacks the caller's track, which is inbound unless named"));
    }
    let switch = |name| parameter(name).map_or(Ok(false), str::parse).map_err(invalid(name));
    let false_accept_rate = parameter("false_accept_rate").map_or(Ok(0.0), str::parse);
    let policy = api::Policy {
        false_accept_rate: false_accept_rate.map_err(invalid("false_accept_rate"))?,
        ..Default::default()
    };
    let (continuous, hold_speech) = (switch("continuous")?, switch("hold_speech")?);
    let options = api::Start { policy: Some(policy), continuous, hold_speech, ..Default::default() };
    let speaker = convert::optional("speaker_id", parameter("speaker_id").unwrap_or_default())?;
    if let Some(call) = calls.store.connect_call(id).await? {
        if let Some(speaker) = speaker {
            calls.store.control_call(id, Control::Claim(speaker)).await?;
        }
        return Ok(call);
    }
    calls.store.register_call(id, speaker.as_ref(), options.encode_to_vec()).await?;
    Ok(calls.store.connect_call(id).await?.ok_or(Refusal::ChangedMeanwhile)?)
}
