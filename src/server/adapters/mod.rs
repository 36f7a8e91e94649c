//! Adapters for phone systems. Each only unwraps audio: the claim, the limits and the log are those of any call.

pub mod audiosocket;
pub mod twilio;

use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use prost::Message;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::api::verify_request::Input;
use super::error::ServerError;
use super::verifier::calls::{Calls, Transport};
use super::verifier::notifier;
use super::{api, telemetry};
use crate::store::{PhoneCall, StoreError};

const QUEUED_CONTROLS: usize = 4;

/// Takes a connected call's audio until the phone system ends it.
async fn carry(
    calls: &Arc<Calls>,
    transport: Transport,
    (call, format): (PhoneCall, api::AudioFormat),
    audio: impl Stream<Item = Result<Bytes, ServerError>> + Send,
) -> Result<(), ServerError> {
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
    let steering = AbortOnDropHandle::new(tokio::spawn(steer(Arc::clone(calls), call.clone(), sender)));
    let (mut audio, mut patience) = (std::pin::pin!(audio.fuse()), calls.patience());
    let mut inputs = stream::poll_fn(|context| match controls.poll_recv(context) {
        Poll::Ready(Some(control)) => Poll::Ready(Some(Ok(control))),
        _ => audio.poll_next_unpin(context).map_ok(Input::Audio),
    });
    let ending = calls.listen(transport, &start, &mut inputs, &mut patience).await;
    drop(steering);
    // Asterisk hangs a channel up when its socket closes.
    while ending.is_ok() && matches!(patience.wait(audio.next()).await, Ok(Some(Ok(_)))) {}
    ending.and(calls.store.end_call(&call).await.map_err(Into::into))
}

/// Turns each change that `ControlCall` stores into an input.
async fn steer(calls: Arc<Calls>, mut known: PhoneCall, inputs: mpsc::Sender<Input>) {
    let mut news = calls.follower.follow(&known.id);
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

/// It is checked when the call starts, as any client's is.
fn mono(encoding: api::Encoding, sample_rate_hertz: u32) -> api::AudioFormat {
    api::AudioFormat { encoding: encoding.into(), sample_rate_hertz, channels: 1, caller_channel: None }
}

fn report(ending: Result<(), ServerError>) {
    let _ = ending.map_err(telemetry::call_failed);
}
