//! Enrolling from a call.

use voicegate::server::api::verify_request::Input;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::{audio, start};
use crate::support::sounds::voice;

fn holding(speaker: &str) -> api::Start {
    api::Start { hold_speech: true, ..start(speaker) }
}

#[tokio::test]
async fn held_speech_is_enrolled_once_with_consent_for_the_claimed_speaker_and_without_its_pauses() {
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    let client = served.connect().await;
    client.call(start("allison"), audio(&voice("allison-1"))).await.unwrap();
    assert_eq!(deployment.count("held_speech").await, 0);

    let agent = [vec![Input::Pause(api::Pause {})], audio(&voice("carlo-1")), vec![Input::Resume(api::Resume {})]];
    client.call(holding("allison"), [agent.concat(), audio(&voice("allison-1"))].concat()).await.unwrap();
    served.run("enroll allison --from-call call").assert_error("--consent-time");
    served.run("enroll june --from-call call --consent-time 2020-01-01").assert_error("another speaker");
    served.object("enroll allison --from-call call --consent-time 2020-01-01");

    assert_eq!(deployment.count("held_speech").await, 0);
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    assert_eq!(client.decide("allison", &voice("impostor")).await.reason(), Reason::Mismatch);
}

#[tokio::test]
async fn held_speech_is_erased_in_time_and_on_an_opt_out_or_a_delete() {
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    let (client, speech) = (served.connect().await, audio(&voice("allison-1")));
    client.call(holding("allison"), speech.clone()).await.unwrap();
    assert!(deployment.count("held_speech").await > 0);
    client.opt_out("allison").await;
    assert_eq!(deployment.count("held_speech").await, 0);

    let late_claim = Input::Claim(api::Claim { speaker_id: "allison".into(), ..Default::default() });
    client.call(holding(""), [speech.clone(), vec![late_claim]].concat()).await.unwrap();
    assert_eq!(deployment.count("held_speech").await, 0);

    let call = client.begin(holding("carlo")).await;
    call.send(speech.clone());
    eventually(async || deployment.count("held_speech").await > 0).await;
    client.delete("carlo").await.unwrap();
    call.send(speech.clone());
    call.hang_up().await.unwrap();
    assert_eq!(deployment.count("held_speech").await, 0);

    client.call(holding("june"), speech).await.unwrap();
    deployment.execute("UPDATE held_speech SET expires_at = 1").await;
    served.run("enroll june --from-call call --consent-time 2020-01-01").assert_error("no speech is held for");
    let _sweeper = deployment.serve(&["--role", "trainer"]);
    eventually(async || deployment.count("held_speech").await == 0).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn speech_is_held_while_a_change_has_the_deployments_lock() {
    let deployment = Deployment::new().await;
    let (_served, client) = deployment.serve_allison(&[]).await;
    let mut changing = deployment.database().await;
    sqlx::raw_sql("BEGIN; UPDATE state SET pool_version = pool_version").execute(&mut changing).await.unwrap();
    client.call(holding("allison"), audio(&voice("allison-2"))).await.unwrap();
    assert!(deployment.count("held_speech WHERE speaker = 'allison'").await > 1);
}
