//! Every gRPC method as JSON, at its gRPC path: by POST, or by WebSocket where the client streams.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Extension;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use futures_util::{SinkExt, Stream, StreamExt};
use prost::Message as _;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor, Value};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::service::Routes;
use tonic::{Status, Streaming};

use super::errors::{error_json, error_response};
use super::grpc_messages::LARGEST_PIECE_BYTES;
use super::large_messages::{LARGE_MESSAGE_BYTES, Meter, READ_BYTES, Turn, take_turn};
use super::listener::HANDSHAKE_TIMEOUT;
use crate::server::access::grant::Grant;
use crate::server::config::{LARGEST_MESSAGE_BYTES, Limits};
use crate::server::error::{ServerError, invalid};
use crate::server::messages::json::{self, API};

const PROTOCOL: &str = "voicegate";
const QUEUED_MESSAGES: usize = 1;
/// How long a POST has to send its body, with any wait for a turn.
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub fn routes(api: Routes, limits: Limits) -> Router {
    let methods = API.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    methods.fold(Router::new(), |routes, descriptor| {
        let method = Method { api: api.clone(), descriptor };
        let (path, posted) = (method.path(), method.clone());
        let open = async move |Extension(grant), Extension::<Meter>(meter), upgrade: WebSocketUpgrade| {
            meter.start();
            let talk = async move |socket| {
                _ = tokio::time::timeout(limits.call_length, method.serve_socket(grant, socket)).await
            };
            let upgrade = upgrade.max_message_size(LARGEST_MESSAGE_BYTES).read_buffer_size(READ_BYTES);
            upgrade.protocols([PROTOCOL]).on_upgrade(talk)
        };
        let post = async move |Extension(grant), body: Body| {
            let body = tokio::time::timeout(BODY_TIMEOUT, read_body(body)).await;
            let response = match body.unwrap_or(Err(ServerError::Idle(BODY_TIMEOUT))) {
                Ok((body, _turn)) => posted.post(grant, &body).await,
                Err(error) => Err(error.into()),
            };
            response.unwrap_or_else(|status| error_response(&status))
        };
        routes.route(&path, get(open).post(post))
    })
}

/// A large body comes with the turn that it took.
async fn read_body(body: Body) -> Result<(Vec<u8>, Option<Turn>), ServerError> {
    let (mut frames, mut bytes, mut turn) = (body.into_data_stream(), Vec::new(), None);
    while let Some(frame) = frames.next().await {
        bytes.extend(frame.map_err(|_| ServerError::ClientGone)?);
        if bytes.len() > LARGEST_MESSAGE_BYTES {
            return Err(Status::out_of_range(format!("a message may have {LARGEST_MESSAGE_BYTES} bytes")).into());
        }
        if bytes.len() > LARGE_MESSAGE_BYTES && turn.is_none() {
            turn = Some(take_turn().await);
        }
    }
    Ok((bytes, turn))
}

#[derive(Clone)]
struct Method {
    api: Routes,
    descriptor: MethodDescriptor,
}

impl Method {
    fn path(&self) -> String {
        format!("/{}/{}", self.descriptor.parent_service().full_name(), self.descriptor.name())
    }

    async fn call(
        &self,
        grant: Grant,
        requests: impl Stream<Item = DynamicMessage> + Send + 'static,
    ) -> Result<Streaming<DynamicMessage>, Status> {
        let (mut client, mut request) = (tonic::client::Grpc::new(self.api.clone()), tonic::Request::new(requests));
        request.extensions_mut().insert(grant.clone());
        let path = self.path().try_into().expect("a method's name makes a path");
        Ok(grant.actor.act(client.streaming(request, path, Dynamic(self.descriptor.output()))).await?.into_inner())
    }

    fn parse(&self, json: &[u8]) -> Result<DynamicMessage, ServerError> {
        let json = if json.is_empty() { b"{}" } else { json };
        let json: serde_json::Value = serde_json::from_slice(json).map_err(invalid("message"))?;
        DynamicMessage::deserialize(self.descriptor.input(), json).map_err(invalid("message"))
    }

    fn audio(&self, bytes: Bytes) -> Result<DynamicMessage, ServerError> {
        let mut message = DynamicMessage::new(self.descriptor.input());
        let set = message.try_set_field_by_name("audio", Value::Bytes(bytes));
        set.map(|()| message).map_err(|_| invalid("message")("this method takes no audio"))
    }

    /// A stream of responses comes as one JSON object a line.
    async fn post(&self, grant: Grant, body: &[u8]) -> Result<Response, Status> {
        let mut responses = self.call(grant, tokio_stream::once(self.parse(body)?)).await?;
        if !self.descriptor.is_server_streaming() {
            let response = responses.message().await?.ok_or_else(|| Status::internal("there was no response"))?;
            return Ok(Json(json(Ok(response))).into_response());
        }
        let lines = responses.map(|response| Ok::<_, Status>(format!("{}\n", json(response))));
        Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
    }

    /// A text message is a request, a binary one is audio, and empty text ends the requests.
    async fn serve_socket(&self, grant: Grant, socket: WebSocket) {
        let ((mut outgoing, mut incoming), (sender, requests)) = (socket.split(), mpsc::channel(QUEUED_MESSAGES));
        // The sender outlives the responses, so that a lost socket cancels the call and does not ask for a decision.
        let mut sender = Some(sender);
        let feed = async {
            while let Some(message) = incoming.next().await {
                let requests = match message.map_err(invalid("message"))? {
                    Message::Text(text) if text.is_empty() => {
                        sender = None;
                        continue;
                    }
                    Message::Text(text) => vec![self.parse(text.as_bytes())?],
                    Message::Binary(bytes) => {
                        let pieces = bytes.chunks(LARGEST_PIECE_BYTES);
                        pieces.map(|piece| self.audio(bytes.slice_ref(piece))).collect::<Result<_, _>>()?
                    }
                    _ => continue,
                };
                for (sender, request) in sender.iter().cycle().zip(requests) {
                    // The call may be over, with its last responses still on their way.
                    let _ = sender.send(request).await;
                }
            }
            Err(ServerError::ClientGone)
        };
        let answer = async {
            let mut responses = self.call(grant, ReceiverStream::new(requests)).await?;
            while let Some(response) = responses.message().await? {
                outgoing.send(json(Ok(response)).to_string().into()).await.map_err(|_| ServerError::ClientGone)?;
            }
            Ok(())
        };
        let ending = tokio::select! { ending = feed => ending, ending = answer => ending };
        if let Err(error) = ending {
            let _ = outgoing.send(json(Err(error.into())).to_string().into()).await;
        }
        // Closing over unread audio would reset the connection, and lose the last responses.
        let _ = outgoing.close().await;
        let _ = tokio::time::timeout(HANDSHAKE_TIMEOUT, incoming.count()).await;
    }
}

fn json(response: Result<DynamicMessage, Status>) -> serde_json::Value {
    response.and_then(|message| json::of_dynamic(&message)).unwrap_or_else(|status| error_json(&status))
}

/// Writes any message, and reads those of one type.
#[derive(Clone)]
struct Dynamic(MessageDescriptor);

impl Codec for Dynamic {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, out: &mut EncodeBuf) -> Result<(), Status> {
        message.encode(out).map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf) -> Result<Option<DynamicMessage>, Status> {
        DynamicMessage::decode(self.0.clone(), bytes).map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
