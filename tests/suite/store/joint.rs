//! Claims of several speakers, of whom the caller may be any.

use tonic::Code;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::grpc::{Client, audio, decision_in, start};
use crate::support::process::Served;
use crate::support::project_path;
use crate::support::sounds::voice;

fn joint(first: &str, others: &[&str]) -> api::Start {
    api::Start { or_speaker_ids: others.iter().map(|&id| id.into()).collect(), ..start(first) }
}

async fn couple(deployment: &Deployment) -> (Served, Client) {
    let (served, client) = deployment.serve_allison(&["--lockout-attempts", "3"]).await;
    client.enrol("june", &voice("june-1")).await.unwrap();
    (served, client)
}

async fn decide(client: &Client, start: api::Start, take: &str) -> api::Decision {
    decision_in(&client.call(start, audio(&voice(take))).await.unwrap())
}

#[tokio::test]
async fn one_holders_calls_never_lock_the_other() {
    let deployment = Deployment::new().await;
    let (served, client) = couple(&deployment).await;
    let file = project_path("assets/voices/allison-2.ogg");
    for _ in 0..4 {
        let failed = decide(&client, joint("june", &["allison"]), "impostor").await;
        assert_eq!(failed.attempts_left, Some(2));
        let accepted = served.object(&format!("verify june {} --or allison", file.display()));
        assert_eq!([&accepted["outcome"], &accepted["speaker_id"]], ["accept", "allison"]);
        assert_eq!(accepted["claimed_speaker_ids"], serde_json::json!(["june", "allison"]));
    }
    assert_eq!(deployment.count("attempts").await, 0);
    let history = served.run("audit --speaker june").objects();
    assert_eq!(history.iter().filter(|event| event["call_id"] != "").count(), 8);
}

#[tokio::test]
async fn an_impostor_uses_up_every_holders_attempts_and_is_told_until_when() {
    let deployment = Deployment::new().await;
    let (served, client) = couple(&deployment).await;
    for left in [2, 1, 0] {
        let failed = decide(&client, joint("june", &["allison"]), "impostor").await;
        assert_eq!((failed.attempts_left, failed.unlock_time.is_some()), (Some(left), left == 0));
    }
    for speaker in ["june", "allison"] {
        let locked = decide(&client, start(speaker), "allison-2").await;
        assert_eq!((locked.reason(), locked.attempts_left), (Reason::Locked, Some(0)));
        assert_eq!(
            served.object(&format!("speakers show {speaker}"))["unlock_time"],
            locked.unlock_time.unwrap().to_string()
        );
    }
    served.object("speakers lock june");
    assert_eq!(decide(&client, start("june"), "june-2").await.unlock_time, None);
}

#[tokio::test]
async fn each_holder_gets_a_share_of_the_false_accept_rate() {
    let deployment = Deployment::new().await;
    let (_served, client) = couple(&deployment).await;
    let together = decide(&client, joint("june", &["allison"]), "allison-2").await;
    let policy = Some(api::Policy { false_accept_rate: 0.005, ..Default::default() });
    let alone = decide(&client, api::Start { policy, ..start("allison") }, "allison-2").await;
    let scores = |made: &api::Decision| (made.threshold, made.log_likelihood_ratio, made.speech_seconds);
    assert_eq!(scores(&together), scores(&alone));
    assert_ne!(scores(&together), scores(&decide(&client, start("allison"), "allison-2").await));
    assert_eq!(together.policy.unwrap().false_accept_rate, 0.01);
}

#[tokio::test]
async fn a_holder_who_cannot_be_scored_is_passed_over_unless_they_have_opted_out() {
    let deployment = Deployment::new().await;
    let (served, client) = couple(&deployment).await;
    served.object("speakers lock june");
    assert_eq!(decide(&client, joint("nobody", &["june", "allison"]), "allison-2").await.speaker_id, "allison");
    assert_eq!(decide(&client, joint("june", &["allison"]), "impostor").await.reason(), Reason::Uncertain);
    let neither = decide(&client, joint("nobody", &["june"]), "june-2").await;
    assert_eq!((neither.reason(), neither.speaker_id.as_str()), (Reason::Locked, "june"));
    client.opt_out("private").await;
    let barred = decide(&client, joint("allison", &["private"]), "allison-2").await;
    assert_eq!(
        (barred.reason(), barred.speaker_id.as_str(), barred.speech_seconds),
        (Reason::OptedOut, "private", 0.0)
    );

    let holding = api::Start { hold_speech: true, ..joint("a", &["b"]) };
    for bad in [joint("a", &["b", "c", "d", "e"]), joint("a", &["a"]), joint("", &["a"]), holding] {
        assert_eq!(client.call(bad, vec![]).await.unwrap_err().code(), Code::InvalidArgument);
    }
}

#[tokio::test]
async fn a_recording_is_accepted_once_even_where_two_holders_sound_the_same() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&[]).await;
    client.enrol("twin", &voice("allison-1")).await.unwrap();
    for reason in [Reason::Match, Reason::Replay] {
        assert_eq!(decide(&client, joint("allison", &["twin"]), "allison-2").await.reason(), reason);
    }
}
