//! The lock on too many attempts.

use futures_util::future::join_all;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::{Client, audio, cause, decision_in, start};
use crate::support::sounds::{SECOND, voice};

async fn impostors(client: &Client, calls: usize) -> Vec<Reason> {
    let mut reasons = Vec::new();
    for _ in 0..calls {
        reasons.push(client.decide("allison", &voice("impostor")).await.reason());
    }
    reasons
}

fn has_scores(events: &[Event]) -> bool {
    events.iter().any(|event| matches!(event, Event::Score(_))) || decision_in(events).log_likelihood_ratio != 0.0
}

#[tokio::test]
async fn five_failures_lock_until_an_unlock_and_an_accept_clears_the_count() {
    let deployment = Deployment::guarded().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    assert_eq!(impostors(&client, 4).await, [Reason::Mismatch; 4]);
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    assert_eq!(impostors(&client, 5).await, [Reason::Mismatch; 5]);

    let events = client.call(start("allison"), audio(&voice("allison-2"))).await.unwrap();
    assert!(decision_in(&events).reason() == Reason::Locked && !has_scores(&events));
    let speaker = served.object("speakers show allison");
    assert!(speaker["state"] == "locked" && speaker["unlock_time"].is_string(), "{speaker}");
    assert_eq!(served.metric("lockouts_total"), 1.0);
    assert_eq!(deployment.count("audit WHERE action = 'lock_out'").await, 1);

    served.object("speakers unlock allison");
    assert_eq!(impostors(&client, 2).await, [Reason::Mismatch; 2]);
}

#[tokio::test]
async fn a_lock_ends_by_itself_and_the_next_failure_locks_for_longer() {
    let deployment = Deployment::guarded().await;
    let (served, client) = deployment.serve_allison(&["--lockout-attempts", "1", "--lockout-seconds", "1"]).await;
    assert_eq!(impostors(&client, 1).await, [Reason::Mismatch]);
    eventually(async || served.object("speakers show allison")["state"] == "enrolled").await;
    assert_eq!(impostors(&client, 1).await, [Reason::Mismatch]);
    let two_seconds = "speakers WHERE locked_until - 2000000 = (SELECT MAX(made_at) FROM attempts)";
    assert_eq!(deployment.count(two_seconds).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn parallel_calls_to_two_verifiers_get_five_attempts_in_all() {
    let deployment = Deployment::guarded().await;
    let ((_first, client), second) = (deployment.serve_allison(&[]).await, deployment.serve(&["--role", "verifier"]));
    let (clients, speech) = ([client, second.connect().await], audio(&voice("impostor")));
    let calls = join_all(clients.iter().cycle().take(16).map(|client| client.begin(start("allison")))).await;
    calls.iter().for_each(|call| call.send(speech.clone()));
    let calls = join_all(calls.into_iter().map(async |call| call.hang_up().await.unwrap())).await;
    let (scored, refused): (Vec<_>, Vec<_>) = calls.iter().partition(|events| has_scores(events));
    assert_eq!(scored.len(), 5);
    assert!(refused.iter().all(|events| decision_in(events).reason() == Reason::Locked));
}

#[tokio::test]
async fn dropping_a_call_or_dodging_its_decision_still_counts() {
    let deployment = Deployment::guarded().await;
    let (served, client) = deployment.serve_allison(&["--lockout-attempts", "2"]).await;
    let policy = Some(api::Policy { min_speech_seconds: 15.0, ..Default::default() });
    let (patient, speech) = (api::Start { policy, ..start("allison") }, audio(&voice("impostor")[..8 * SECOND]));

    let mut dropped = client.begin(patient.clone()).await;
    dropped.send(speech.clone());
    while !matches!(dropped.next().await, Some(Event::Score(score)) if score.speech_seconds >= 3.0) {}
    drop(dropped);
    eventually(async || served.metric("calls_active") == 0.0).await;
    assert_eq!(decision_in(&client.call(patient, speech).await.unwrap()).reason(), Reason::NotEnoughSpeech);
    assert_eq!(impostors(&client, 1).await, [Reason::Locked]);
}

#[tokio::test]
async fn little_speech_and_poor_audio_never_lock_but_stop_showing_scores() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&["--detect-replay=false"]).await;
    let clipped: Vec<f32> = voice("allison-2").iter().map(|sample| (40.0 * sample).clamp(-0.9, 0.9)).collect();
    let calls = [(voice("impostor")[..2 * SECOND].to_vec(), Reason::NotEnoughSpeech), (clipped, Reason::PoorAudio)];
    for (earlier, (samples, reason)) in calls.iter().cycle().take(12).enumerate() {
        let events = client.call(start("allison"), audio(samples)).await.unwrap();
        assert_eq!((decision_in(&events).reason(), has_scores(&events)), (*reason, earlier < 5));
    }
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
}

