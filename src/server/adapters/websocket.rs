//! What the adapters that speak over a WebSocket share.

use std::sync::Arc;

use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::routing::get;
use futures_util::future::{BoxFuture, ready};
use futures_util::{Stream, StreamExt};
use tokio::time::timeout;

use super::phone_call::attend;
use crate::server::error::ServerError;
use crate::server::http::listener::HANDSHAKE_TIMEOUT;
use crate::server::verifier::calls::Calls;

/// A phone system's messages have a few kilobytes at most.
const LARGEST_MESSAGE_BYTES: usize = 256 << 10;
const READ_BUFFER_BYTES: usize = 2 << 10;

/// Runs the call that a socket carries.
pub type Answer = for<'a> fn(&'a Arc<Calls>, &'a mut WebSocket) -> BoxFuture<'a, Result<(), ServerError>>;

/// Takes sockets at the path that is the adapter's name.
pub fn routes(adapter: &'static str, subprotocol: Option<&'static str>, calls: Arc<Calls>, answer: Answer) -> Router {
    let open = get(async move |upgrade: WebSocketUpgrade| {
        let upgrade = upgrade.max_message_size(LARGEST_MESSAGE_BYTES).read_buffer_size(READ_BUFFER_BYTES);
        upgrade.protocols(subprotocol).on_upgrade(async move |mut socket| {
            attend(adapter, answer(&calls, &mut socket)).await;
            let _ = timeout(HANDSHAKE_TIMEOUT, socket.send(Message::Close(None))).await;
        })
    });
    Router::new().route(&format!("/{adapter}"), open.clone()).route(&format!("/{adapter}/"), open)
}

/// A socket that breaks is a caller who has hung up.
pub fn frames(socket: &mut WebSocket) -> impl Stream<Item = Message> + Unpin {
    socket.scan((), |(), frame| ready(frame.ok()))
}
