//! Asterisk's AudioSocket: messages of a kind byte, a big-endian 16-bit length and a payload, over TCP.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::future::ready;
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};
use tokio::io::AsyncRead;
use tokio_util::codec::LengthDelimitedCodec;
use uuid::Uuid;

use super::adapter::{Adapter, Configured, Endpoint, Host, Settings};
use super::phone_call::{Connected, attend, mono, opening};
use crate::server::api::Encoding;
use crate::server::config::{Config, is_beyond_loopback};
use crate::server::error::{ServerError, invalid};
use crate::server::http::listener::Listener;
use crate::server::setting_values::parse_address;
use crate::server::verifier::calls::Calls;
use crate::store::{Action, Alert, Refusal};

const HEADER_BYTES: usize = 3;
/// The kinds from 0x10 on are 16-bit little-endian mono PCM at these rates.
const RATES: [u32; 9] = [8000, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000];

#[derive(clap::Args)]
pub struct AudioSocketSettings {
    /// Take Asterisk AudioSocket calls at this address
    #[arg(long, value_name = "ADDR", help_heading = "Telephony", value_parser = parse_address)]
    audiosocket: Option<SocketAddr>,
}

impl Settings for AudioSocketSettings {
    const NAME: &str = "audiosocket";

    fn adapter(self) -> Configured {
        Ok(self.audiosocket.map(|address| Box::new(AudioSocket { address }) as _))
    }
}

pub struct AudioSocket {
    pub address: SocketAddr,
}

impl Adapter for AudioSocket {
    fn is_exposed(&self) -> bool {
        is_beyond_loopback(self.address)
    }

    fn problem(&self, config: &Config) -> Option<&'static str> {
        let problem =
            "AudioSocket has no TLS: keep it on loopback, or carry it in a tunnel and give --behind-tls-proxy";
        config.is_unproxied(self.address).then_some(problem)
    }

    fn endpoint(self: Box<Self>, host: Host) -> Result<Endpoint, ServerError> {
        let listener = Listener::bind(self.address)?;
        let addresses = vec![(AudioSocketSettings::NAME, listener.address)];
        let serve = listener.accept(host.draining, move |socket| {
            let calls = Arc::clone(&host.calls);
            async move { attend(AudioSocketSettings::NAME, answer(&calls, socket)).await }
        });
        Ok(Endpoint::Own { addresses, serve: serve.boxed() })
    }
}

enum Message {
    Id(Uuid),
    Audio { rate: u32, bytes: Bytes },
    End,
}

/// Returns `None` for a key press, and for kinds of message that Asterisk may add later.
fn parse(mut frame: Bytes) -> Result<Option<Message>, ServerError> {
    let kind = frame[0];
    frame.advance(HEADER_BYTES);
    Ok(match kind {
        0x00 | 0xff => Some(Message::End),
        0x01 => Some(Message::Id(Uuid::from_slice(&frame).map_err(invalid("uuid"))?)),
        _ => RATES.get(usize::from(kind.wrapping_sub(0x10))).map(|&rate| Message::Audio { rate, bytes: frame }),
    })
}

/// A socket that breaks is a caller who has hung up.
fn messages(socket: impl AsyncRead) -> impl Stream<Item = Result<Message, ServerError>> {
    let mut layout = LengthDelimitedCodec::builder();
    let frames = layout.length_field_offset(1).length_field_type::<u16>().length_adjustment(HEADER_BYTES as isize);
    let frames = frames.num_skip(0).new_read(socket).scan((), |(), frame| ready(frame.ok()));
    let messages = frames.filter_map(|frame| ready(parse(frame.freeze()).transpose()));
    messages.take_while(|message| ready(!matches!(message, Ok(Message::End))))
}

/// The protocol has no credentials. A connection is authenticated by its UUID, which must have been registered
/// through the API and works once.
async fn answer(calls: &Arc<Calls>, socket: impl AsyncRead + Unpin + Send) -> Result<(), ServerError> {
    let mut messages = messages(socket).peekable();
    let id = match opening(messages.try_next()).await?? {
        Some(Message::Id(id)) => id.to_string().parse().expect("a UUID makes a call id"),
        Some(_) => return Err(invalid("uuid")("the first message must be the UUID")),
        // A load balancer's health check connects and sends nothing.
        None => return Ok(()),
    };
    let call = calls.store.connect_call(&id).await?.ok_or(Refusal::NoSuchCall)?;
    let first_rate = match calls.timeouts().wait(std::pin::Pin::new(&mut messages).peek()).await {
        Ok(Some(&Ok(Message::Audio { rate, .. }))) => rate,
        Ok(_) => RATES[0],
        Err(error) => {
            let (speaker, detail) = (call.speaker(), &error.to_string());
            calls.alert(Alert { action: Action::FailCall, call: &id, speaker, detail, audio: None }).await;
            return calls.end_call(&call, 0).await.map_err(Into::into).and(Err(error));
        }
    };
    let audio = messages.map(|message| match message? {
        Message::Audio { rate, bytes } if rate == first_rate => Ok(bytes),
        _ => Err(invalid("audio")("the rate or the UUID changed during the call")),
    });
    let format = mono(Encoding::Pcm16, first_rate);
    Connected { adapter: AudioSocketSettings::NAME, call, format, audio, replies: None }.run(calls).await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn no_bytes_give_more_audio_than_they_hold(
            pieces in prop::collection::vec((prop_oneof![0x10..0x1au8, any::<u8>()], 0..40u8, prop::collection::vec(any::<u8>(), 0..40)), 0..8),
        ) {
            let bytes: Vec<u8> = pieces.iter().flat_map(|(kind, length, rest)| [&[*kind, 0, *length], &rest[..]].concat()).collect();
            let read: Vec<_> = messages(&bytes[..]).collect().now_or_never().unwrap();
            let audio = read.iter().map(|message| if let Ok(Message::Audio { bytes, .. }) = message { bytes.len() + HEADER_BYTES } else { 0 });
            prop_assert!(audio.sum::<usize>() <= bytes.len());
        }
    }
}
