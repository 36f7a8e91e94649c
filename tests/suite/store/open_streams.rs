//! Streams that are open when their speaker or their key changes.

use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt};
use serde_json::json;
use voicegate::server::api::Reason;

use crate::support::deployment::Deployment;
use crate::support::grpc::{audio, cause, continuous, decision_in, start};
use crate::support::process::run;
use crate::support::sounds::{SECOND, pcm16, voice};
use crate::support::web::{Socket, open_socket, text};

#[tokio::test]
async fn a_continuous_call_ends_when_its_speaker_is_locked_replaced_or_expired_even_if_it_is_silent() {
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    let (client, mut calls) = (served.connect().await, Vec::new());
    for speaker in ["LOCKED", "REPLACED", "EXPIRED"] {
        client.enrol(speaker, &voice("allison-1")).await.unwrap();
        let mut call = client.begin(continuous(speaker)).await;
        call.send(audio(&voice("allison-2")[..12 * SECOND]));
        assert_eq!(call.decision().await.reason(), Reason::Match);
        calls.push(async move { assert_eq!(cause(Err::<(), _>(call.failure().await.1)), speaker) });
    }
    let undecided = client.begin(start("EXPIRED")).await;
    served.object("speakers lock LOCKED");
    client.replace("REPLACED", &voice("carlo-1")).await.unwrap();
    deployment.execute("UPDATE speakers SET used_at = 1 WHERE id = 'EXPIRED'").await;

    undecided.send(audio(&voice("allison-2")));
    assert_eq!(decision_in(&undecided.hang_up().await.unwrap()).reason(), Reason::Expired);
    join_all(calls).await;
}

#[tokio::test]
async fn the_attempt_that_locks_a_speaker_runs_to_its_decision_and_no_further() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&["--lockout-attempts", "1"]).await;
    let (onlooker, mut call) = (client.begin(continuous("allison")).await, client.begin(continuous("allison")).await);
    let mut speech = audio(&voice("impostor"));
    call.send(speech.drain(..2));
    assert_eq!(decision_in(&onlooker.failure().await.0).reason(), Reason::Locked);
    call.send(speech);
    assert_eq!(call.decision().await.reason(), Reason::Mismatch);
    assert_eq!(cause(Err::<(), _>(call.failure().await.1)), "LOCKED");
}

async fn last_words(socket: Socket) -> String {
    socket.filter_map(async |message| Some(message.ok()?.to_text().ok()?.to_owned())).collect().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revoked_keys_streams_end_and_neither_commit_nor_accept() {
    let deployment = Deployment::new().await;
    let (served, _) = deployment.serve_allison(&[]).await;
    let bearer = format!("Bearer {}", deployment.new_key("leaked", "admin"));
    let open = async |method: &str, first| {
        let (path, headers) = (format!("/voicegate.v1.{method}"), [("authorization", bearer.as_str())]);
        let mut socket = open_socket(&served.http, &path, &headers).await.unwrap();
        socket.send(text(first)).await.unwrap();
        socket
    };
    let format = json!({"encoding": "ENCODING_PCM16", "sample_rate_hertz": 8000});
    let call = json!({"start": {"speaker_id": "allison", "format": format}});
    let replace = json!({"start": {"speaker_id": "allison", "mode": "ENROLL_MODE_REPLACE"}});
    let (idle_call, mut call) = (open("Verifier/Verify", call.clone()).await, open("Verifier/Verify", call).await);
    let (idle_upload, mut upload) =
        (open("Trainer/Enroll", replace.clone()).await, open("Trainer/Enroll", replace).await);
    let mut watch = open("Verifier/WatchCall", json!({"call_id": "call"})).await;
    watch.send("".into()).await.unwrap();
    upload.send(text(json!({"recording": format}))).await.unwrap();
    upload.send(pcm16(&voice("carlo-1")).into()).await.unwrap();

    run(&mut deployment.command(&["keys", "revoke", "leaked"])).succeeded();
    // The periodic check may have closed these already.
    let _ = upload.send(text(json!({"commit": {}}))).await;
    let _ = call.send(pcm16(&voice("allison-2")[..12 * SECOND]).into()).await;
    for words in join_all([idle_call, call, idle_upload, upload, watch].map(last_words)).await {
        assert!(words.contains("BAD_KEY") && !words.contains("OUTCOME_ACCEPT"), "{words}");
    }
    assert_eq!(deployment.count("audit WHERE action = 'replace' OR reason = 'match'").await, 0);
    assert_eq!(deployment.count("attempts").await, 0);
}
