//! Runs a connected phone call, whatever its protocol. It has the same limits and log as a call through the API.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::server::access::grant::Grant;
use crate::server::api;
use crate::server::api::verify_request::Input;
use crate::server::api::verify_response::Event;
use crate::server::error::ServerError;
use crate::server::verifier::calls::Calls;
use crate::server::verifier::client::{Client, Outbox, Transport};
use crate::store::PhoneCall;

const QUEUED_REPLIES: usize = 32;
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
