//! An AudioHook session's messages: their numbering, the replies that they need, and the close.

use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::timeout;

use crate::server::error::{ServerError, invalid};

const VERSION: &str = "2";
/// How long Genesys has to answer a `disconnect` with its `close`.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Open {
    pub conversation_id: String,
    pub media: Vec<Offer>,
    #[serde(default)]
    pub custom_config: Map<String, Value>,
}

#[derive(Deserialize, Serialize)]
pub struct Offer {
    #[serde(rename = "type")]
    pub kind: String,
    pub format: String,
    pub channels: Vec<String>,
    pub rate: u32,
}

pub enum Incoming {
    Open(Open),
    Audio(Bytes),
}

#[derive(Deserialize)]
struct ClientMessage {
    version: String,
    id: String,
    #[serde(rename = "type")]
    kind: String,
    seq: u64,
    serverseq: u64,
    #[serde(default)]
    parameters: Value,
}

/// Each side numbers its own messages from 1, and names the last that it has had from the other.
#[derive(Default)]
struct Numbering {
    session_id: Option<String>,
    sent: u64,
    received: u64,
}

impl Numbering {
    /// The parser's own error is dropped, since it could quote an id and would be logged.
    fn read(&mut self, text: &str) -> Result<ClientMessage, ServerError> {
        let message: ClientMessage =
            serde_json::from_str(text).map_err(|_| invalid("message")("it is not an AudioHook message"))?;
        let is_next = std::mem::replace(&mut self.received, message.seq).checked_add(1) == Some(message.seq);
        if *self.session_id.get_or_insert_with(|| message.id.clone()) != message.id {
            return Err(invalid("id")("the message is of another session"));
        }
        if message.version != VERSION {
            return Err(invalid("version")("only version 2 of AudioHook is spoken"));
        }
        if !is_next || message.serverseq > self.sent {
            return Err(invalid("seq")("the message is out of sequence"));
        }
        Ok(message)
    }

    fn write(&mut self, kind: &str, parameters: Value) -> String {
        self.sent += 1;
        let Self { session_id, sent, received } = self;
        json!({"version": VERSION, "id": session_id, "type": kind, "seq": sent, "clientseq": received, "parameters": parameters})
            .to_string()
    }
}

pub struct Session<'a> {
    socket: &'a mut WebSocket,
    numbering: Numbering,
    /// Whether Genesys has asked to close, or has gone.
    is_closing: bool,
}

impl<'a> Session<'a> {
    pub fn new(socket: &'a mut WebSocket) -> Self {
        Self { socket, numbering: Numbering::default(), is_closing: false }
    }

    /// A socket that has broken shows at the next read.
    pub async fn send(&mut self, kind: &str, parameters: Value) {
        let _ = self.socket.send(Message::text(self.numbering.write(kind, parameters))).await;
    }

    /// Returns `None` once the session is closing.
    pub async fn next(&mut self) -> Result<Option<Incoming>, ServerError> {
        while !self.is_closing {
            match self.socket.recv().await {
                Some(Ok(Message::Binary(audio))) => return Ok(Some(Incoming::Audio(audio))),
                Some(Ok(Message::Text(text))) => {
                    let message = self.numbering.read(&text)?;
                    match message.kind.as_str() {
                        "open" => {
                            let open = Open::deserialize(message.parameters).map(Incoming::Open);
                            return open.map(Some).map_err(|_| invalid("open")("its parameters are malformed"));
                        }
                        "ping" => self.send("pong", json!({})).await,
                        "update" => self.send("updated", json!({})).await,
                        "close" => self.is_closing = true,
                        "error" => {
                            tracing::warn!(code = message.parameters["code"].as_u64(), "Genesys reports an error")
                        }
                        // `paused`, `resumed` and `discarded` mark audio that never comes, so there is none to leave out.
                        _ => {}
                    }
                }
                Some(Ok(_)) => {}
                Some(Err(_)) | None => self.is_closing = true,
            }
        }
        Ok(None)
    }

    pub async fn skip_to_close(&mut self) {
        while !matches!(self.next().await, Ok(None)) {}
    }

    /// Only Genesys may close a session, so it is asked to if it has not.
    pub async fn close(mut self, error: Option<&ServerError>) {
        let closing = async {
            if !self.is_closing {
                let failed = |error: &ServerError| json!({"reason": "error", "info": error.to_string()});
                self.send("disconnect", error.map_or(json!({"reason": "completed"}), failed)).await;
                self.skip_to_close().await;
            }
            self.send("closed", json!({})).await;
            // Genesys counts it as an error if the server closes the socket first.
            while let Some(Ok(_)) = self.socket.recv().await {}
        };
        let _ = timeout(CLOSE_TIMEOUT, closing).await;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn messages_are_read_up_to_the_first_that_is_out_of_sequence(
            steps in prop::collection::vec(prop_oneof![8 => Just(1), 1 => 0..4u64, 1 => Just(u64::MAX - 1)], 1..12),
        ) {
            let (mut numbering, mut seq) = (Numbering::default(), 0u64);
            let read = steps.iter().take_while(|&&step| {
                seq = seq.wrapping_add(step);
                let ping = json!({"version": "2", "id": "a", "type": "ping", "seq": seq, "serverseq": 0});
                numbering.read(&ping.to_string()).is_ok()
            });
            prop_assert_eq!(read.count(), steps.iter().take_while(|&&step| step == 1).count());
        }
    }
}
