//! Tests that reach into a running daemon, for behaviour that no client of the API can bring about.

use std::sync::Arc;

use futures_util::{StreamExt, sink, stream};
use tokio::sync::mpsc;

use super::adapters::phone_call::{Connected, Replies};
use super::api;
use super::api::verify_request::Input;
use super::api::verify_response::Event;
use super::config::Config;
use super::daemon::Daemon;
use super::error::ServerError;
use crate::audio::AudioFormat;
use crate::store::{Action, AuditFilter};

#[tokio::test]
async fn a_panic_ends_one_call_and_frees_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = Config::local(folder.path().into());
    config.limits.calls = Some(1);
    let daemon = Daemon::start(config).await.unwrap();
    let start = || Ok(Input::Start(api::Start { format: Some(AudioFormat::DECODED.into()), ..Default::default() }));
    let (outbox, mut events) = mpsc::channel(8);

    let faulty = stream::iter([start()]).chain(stream::poll_fn(|_| panic!("a fault")));
    let ending = Arc::clone(&daemon.calls).run_api_call(faulty, outbox.clone(), Default::default()).await;
    assert_eq!(tonic::Status::from(ending.unwrap_err()).code(), tonic::Code::Internal);

    Arc::clone(&daemon.calls).run_api_call(stream::iter([start()]), outbox, Default::default()).await.unwrap();
    assert!(matches!(std::iter::from_fn(|| events.try_recv().ok()).last(), Some(Event::Decision(_))));
}

/// Runs a silent call through an adapter that has `replies`, and returns how many decisions were stored.
async fn call_with(replies: Replies) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let daemon = Daemon::start(Config::local(folder.path().into())).await.unwrap();
    let (store, id) = (&daemon.calls.store, "call".parse().unwrap());
    store.register_call(&id, None, Vec::new()).await.unwrap();
    let call = store.connect_call(&id).await.unwrap().unwrap();
    let audio = stream::iter([Ok(vec![0; 3200].into())])
        .chain(stream::once(tokio::task::yield_now()).filter_map(async |()| None));
    let connected =
        Connected { adapter: "test", call, format: AudioFormat::DECODED.into(), audio, replies: Some(replies) };
    connected.run(&daemon.calls).await.unwrap();
    store.audit(&AuditFilter { action: Some(Action::Decision), ..Default::default() }, "", 9).await.unwrap().len()
}

#[tokio::test]
async fn an_adapter_can_reply_with_a_calls_events() {
    let (sender, received) = std::sync::mpsc::channel();
    let reply = move |(), event| std::future::ready(sender.send(event).map_err(|_| ServerError::ClientGone));
    assert_eq!(call_with(Box::pin(sink::unfold((), reply))).await, 1);
    assert!(matches!(received.try_iter().collect::<Vec<_>>()[..], [Event::Started(_), Event::Decision(_)]));
}

#[tokio::test]
async fn a_call_whose_replies_fail_is_still_decided() {
    let fail = |(), _: Event| std::future::ready(Err(ServerError::ClientGone));
    assert_eq!(call_with(Box::pin(sink::unfold((), fail))).await, 1);
}
