//! The watchlist, replays and changes of speaker.

use futures_util::future::join_all;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use voicegate::features::Fingerprint;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, AlertKind, Reason};
use voicegate::store::{AuditFilter, DecisionRecord, Store};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::{Client, audio, cause, continuous, decision_in, start};
use crate::support::sounds::{SECOND, voice};

#[tokio::test]
async fn a_known_fraudster_is_stopped_in_calls_and_enrolments_and_has_the_attempts_of_any_caller() {
    let deployment = Deployment::guarded().await;
    let (served, client) = deployment.serve_allison(&["--watchlist-false-alarm-rate", "0.01"]).await;
    client.enrol("mule", &voice("carlo-1")).await.unwrap();
    client.opt_out("private").await;
    served.object("watchlist add carlo assets/voices/carlo-1.ogg");
    served.run("watchlist add carlo assets/voices/june-1.ogg").assert_error("taken");
    assert_eq!(served.object("watchlist list")["fraudster_id"], "carlo");

    for claimed in ["allison"; 5].into_iter().chain(["mule"]) {
        let decision = client.decide(claimed, &voice("carlo-2")).await;
        assert_eq!((decision.reason(), decision.fraudster_id.as_str()), (Reason::Watchlist, "carlo"), "{claimed}");
    }
    assert_eq!(client.decisions("call").await[0].fraudster_id, "carlo");
    assert_eq!(client.decide("allison", &voice("carlo-2")).await.reason(), Reason::Locked);
    let an_hour =
        "speakers WHERE locked_until - 3600000000 = (SELECT MAX(made_at) FROM attempts WHERE speaker = speakers.id)";
    assert_eq!(deployment.count(an_hour).await, 1);
    served.object("speakers unlock allison");
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    assert_eq!(cause(client.enrol("newcomer", &voice("carlo-2")).await), "WATCHLIST");
    client.enrol("june", &voice("june-1")).await.unwrap();
    let unheard = client.decide("private", &voice("carlo-2")).await;
    assert_eq!((unheard.reason(), unheard.speech_seconds), (Reason::OptedOut, 0.0));

    let unscreened = deployment.serve(&["--watchlist=false"]);
    assert_eq!(unscreened.connect().await.decide("allison", &voice("impostor")).await.reason(), Reason::Mismatch);
    served.object("watchlist delete carlo");
    assert_eq!(client.decide("allison", &voice("impostor")).await.reason(), Reason::Mismatch);
    assert_eq!(deployment.count("fraudsters").await, 0);
}

#[tokio::test]
async fn a_recording_of_an_accepted_call_is_refused_and_fresh_speech_is_not() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&["--shadow"]).await;
    let speech = voice("allison-2");
    let (first, fresh) = speech.split_at(12 * SECOND);
    assert_eq!(client.decide("allison", first).await.reason(), Reason::Match);

    let other_verifier = deployment.serve(&["--role", "verifier"]);
    let cut_and_quieter: Vec<f32> = first[SECOND + 37..].iter().map(|sample| 0.2 * sample).collect();
    for replay in [first, &cut_and_quieter, &voice("allison-1")] {
        assert_eq!(other_verifier.connect().await.decide("allison", replay).await.reason(), Reason::Replay);
    }
    // Some of these were left out of the voiceprint.
    for piece in voice("allison-1").as_chunks::<{ 3 * SECOND }>().0 {
        assert_ne!(client.decide("allison", piece).await.reason(), Reason::Match);
    }
    assert_eq!(client.decide("allison", fresh).await.reason(), Reason::Match);

    client.replace("allison", &voice("allison-1")).await.unwrap();
    assert_eq!(client.decide("allison", first).await.reason(), Reason::Replay);

    assert_eq!(deployment.count("fingerprints").await, 1);
    client.delete("allison").await.unwrap();
    assert_eq!(deployment.count("fingerprints").await, 0);
}

#[tokio::test]
async fn the_end_of_a_long_call_is_remembered_too() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&[]).await;
    let speech = voice("allison-2");
    let (opening, end) = speech.split_at(15 * SECOND);
    assert_eq!(client.decide("allison", &[&opening.repeat(5), end].concat()).await.reason(), Reason::Match);
    assert_eq!(client.decide("allison", end).await.reason(), Reason::Replay);
}