#[tokio::test]
async fn spoiling_the_end_of_a_call_does_not_excuse_it() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&["--lockout-attempts", "1"]).await;
    let mut speech = voice("impostor");
    speech[6 * SECOND..].iter_mut().for_each(|sample| *sample = (40.0 * *sample).clamp(-0.9, 0.9));
    assert_ne!(client.decide("allison", &speech).await.reason(), Reason::PoorAudio);
    assert_eq!(impostors(&client, 1).await, [Reason::Locked]);
}

#[tokio::test]
async fn a_shutdown_does_not_count() {
    let deployment = Deployment::guarded().await;
    let (served, client) = deployment.serve_allison(&["--drain-seconds", "0", "--min-speech-seconds", "15"]).await;
    let mut call = client.begin(start("allison")).await;
    call.send(audio(&voice("impostor")[..8 * SECOND]));
    while !matches!(call.next().await, Some(Event::Score(score)) if score.speech_seconds >= 3.0) {}
    assert_eq!(deployment.count("attempts").await, 1);
    served.terminate();
    assert_eq!(deployment.count("attempts").await, 0);
}

#[tokio::test]
async fn shadow_mode_decides_and_logs_but_never_locks() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&["--shadow"]).await;
    assert_eq!(impostors(&client, 7).await, [Reason::Mismatch; 7]);
    assert_eq!(client.decisions("call").await.len(), 7);
}

#[tokio::test]
async fn a_shout_that_starts_the_scores_again_does_not_excuse_a_call() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&["--lockout-attempts", "1"]).await;
    let mut speech = voice("impostor")[..7 * SECOND].to_vec();
    speech[..6 * SECOND].iter_mut().for_each(|sample| *sample *= 0.05);
    assert_eq!(client.decide("allison", &speech).await.reason(), Reason::NotEnoughSpeech);
    assert_eq!(impostors(&client, 1).await, [Reason::Locked]);
}

#[tokio::test]
async fn added_speech_that_is_someone_elses_counts_as_a_call_would() {
    let deployment = Deployment::guarded().await;
    let served = deployment.serve(&["--lockout-attempts", "3"]);
    let (client, impostor) = (served.connect().await, voice("june-1"));
    client.enrol("carlo", &voice("carlo-1")).await.unwrap();
    assert_eq!(cause(client.add("carlo", &impostor[..2 * SECOND]).await), "NOT_ENOUGH_SPEECH");
    assert!(client.decide("carlo", &impostor).await.speech_seconds >= 2.0);
    assert_eq!(cause(client.add("carlo", &impostor).await), "NOT_THE_SPEAKER");
    // The last attempt that is left may still succeed, and it is then given back.
    client.add("carlo", &voice("carlo-2")[..20 * SECOND]).await.unwrap();
    assert_eq!(cause(client.add("carlo", &impostor).await), "NOT_THE_SPEAKER");
    assert_eq!(cause(client.add("carlo", &impostor).await), "LOCKED");
    assert_eq!(
        (client.decide("carlo", &impostor).await.reason(), served.metric("lockouts_total")),
        (Reason::Locked, 1.0)
    );
}
