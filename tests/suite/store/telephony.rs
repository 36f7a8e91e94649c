//! Twilio and AudioSocket calls over real sockets, watched and steered through another process.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use voicegate::server::api::{self, AlertKind, Reason};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::cause;
use crate::support::phones::{Asterisk, Pace, TWILIO_SIGNATURE, TWILIO_TOKEN, Twilio};
use crate::support::process::{Served, run};
use crate::support::sounds::{SECOND, on_the_line, pcm16, resampled, voice};
use crate::support::web::open_socket;

const UUID: &str = "40325ec2-5efd-4bd3-805f-53576e581d13";
const ANY_PORT: [&str; 2] = ["--audiosocket", "127.0.0.1:0"];

/// `calls watch`, up to the decision or the failure.
fn watch(served: &Served, key: &str, call: &str) -> tokio::task::JoinHandle<Value> {
    let mut command = served.client(&["calls", "watch", call]);
    command.env("VOICEGATE_API_KEY", key);
    tokio::task::spawn_blocking(move || run(&mut command).objects().pop().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn live_twilio_and_audiosocket_calls_end_as_over_grpc_and_another_verifier_sees_them() {
    let deployment = Deployment::new().await;
    let (asterisk_side, client) = deployment.serve_allison(&ANY_PORT).await;
    let mut calls = Vec::new();
    for (place, (caller, outcome)) in [("allison-2", "accept"), ("impostor", "reject")].into_iter().enumerate() {
        let (speech, uuid) = (on_the_line(caller), format!("{place}{}", &UUID[1..]));
        asterisk_side.object(&format!("calls register {uuid} allison"));
        calls.push((client.decide("allison", &speech).await, outcome, speech, uuid));
    }
    let (twilio_side, key) = deployment.serve_twilio();

    let call = async |(expected, outcome, speech, uuid): &(api::Decision, &str, Vec<f32>, String)| {
        let watchers = [watch(&asterisk_side, &key, outcome), watch(&twilio_side, &key, uuid)];
        let mut twilio = Twilio::dial(&twilio_side.http, outcome, json!({"speaker_id": "allison"})).await;
        twilio.say("outbound", &voice("june-2"), Pace::AtOnce).await;
        twilio.send("dtmf", json!({"track": "inbound_track", "digit": "1"})).await;
        let mut asterisk = Asterisk::dial(&asterisk_side.audiosocket, uuid).await;
        asterisk.send(0x03, b"1").await;
        tokio::join!(twilio.say("inbound", speech, Pace::Live), asterisk.say(speech, Pace::Live));
        tokio::join!(twilio.hang_up(), asterisk.hang_up());
        for watcher in watchers {
            let seen = watcher.await.unwrap();
            assert_eq!([&seen["outcome"], &seen["speaker_id"]], [outcome, &"allison"]);
            assert!((seen["score"].as_f64().unwrap() - f64::from(expected.log_likelihood_ratio)).abs() < 1e-3);
        }
    };
    tokio::join!(call(&calls[0]), call(&calls[1]));
    assert_eq!(twilio_side.metric(r#"calls_total{transport="twilio"}"#), 2.0);
    eventually(async || deployment.count("phone_calls").await == 0).await;
}

#[tokio::test]
async fn each_adapter_is_off_until_configured_and_takes_no_stranger() {
    let deployment = Deployment::new().await;
    let (plain, client) = deployment.serve_allison(&[]).await;
    let signed = [("x-twilio-signature", TWILIO_SIGNATURE)];
    assert!(plain.audiosocket.is_empty() && open_socket(&plain.http, "/twilio", &signed).await.is_err());

    let served = deployment.serve(&ANY_PORT);
    Asterisk::dial(&served.audiosocket, UUID).await.dropped().await;
    served.object(&format!("calls register {UUID} allison"));
    Asterisk::dial(&served.audiosocket, UUID).await.hang_up().await;
    Asterisk::dial(&served.audiosocket, UUID).await.dropped().await;
    assert_eq!(client.decisions(UUID).await.len(), 1);
    assert_eq!(served.metric(r#"refusals_total{cause="unknown_call"}"#), 2.0);

    let (served, key) = deployment.serve_twilio();
    let (forged, bearer) = (format!("A{}", &TWILIO_SIGNATURE[1..]), format!("Bearer {key}"));
    for headers in [&[][..], &[("x-twilio-signature", &*forged)], &[("authorization", &*bearer)]] {
        assert_eq!(open_socket(&served.http, "/twilio", headers).await.err(), Some(403));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_adapters_call_is_paused_resumed_and_claimed_through_another_verifier() {
    let deployment = Deployment::new().await;
    let ((other, client), served) = (deployment.serve_allison(&[]).await, deployment.serve(&ANY_PORT));
    let pause = Some(api::control_call_request::Control::Pause(api::Pause {}));
    let unknown =
        client.verifier().control_call(api::ControlCallRequest { call_id: UUID.into(), control: pause }).await;
    assert_eq!(cause(unknown), "NO_SUCH_CALL");
    other.object(&format!("calls register {UUID} --continuous"));
    other.object(&format!("calls pause {UUID}"));

    let (mut watch, mut asterisk) = (client.watch(UUID).await, Asterisk::dial(&served.audiosocket, UUID).await);
    asterisk.say(&voice("impostor")[..20 * SECOND], Pace::AtOnce).await;
    eventually(async || served.metric("audio_seconds_total") == 20.0).await;
    other.object(&format!("calls resume {UUID}"));
    other.object(&format!("calls claim {UUID} allison"));
    other.run(&format!("calls claim {UUID} june")).assert_error("another speaker");
    let speech = voice("allison-2");
    tokio::select! {
        () = asterisk.say(&speech, Pace::Live) => panic!("no decision"),
        decision = watch.decision() => assert_eq!(decision.reason(), Reason::Match),
    }
    asterisk.say(&voice("impostor"), Pace::AtOnce).await;
    assert_eq!(watch.alert().await.kind(), AlertKind::SpeakerChange);
}

#[tokio::test]
async fn a_watcher_is_not_misled_by_an_earlier_accept_under_the_same_id() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&ANY_PORT).await;
    let verify = |voice| served.run(&format!("verify allison assets/voices/{voice}.ogg --call-id {UUID}")).code;
    assert_eq!([verify("allison-2"), verify("impostor"), served.run(&format!("calls watch {UUID}")).code], [0, 1, 1]);

    served.object(&format!("calls register {UUID} allison"));
    let mut watch = client.watch(UUID).await;
    Asterisk::dial(&served.audiosocket, UUID).await.hang_up().await;
    assert_eq!(watch.decision().await.reason(), Reason::NotEnoughSpeech);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_continuous_call_says_so_when_an_opt_out_or_a_shutdown_ends_its_watch() {
    let deployment = Deployment::new().await;
    let ((other, client), speech) = (deployment.serve_allison(&[]).await, voice("allison-2").repeat(2));
    for cause in ["shutting down", "opted out"] {
        let served = deployment.serve(&[ANY_PORT, ["--drain-seconds", "0"]].concat());
        other.object(&format!("calls register {UUID} allison --continuous"));
        let (mut watch, mut asterisk) = (client.watch(UUID).await, Asterisk::dial(&served.audiosocket, UUID).await);
        asterisk.say(&speech[..8 * SECOND], Pace::AtOnce).await;
        assert_eq!(watch.decision().await.reason(), Reason::Match);
        match cause {
            "opted out" => client.opt_out("allison").await,
            _ => served.signal("TERM"),
        }
        tokio::select! {
            () = asterisk.say(&speech, Pace::Live) => panic!("no alert"),
            alert = watch.alert() => assert!(alert.detail.contains(cause), "{alert:?}"),
        }
    }
}

#[tokio::test]
async fn audiosocket_takes_wideband_audio_and_shares_the_limit_on_calls() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[ANY_PORT, ["--max-calls", "1"]].concat()).await;
    let (mut watch, occupant) = (client.watch(UUID).await, client.begin(crate::support::grpc::start("allison")).await);
    let dial = async || {
        served.object(&format!("calls register {UUID} allison"));
        Asterisk::dial(&served.audiosocket, UUID).await
    };
    dial().await.send(0x10, &[0; 320]).await;
    assert!(watch.alert().await.detail.contains("limit of 1 calls"));

    occupant.hang_up().await.unwrap();
    let mut asterisk = dial().await;
    for packet in resampled(&voice("allison-2")[..8 * SECOND], 16_000).chunks(320) {
        asterisk.send(0x12, &pcm16(packet)).await;
    }
    assert_eq!(watch.decision().await.reason(), Reason::Match);
}

#[tokio::test(flavor = "multi_thread")]
async fn whoever_watches_a_twilio_call_is_told_why_it_failed() {
    let deployment = Deployment::new().await;
    let (served, key) = deployment.serve_twilio();
    for (call, parameters, message, cause) in [
        ("a", json!({"continuous": "yes"}), "", "continuous"),
        ("b", json!({"false_accept_rate": "7"}), "", "false-accept rate"),
        ("c", json!({"track": "agent"}), "", "caller's track"),
        ("d", json!({}), "{not json", "not a Twilio Media Streams message"),
        ("e", json!({}), r#"{"event":"media","media":{"track":"inbound","payload":"*"}}"#, "not base64"),
    ] {
        let mut twilio = Twilio::dial(&served.http, call, parameters).await;
        if !message.is_empty() {
            twilio.socket.send(message.into()).await.unwrap();
        }
        twilio.socket.count().await;
        let seen = watch(&served, &key, call).await.unwrap();
        assert!(seen["kind"] == "call_failed" && seen["detail"].as_str().unwrap().contains(cause), "{seen}");
    }
}

#[tokio::test]
async fn a_twilio_url_is_signed_as_it_was_configured() {
    use base64::Engine;
    use hmac::{KeyInit, Mac};
    const URL: &str = "wss://Voicegate.Example.com:443/twilio";
    let deployment = Deployment::new().await;
    deployment.new_key("twilio", "admin");
    let served =
        Served::start(deployment.command(&["serve", "--twilio-url", URL]).env("VOICEGATE_TWILIO_TOKEN", TWILIO_TOKEN));
    for (signed, refusal) in
        [(URL, None), ("wss://Voicegate.Example.com/twilio", None), ("wss://example.com/twilio", Some(403))]
    {
        let mac = hmac::Hmac::<sha1::Sha1>::new_from_slice(TWILIO_TOKEN.as_bytes()).unwrap().chain_update(signed);
        let signature = base64::prelude::BASE64_STANDARD.encode(mac.finalize().into_bytes());
        assert_eq!(open_socket(&served.http, "/twilio", &[("x-twilio-signature", &signature)]).await.err(), refusal);
    }
}
