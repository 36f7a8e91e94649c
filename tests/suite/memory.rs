//! Large messages and uploads from many clients at once.

use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt, stream};
use serde_json::json;
use tonic::Code;
use voicegate::server::api::verify_request::Input;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::grpc::{audio, decision_in, start};
use crate::support::process::Served;
use crate::support::sounds::{pcm16, voice};
use crate::support::web::{open_socket, text};

const CLIENTS: usize = 150;
const LARGE_BYTES: usize = (4 << 20) - 16;

#[track_caller]
fn assert_peak_under(served: &Served, megabytes: usize) {
    assert!(served.peak_kilobytes() < megabytes << 10, "{} MB", served.peak_kilobytes() >> 10);
}

#[tokio::test(flavor = "multi_thread")]
async fn large_audio_messages_give_the_same_decision_and_are_never_held_whole() {
    let deployment = Deployment::embedded();
    let (served, client) = deployment.serve_allison(&[]).await;
    let whole = client.call(start("allison"), vec![Input::Audio(pcm16(&voice("allison-2")).into())]).await.unwrap();
    let in_seconds = client.call(start("allison"), audio(&voice("allison-2"))).await.unwrap();
    assert_eq!(decision_in(&whole).log_likelihood_ratio, decision_in(&in_seconds).log_likelihood_ratio);

    let silence = Input::Audio(vec![0; LARGE_BYTES].into());
    let inputs = vec![Input::Pause(api::Pause {}), silence.clone(), silence];
    let calls = join_all((0..CLIENTS).map(|_| client.call(start(""), inputs.clone()))).await;
    assert!(calls.into_iter().all(|events| decision_in(&events.unwrap()).reason() == Reason::NoClaim));
    assert_peak_under(&served, 400);
}

#[tokio::test(flavor = "multi_thread")]
async fn large_messages_that_cannot_be_cut_take_turns() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    let client = served.connect().await;
    let junk = async |_| {
        let request = api::GetSpeakerRequest { speaker_id: "a".repeat(LARGE_BYTES) };
        assert_eq!(client.trainer().get_speaker(request).await.unwrap_err().code(), Code::InvalidArgument);
    };
    join_all((0..CLIENTS).map(junk)).await;

    let silence = bytes::Bytes::from(vec![0; LARGE_BYTES]);
    let call = async |_| {
        let mut socket = open_socket(&served.http, "/voicegate.v1.Verifier/Verify", &[]).await.unwrap();
        let start = json!({"start": {"format": {"encoding": "ENCODING_PCM16", "sample_rate_hertz": 8000}}});
        for message in [text(start), text(json!({"pause": {}})), silence.clone().into(), "".into()] {
            socket.send(message).await.unwrap();
        }
        assert!(socket.any(async |message| message.unwrap().to_string().contains("REASON_NO_CLAIM")).await);
    };
    join_all((0..CLIENTS).map(call)).await;
    assert_peak_under(&served, 500);
}

#[tokio::test(flavor = "multi_thread")]
async fn files_are_taken_one_at_a_time() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    let (client, junk) = (served.connect().await, api::PublishBundleRequest { chunk: vec![1; 1 << 20].into() });
    let publish =
        async |_| client.trainer().publish_bundle(stream::repeat(junk.clone()).take(120)).await.unwrap_err().code();
    assert_eq!(join_all((0..8).map(publish)).await, [Code::InvalidArgument; 8]);
    assert_peak_under(&served, 700);
}
