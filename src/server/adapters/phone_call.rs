//! Runs a connected phone call, whatever its protocol. It has the same limits and log as a call through the API.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;

use crate::server::access::grant::Grant;
use crate::server::api;
use crate::server::api::verify_request::Input;
use crate::server::api::verify_response::Event;
use crate::server::error::ServerError;
use crate::server::http::listener::HANDSHAKE_TIMEOUT;
use crate::server::verifier::calls::Calls;
use crate::server::verifier::client::{Client, Outbox, Transport};
use crate::store::PhoneCall;

const QUEUED_REPLIES: usize = 32;
/// Half a minute of audio in the usual pieces, for a call that waits on the store or the network.
const QUEUED_AUDIO: usize = 1500;
/// How long the phone system has to take a call's last replies.
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

/// Turns a call's events into a protocol's messages, and sends them.
pub type Replies = Pin<Box<dyn Sink<Event, Error = ServerError> + Send>>;

/// A call whose adapter has authenticated it and matched it to a registration.
pub struct Connected<Audio> {
    /// The adapter's name.
    pub adapter: &'static str,
    pub call: PhoneCall,
    pub format: api::AudioFormat,
    /// The caller's audio, which ends when they hang up.
    pub audio: Audio,
    /// Absent if the protocol cannot carry events.
    pub replies: Option<Replies>,
}

impl<Audio: Stream<Item = Result<Bytes, ServerError>> + Send> Connected<Audio> {
    /// Returns once the phone system has ended the call, or the call has failed.
    pub async fn run(self, calls: &Arc<Calls>) -> Result<(), ServerError> {
        let Self { adapter, call, format, audio, replies } = self;
        let start = api::Start { call_id: call.id.as_str().into(), format: Some(format), ..Default::default() };
        let (outbox, replying) = replies.map(forward_replies).unzip();
        let (transport, timeouts) = (Transport::Adapter(adapter), calls.timeouts());
        let mut client = Client {
            transport,
            outbox,
            timeouts,
            grant: Grant::for_adapter(adapter),
            registration: Some(call.clone()),
            has_decision: false,
            checks_begun: 0,
        };
        let mut audio = std::pin::pin!(audio.fuse());
        let ending = calls.run_adapter_call(&start, &mut (&mut audio).map_ok(Input::Audio), &mut client).await;
        // Asterisk hangs up on the caller if its socket closes, so audio is dropped until the call ends.
        while ending.is_ok() && matches!(client.timeouts.wait(audio.next()).await, Ok(Some(Ok(_)))) {}
        let checks_begun = client.checks_begun;
        drop(client);
        if let Some(replying) = replying {
            let _ = tokio::time::timeout(REPLY_TIMEOUT, replying).await;
        }
        ending.and(calls.end_call(&call, checks_begun).await.map_err(Into::into))
    }
}

/// Takes a call's audio from the loop that speaks its protocol.
pub struct Feed(mpsc::Sender<Result<Bytes, ServerError>>);

impl Feed {
    pub async fn send(&self, audio: Bytes) {
        if !audio.is_empty() {
            // If the call has ended, the loop is about to be dropped.
            let _ = self.0.send(Ok(audio)).await;
        }
    }
}

/// Runs a call beside the `protocol` loop that feeds it, which can then answer the phone system while the call waits.
/// The loop's end is the caller's hang-up, and its error fails the call.
pub async fn run_fed<Loop: Future<Output = Result<(), ServerError>>>(
    calls: &Arc<Calls>,
    adapter: &'static str,
    call: PhoneCall,
    format: api::AudioFormat,
    protocol: impl FnOnce(Feed) -> Loop,
) -> Result<(), ServerError> {
    let (sender, audio) = mpsc::channel(QUEUED_AUDIO);
    let feeding = async move {
        if let Err(error) = protocol(Feed(sender.clone())).await {
            let _ = sender.send(Err(error)).await;
        }
        drop(sender);
        std::future::pending().await
    };
    tokio::select! {
        ending = Connected { adapter, call, format, audio: ReceiverStream::new(audio), replies: None }.run(calls) => ending,
        never = feeding => never,
    }
}

/// Runs all of an adapter's work on one call under the adapter's name in the audit log, and reports its failure.
pub async fn attend(adapter: &'static str, call: impl Future<Output = Result<(), ServerError>>) {
    let _ = Grant::for_adapter(adapter).actor.act(call).await.map_err(ServerError::report_call_failure);
}

/// Waits for the message that opens a call, for no longer than a handshake may take.
pub async fn opening<T>(message: impl Future<Output = T>) -> Result<T, ServerError> {
    tokio::time::timeout(HANDSHAKE_TIMEOUT, message).await.map_err(|_| ServerError::Idle(HANDSHAKE_TIMEOUT))
}

/// Starts a task that sends on what the returned outbox is given.
fn forward_replies(mut replies: Replies) -> (Outbox, AbortOnDropHandle<()>) {
    let (outbox, mut events) = mpsc::channel(QUEUED_REPLIES);
    let forwarding = tokio::spawn(async move {
        while let Some(event) = events.recv().await
            && replies.send(event).await.is_ok()
        {}
        // A failed reply means that the caller has hung up. The call must still reach its decision, for its watchers.
        while events.recv().await.is_some() {}
    });
    (outbox, AbortOnDropHandle::new(forwarding))
}

/// The format is checked when the call starts, as any client's is.
pub fn mono(encoding: api::Encoding, sample_rate_hertz: u32) -> api::AudioFormat {
    api::AudioFormat { encoding: encoding.into(), sample_rate_hertz, channels: 1, caller_channel: None }
}
