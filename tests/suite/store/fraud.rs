//! The watchlist, replays and changes of speaker.

use futures_util::future::join_all;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use voicegate::features::Fingerprint;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, AlertKind, Reason};
use voicegate::store::{AuditFilter, DecisionRecord, Store};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::{Client, audio, cause, continuous, decision_in, start};
use crate::support::lines::{on_speakerphone, over};
use crate::support::sounds::{SECOND, noise, quicker, resampled, voice, write_wav};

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
async fn a_new_entry_reports_its_accounts_and_is_caught_with_no_account_and_after_an_accept() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    client.enrol("mule", &voice("carlo-1")).await.unwrap();
    client.enrol("june", &voice("june-1")).await.unwrap();
    let added = served.run("watchlist add carlo assets/voices/carlo-1.ogg").succeeded().objects();
    assert_eq!((added.len(), added[0]["speaker_id"].as_str()), (2, Some("mule")));
    assert_eq!(served.run("watchlist search carlo").objects(), added[..1]);
    assert_eq!(served.object("audit --speaker mule")["action"], "watchlist_speaker");

    let unenrolled = client.decide("nobody", &voice("carlo-2")).await;
    assert_eq!((unenrolled.reason(), unenrolled.fraudster_id.as_str()), (Reason::Watchlist, "carlo"));
    for samples in [voice("june-2"), Vec::new()] {
        assert_eq!(client.decide("nobody", &samples).await.reason(), Reason::NotEnrolled);
    }
    for (later, fraudsters) in [("carlo-2", &["carlo"][..]), ("june-2", &[])] {
        let inputs = audio(&[&voice("allison-2")[..6 * SECOND], &voice(later)].concat());
        let events = client.call(api::Start { keep_open: true, ..start("allison") }, inputs).await.unwrap();
        assert_eq!(decision_in(&events).reason(), Reason::Match);
        let alerted = events
            .iter()
            .filter_map(|event| if let Event::Alert(alert) = event { Some(&alert.fraudster_id) } else { None });
        assert_eq!(alerted.collect::<Vec<_>>(), fraudsters);
    }
}

#[tokio::test]
async fn an_entry_is_taken_from_a_short_held_call_and_grows() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    let (speech, file) = (voice("carlo-1"), deployment.path().join("short.wav"));
    client.call(api::Start { hold_speech: true, ..start("allison") }, audio(&speech[..8 * SECOND])).await.unwrap();
    write_wav(&file, &[&speech[10 * SECOND..14 * SECOND]]);
    served.run(&format!("watchlist add carlo {}", file.display())).assert_error("not enough speech");
    served.run(&format!("watchlist add carlo {} --add", file.display())).assert_error("no such fraudster");
    let first = served.object("watchlist add carlo --from-call call");
    let grown = served.object(&format!("watchlist add carlo {} --add", file.display()));
    assert!(grown["speech_seconds"].as_f64().unwrap() > first["speech_seconds"].as_f64().unwrap() + 2.0);
    assert_eq!(grown["create_time"], first["create_time"]);
}

/// Plays pieces of 60 ms with some left out or repeated, which keeps the pitch.
fn at_tempo(samples: &[f32], tempo: f32) -> Vec<f32> {
    let starts = (0..).map(|piece| (piece as f32 * 480.0 * tempo) as usize);
    starts.map_while(|start| samples.get(start..start + 480)).flatten().copied().collect()
}

#[tokio::test]
async fn a_copy_at_another_speed_or_tempo_is_not_accepted() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&["--shadow", "--false-accept-rate", "0.1"]).await;
    let enrolment = &voice("allison-1")[..12 * SECOND];
    let spoilt = over(&on_speakerphone(&at_tempo(enrolment, 1.1)), &noise(12), 25.0);
    let copies = [
        spoilt,
        quicker(enrolment, 4),
        resampled(enrolment, 8400),
        at_tempo(enrolment, 0.8),
        at_tempo(enrolment, 1.25),
    ];
    let mut reasons = Vec::new();
    for copy in copies {
        reasons.push(client.decide("allison", &copy).await.reason());
    }
    assert!(!reasons.contains(&Reason::Match) && reasons[1..].contains(&Reason::Replay), "{reasons:?}");
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
}

#[tokio::test]
async fn speech_that_is_reversed_or_chopped_is_not_accepted() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let speech = voice("allison-2");
    let mut pieces: Vec<&[f32]> = speech.chunks(SECOND / 10).collect();
    pieces.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
    let backwards: Vec<f32> = speech.iter().rev().copied().collect();
    let made = [client.decide("allison", &pieces.concat()).await, client.decide("allison", &backwards).await];
    assert!(made.iter().all(|made| made.reason() != Reason::Match), "{made:?}");
    assert!(made.iter().any(|made| made.audio_doubt() == api::AudioDoubt::Unnatural), "{made:?}");
}

#[tokio::test]
async fn a_recording_that_ended_inconclusive_is_not_fresh_the_next_time() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&[]).await;
    let (speech, patient) = (voice("allison-2"), Some(api::Policy { min_speech_seconds: 15.0, ..Default::default() }));
    let (first, fresh) = speech.split_at(8 * SECOND);
    let events = client.call(api::Start { policy: patient, ..start("allison") }, audio(first)).await.unwrap();
    assert_eq!(decision_in(&events).reason(), Reason::NotEnoughSpeech);
    assert_eq!(client.decide("allison", first).await.reason(), Reason::Replay);
    assert_eq!(client.decide("allison", fresh).await.reason(), Reason::Match);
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
