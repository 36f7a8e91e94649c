//! Cuts large gRPC messages of audio or of a file into small ones as their bytes come.
//!
//! tonic reads a whole message before it gives any of it, which flow control cannot bound. Audio and files mean the same
//! however they are cut, so only other large messages need to wait for a turn.

use axum::body::{Body, BodyDataStream};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use bytes::{Buf, BufMut, Bytes};
use futures_util::{StreamExt, stream};
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use prost_reflect::Kind;

use super::large_messages::{LARGE_MESSAGE_BYTES, Turn, take_turn};
use crate::server::config::LARGEST_MESSAGE_BYTES;
use crate::server::messages::json::API;

/// A byte that says whether the message is compressed, and then its length in four.
const PREFIX_BYTES: usize = 5;
/// A field's number and length take at most this many.
const FIELD_HEAD_BYTES: usize = 10;
pub const LARGEST_PIECE_BYTES: usize = 64 << 10;

pub async fn cut_large_messages(request: Request, next: Next) -> Response {
    // The other services take only small messages, and some need no key, so they must not get a turn.
    if !request.uri().path().starts_with("/voicegate.") {
        return next.run(request).await;
    }
    let cutter = Cutter { field: bytes_field(request.uri().path()), ..Cutter::default() };
    let cut = |body: Body| {
        let reader = Reader { frames: Some(body.into_data_stream()), cutter, turn: None };
        Body::from_stream(stream::unfold(reader, async |mut reader| Some((reader.next().await?, reader))))
    };
    next.run(request.map(cut)).await
}

/// The number of the field that holds a streaming method's audio or file.
fn bytes_field(path: &str) -> Option<u32> {
    let (service, method) = path.strip_prefix('/')?.split_once('/')?;
    let method = API.get_service_by_name(service)?.methods().find(|known| known.name() == method)?;
    let field = method.input().fields().find(|field| field.kind() == Kind::Bytes)?;
    method.is_client_streaming().then(|| field.number())
}

struct Reader {
    /// `None` once the request has ended.
    frames: Option<BodyDataStream>,
    cutter: Cutter,
    turn: Option<Turn>,
}

impl Reader {
    async fn next(&mut self) -> Option<Result<Bytes, axum::Error>> {
        loop {
            if let Some(bytes) = self.cutter.next() {
                if self.cutter.has_passed_large && self.turn.is_none() {
                    self.turn = Some(take_turn().await);
                }
                return Some(Ok(bytes));
            }
            match self.frames.as_mut()?.next().await {
                Some(Ok(frame)) => self.cutter.push(frame),
                Some(Err(error)) => return Some(Err(error)),
                None => {
                    self.frames = None;
                    return self.cutter.is_within_message().then(|| Ok(Bytes::from_static(&[0])));
                }
            }
        }
    }
}

#[derive(Default)]
struct Cutter {
    field: Option<u32>,
    unread: Bytes,
    /// How many bytes of the present message are still to come.
    left: usize,
    is_cutting: bool,
    has_passed_large: bool,
}

impl Cutter {
    fn push(&mut self, frame: Bytes) {
        self.unread = if self.unread.is_empty() { frame } else { [&self.unread[..], &frame].concat().into() };
    }

    /// Whether part of a message has come that its reader cannot see to be incomplete. It then needs a stray byte.
    fn is_within_message(&self) -> bool {
        !self.unread.is_empty() || (self.is_cutting && self.left > 0)
    }

    fn next(&mut self) -> Option<Bytes> {
        if self.left == 0 {
            self.begin_message()?;
        }
        let bytes = self.unread.split_to(self.left.min(self.unread.len()));
        self.left -= bytes.len();
        let field = self.field.filter(|_| self.is_cutting);
        (!bytes.is_empty()).then(|| field.map_or_else(|| bytes.clone(), |field| message(field, &bytes)))
    }

