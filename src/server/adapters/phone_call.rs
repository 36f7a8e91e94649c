//! Runs a connected phone call, whatever its protocol. It has the same limits and log as a call through the API.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Sink, SinkExt, Stream, StreamExt, stream};
use prost::Message;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::server::api;
use crate::server::api::verify_request::Input;
use crate::server::api::verify_response::Event;
use crate::server::error::ServerError;
use crate::server::verifier::calls::Calls;
use crate::server::verifier::client::{Client, Outbox, Transport};
use crate::server::verifier::notifier;
use crate::store::{PhoneCall, StoreError};

const QUEUED_CONTROLS: usize = 4;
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
        let start = api::Start {
            call_id: call.id.as_str().into(),
            speaker_id: call.speaker.as_ref().map(|speaker| speaker.as_str().into()).unwrap_or_default(),
            format: Some(format),
            ..api::Start::decode(&call.options[..]).map_err(|_| StoreError::Damaged("registration"))?
        };
        let (sender, mut controls) = mpsc::channel(QUEUED_CONTROLS);
        if call.is_paused {
            let _ = sender.try_send(Input::Pause(api::Pause {}));
        }
        let controlling =
            AbortOnDropHandle::new(tokio::spawn(forward_controls(Arc::clone(calls), call.clone(), sender)));
        let (outbox, replying) = replies.map(forward_replies).unzip();
        let mut client = Client { transport: Transport::Adapter(adapter), outbox, timeouts: calls.timeouts() };
        let mut audio = std::pin::pin!(audio.fuse());
        let mut inputs = stream::poll_fn(|context| match controls.poll_recv(context) {
            Poll::Ready(Some(control)) => Poll::Ready(Some(Ok(control))),
            _ => audio.poll_next_unpin(context).map_ok(Input::Audio),
        });
        let ending = calls.run_adapter_call(&start, &mut inputs, &mut client).await;
        drop(controlling);
        // Asterisk hangs up on the caller if its socket closes, so audio is read and dropped until the call ends.
        while ending.is_ok() && matches!(client.timeouts.wait(audio.next()).await, Ok(Some(Ok(_)))) {}
        drop(client);
        if let Some(replying) = replying {
            let _ = tokio::time::timeout(REPLY_TIMEOUT, replying).await;
        }
        ending.and(calls.store.end_call(&call).await.map_err(Into::into))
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

/// Turns each change that `ControlCall` stores into an input.
async fn forward_controls(calls: Arc<Calls>, mut known: PhoneCall, inputs: mpsc::Sender<Input>) {
    let mut news = calls.notifier.subscribe(&known.id);
    while news.changed().await.is_ok() {
        let call = match calls.store.phone_call(&known).await {
            Ok(Some(call)) => call,
            // The id has been registered again, for another call.
            Ok(None) => return,
            Err(_) => {
                tokio::time::sleep(notifier::POLL).await;
                news.mark_changed();
                continue;
            }
        };
        let claim = call.speaker.as_ref().filter(|_| known.speaker.is_none());
        let claim = claim.map(|speaker| Input::Claim(api::Claim { speaker_id: speaker.as_str().into() }));
        let pause = if call.is_paused { Input::Pause(api::Pause {}) } else { Input::Resume(api::Resume {}) };
        for input in (call.is_paused != known.is_paused).then_some(pause).into_iter().chain(claim) {
            let _ = inputs.send(input).await;
        }
        known = call;
    }
}

/// The format is checked when the call starts, as any client's is.
pub fn mono(encoding: api::Encoding, sample_rate_hertz: u32) -> api::AudioFormat {
    api::AudioFormat { encoding: encoding.into(), sample_rate_hertz, channels: 1, caller_channel: None }
}
