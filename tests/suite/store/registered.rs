//! Calls that are registered, and then come over gRPC or not at all.

use voicegate::server::api::verify_request::Input;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, AlertKind, Reason, watch_call_response};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::{audio, cause, decision_in, start};
use crate::support::phones::Asterisk;
use crate::support::sounds::{SECOND, voice};

#[tokio::test]
async fn a_grpc_call_takes_its_registrations_claim_rate_and_pause() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    served.object("calls register call allison --false-accept-rate 0.001");
    served.object("calls pause call");
    let speech = [vec![Input::Resume(api::Resume {})], audio(&voice("allison-2"))].concat();
    let events = client.call(start(""), speech).await.unwrap();
    assert!(
        matches!(&events[0], Event::Started(started) if started.policy.as_ref().unwrap().false_accept_rate == 0.001)
    );
    let decision = decision_in(&events);
    assert_eq!((decision.reason(), decision.speaker_id.as_str()), (Reason::NotEnoughSpeech, "allison"));
    served.run("calls resume call").assert_error("no call with that id");

    served.object("calls register call june");
    for _try in 0..2 {
        assert_eq!(cause(client.call(start("allison"), vec![]).await), "OTHER_CLAIM");
    }
    assert_eq!(client.watch("call").await.alert().await.kind(), AlertKind::CallFailed);
}

#[tokio::test]
async fn a_registered_grpc_call_is_steered_through_another_verifier() {
    let deployment = Deployment::new().await;
    let ((served, client), other) = (deployment.serve_allison(&[]).await, deployment.serve(&["--role", "verifier"]));
    other.object("calls register call");
    other.object("calls pause call");
    let mut call = client.begin(start("")).await;
    call.send(audio(&voice("impostor")[..20 * SECOND]));
    eventually(async || served.metric("audio_seconds_total") == 20.0).await;
    other.object("calls resume call");
    other.object("calls claim call allison");
    let speaking = tokio::spawn(async move {
        for second in audio(&voice("allison-2")) {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            call.send([second]);
        }
        call.decision().await
    });
    assert_eq!(speaking.await.unwrap().reason(), Reason::Match);

    other.object("calls register call");
    let _call = client.begin(start("allison")).await;
    other.run("calls claim call june").assert_error("another speaker");
}

#[tokio::test]
async fn a_watcher_hears_heartbeats_and_of_a_call_that_stays_silent_or_never_comes() {
    const SILENT: &str = "40325ec2-5efd-4bd3-805f-53576e581d13";
    let deployment = Deployment::new().await;
    let served = deployment.serve(&["--audiosocket", "127.0.0.1:0"]);
    let client = served.connect().await;
    for call in ["absent", SILENT, "call"] {
        served.object(&format!("calls register {call}"));
    }
    let (_silent, talking) = (Asterisk::dial(&served.audiosocket, SILENT).await, client.begin(start("")).await);
    talking.send(audio(&voice("carlo-2")[..SECOND]));
    eventually(async || deployment.count("phone_calls WHERE is_connected = 1").await == 2).await;
    eventually(async || deployment.count("phone_calls WHERE awaits_audio = 1").await == 2).await;
    let (mut absent, mut silent, mut heard) =
        (client.watch("absent").await, client.watch(SILENT).await, client.watch("call").await);

    deployment.execute("UPDATE phone_calls SET registered_at = registered_at - 30000000").await;
    for (watch, words) in [(&mut absent, "has not connected"), (&mut silent, "has sent no audio")] {
        let alert = watch.alert().await;
        assert!(alert.kind() == AlertKind::NoAudio && alert.detail.contains(words), "{alert:?}");
    }
    deployment.execute("UPDATE phone_calls SET registered_at = registered_at - 600000000").await;
    assert_eq!(absent.alert().await.kind(), AlertKind::CallFailed);
    assert!(matches!(heard.event().await, watch_call_response::Event::Heartbeat(_)));
}