    /// Returns `None` until enough of the message has come to tell what it is.
    fn begin_message(&mut self) -> Option<()> {
        let mut prefix = self.unread.get(..PREFIX_BYTES)?;
        let (is_compressed, length) = (prefix.get_u8() != 0, prefix.get_u32() as usize);
        // tonic refuses the others from their prefix alone.
        let is_long = !is_compressed && (LARGEST_PIECE_BYTES + 1..=LARGEST_MESSAGE_BYTES).contains(&length);
        let head = if is_long { self.unread.get(PREFIX_BYTES..PREFIX_BYTES + FIELD_HEAD_BYTES)? } else { &[] };
        let content = self.field.filter(|_| is_long).and_then(|field| length_of_lone_field(field, head, length));
        self.left = content.unwrap_or(PREFIX_BYTES + length);
        self.unread.advance(PREFIX_BYTES + length - self.left);
        self.is_cutting = content.is_some();
        self.has_passed_large |= is_long && !self.is_cutting && length > LARGE_MESSAGE_BYTES;
        Some(())
    }
}

/// The length of the `field`, if the message that starts with `head` holds nothing else.
fn length_of_lone_field(field: u32, mut head: &[u8], message_length: usize) -> Option<usize> {
    let (key, length) = (decode_key(&mut head).ok()?, decode_varint(&mut head).ok()? as usize);
    let rest = message_length - (FIELD_HEAD_BYTES - head.len());
    (key == (field, WireType::LengthDelimited) && length == rest).then_some(length)
}

fn message(field: u32, content: &[u8]) -> Bytes {
    let (mut head, mut framed) = (Vec::new(), Vec::with_capacity(PREFIX_BYTES + FIELD_HEAD_BYTES + content.len()));
    encode_key(field, WireType::LengthDelimited, &mut head);
    encode_varint(content.len() as u64, &mut head);
    framed.put_u8(0);
    framed.put_u32((head.len() + content.len()) as u32);
    framed.put(head.chain(content));
    framed.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use prost::Message;

    use super::*;
    use crate::server::api::verify_request::Input;
    use crate::server::api::{Claim, VerifyRequest};

    /// The stream's messages, with neighbouring audio joined.
    fn meaning(mut stream: &[u8]) -> Vec<Input> {
        let mut inputs = Vec::new();
        while !stream.is_empty() {
            let (_, length) = (stream.get_u8(), stream.get_u32() as usize);
            match (
                inputs.last_mut(),
                VerifyRequest::decode(stream.split_off(..length).unwrap()).unwrap().input.unwrap(),
            ) {
                (Some(Input::Audio(earlier)), Input::Audio(more)) => *earlier = [&earlier[..], &more].concat().into(),
                (_, input) => inputs.push(input),
            }
        }
        inputs
    }

    proptest! {
        #![proptest_config(crate::seeded(40))]

        #[test]
        fn a_cut_stream_means_the_same_and_only_what_cannot_be_cut_needs_a_turn(
            messages in prop::collection::vec((any::<bool>(), prop_oneof![0..9usize, 65_000..66_000usize, 300_000..300_100usize]), 1..5),
            frames in prop::collection::vec(prop_oneof![1..9usize, 1..16_384usize], 7),
        ) {
            let mut sent = Vec::new();
            for &(is_audio, bytes) in &messages {
                let input = match is_audio {
                    true => Input::Audio((0..bytes).map(|n| n as u8).collect()),
                    false => Input::Claim(Claim { speaker_id: "a".repeat(bytes), ..Default::default() }),
                };
                let encoded = VerifyRequest { input: Some(input) }.encode_to_vec();
                sent.extend([&[0][..], &(encoded.len() as u32).to_be_bytes(), &encoded].concat());
            }
            let mut cutter = Cutter { field: bytes_field("/voicegate.v1.Verifier/Verify"), ..Cutter::default() };
            let (mut rest, mut passed, mut sizes) = (Bytes::from(sent.clone()), Vec::new(), frames.iter().cycle());
            while !rest.is_empty() {
                cutter.push(rest.split_to(rest.len().min(*sizes.next().unwrap())));
                std::iter::from_fn(|| cutter.next()).for_each(|bytes| passed.extend(bytes));
            }
            prop_assert!(!cutter.is_within_message() && meaning(&passed) == meaning(&sent));
            let needs_turn = messages.iter().any(|&(is_audio, bytes)| !is_audio && bytes > LARGE_MESSAGE_BYTES);
            prop_assert_eq!(cutter.has_passed_large, needs_turn);
        }
    }
}