#[tokio::test]
async fn the_speech_of_an_open_call_is_remembered_as_it_goes_and_outlives_a_crash() {
    let deployment = Deployment::guarded().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    let (speech, mut open) = (voice("allison-2"), client.begin(continuous("allison")).await);
    open.send(audio(&speech[..20 * SECOND]));
    while !matches!(open.next().await, Some(Event::Score(score)) if score.audio_seconds > 18.0) {}
    eventually(async || deployment.count("fingerprint_pieces").await > 0).await;
    let later = &speech[10 * SECOND..17 * SECOND];
    assert_eq!(client.decide("allison", later).await.reason(), Reason::Replay);

    drop(served);
    assert!(deployment.count("fingerprint_pieces").await > 0);
    let served = deployment.serve(&[]);
    let client = served.connect().await;
    assert_eq!(client.decide("allison", later).await.reason(), Reason::Replay);
    assert_eq!(client.decide("allison", &speech[20 * SECOND..]).await.reason(), Reason::Match);
    assert_eq!(deployment.count("fingerprint_pieces").await, 0);
    assert_eq!(client.decide("allison", later).await.reason(), Reason::Replay);
}

#[tokio::test]
async fn of_two_calls_with_the_same_audio_at_once_one_is_accepted() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&[]).await;
    let calls = [client.begin(start("allison")).await, client.begin(start("allison")).await];
    calls.iter().for_each(|call| call.send(audio(&voice("allison-2"))));
    let mut reasons = join_all(calls.map(async |call| decision_in(&call.hang_up().await.unwrap()).reason())).await;
    reasons.sort();
    assert_eq!(reasons, [Reason::Match, Reason::Replay]);
}

#[tokio::test]
async fn accepts_that_race_let_each_recording_through_exactly_once() {
    let (deployment, _daemon, client) = Deployment::with_allison().await;
    client.decide("allison", &voice("allison-2")).await;
    let store = Store::open(&deployment.config().store, deployment.config().expiry).await.unwrap();
    let (claimed, _) = store.kept_speech(&"allison".parse().unwrap()).await.unwrap().unwrap();
    let events = store.audit(&AuditFilter::default(), "", 100).await.unwrap();
    let accepted = events.into_iter().find_map(|event| event.decision).unwrap();
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let recordings = [(); 3].map(|()| Fingerprint::from_hashes((0..300).map(|_| rng.random()).collect()));

    let is_accepted = async |recording| {
        let record = DecisionRecord { id: uuid::Uuid::now_v7().to_string(), ..accepted.clone() };
        store.record_accept(&record, &claimed, Some(recording)).await.unwrap().is_ok()
    };
    let outcomes = join_all(recordings.iter().flat_map(|recording| [recording; 2]).map(&is_accepted)).await;
    assert!(outcomes.chunks(2).all(|pair| pair[0] != pair[1]), "{outcomes:?}");
    assert_eq!(join_all(recordings.iter().map(&is_accepted)).await, [false; 3]);
}

async fn alerts(client: &Client, samples: &[f32]) -> Vec<api::Alert> {
    let events = client.call(continuous("allison"), audio(samples)).await.unwrap();
    assert_eq!(decision_in(&events).reason(), Reason::Match);
    events.into_iter().filter_map(|event| if let Event::Alert(alert) = event { Some(alert) } else { None }).collect()
}

#[tokio::test]
async fn someone_who_takes_over_after_an_accept_is_reported_once() {
    let (deployment, _daemon, client) = Deployment::with_allison().await;
    let handed_over = [&voice("allison-2")[..15 * SECOND], &voice("carlo-2")].concat();
    assert_eq!(alerts(&client, &voice("allison-2")).await, []);

    let [alert] = &alerts(&client, &handed_over).await[..] else { panic!("one alert") };
    assert!(alert.kind() == AlertKind::SpeakerChange && (15.0..26.0).contains(&alert.audio_seconds), "{alert:?}");
    let mut watch = client.watch("call").await;
    let _ = (watch.decision().await, watch.decision().await);
    assert_eq!(watch.alert().await.alert_id, alert.alert_id);

    let unwatched = deployment.serve(&["--detect-speaker-change=false"]);
    assert_eq!(alerts(&unwatched.connect().await, &handed_over).await, []);
}
