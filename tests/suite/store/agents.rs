//! Whose voice is enrolled from a recording of both sides, and what an agent's voice can do on a call.

use voicegate::server::api::Reason;

use crate::support::deployment::Deployment;
use crate::support::grpc::{Client, cause};
use crate::support::process::Served;
use crate::support::sounds::{SECOND, in_turns, voice, write_wav};

fn mono_call() -> Vec<f32> {
    in_turns(&voice("carlo-1"), &voice("allison-1"))
}

#[tokio::test]
async fn a_mono_call_is_refused_with_its_turns_until_a_time_names_the_customer() {
    let deployment = Deployment::new().await;
    let (served, file) = (deployment.serve(&[]), deployment.path().join("call.wav"));
    write_wav(&file, &[&mono_call()]);
    let enrol = |flags: &str| served.run(&format!("enroll ada {}{flags}", file.display()));

    let refusal = enrol("");
    refusal.assert_error("--voice-at");
    let (from, to) =
        refusal.stderr.split_once("voice 2 talks at ").unwrap().1.split(' ').next().unwrap().split_once('-').unwrap();
    let middle = f64::midpoint(from.parse().unwrap(), to.parse().unwrap());
    assert!(middle % 13.0 > 9.0, "{}", refusal.stderr);
    enrol(" --voice-at 1000").assert_error("no voice is clear");
    enrol(&format!(" --voice-at {middle} --voice-in 2")).assert_error("no voice is clear");
    enrol(&format!(" --voice-at {middle}")).succeeded();

    let client = served.connect().await;
    assert_eq!(client.decide("ada", &voice("allison-2")).await.reason(), Reason::Match);
    assert_ne!(client.decide("ada", &voice("carlo-2")).await.reason(), Reason::Match);
}

#[tokio::test]
async fn a_known_agent_is_left_out_of_enrolments_and_outlasts_a_restart() {
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    served.object("agents add carlo assets/voices/carlo-2.ogg");
    served.run("agents add carlo assets/voices/june-1.ogg").assert_error("taken");
    served.terminate();
    let served = deployment.serve(&[]);
    let client = served.connect().await;
    assert_eq!(served.object("agents list")["agent_id"], "carlo");

    assert_eq!(cause(client.enrol("ada", &voice("carlo-1")).await), "AGENTS_VOICE");
    assert!(client.enrol("ada", &mono_call()).await.unwrap().other_voice_seconds > 50.0);
    assert_eq!(client.decide("ada", &voice("allison-2")).await.reason(), Reason::Match);

    served.object("agents delete carlo");
    served.run("agents delete carlo").assert_error("no such agent");
    assert_eq!(cause(client.replace("ada", &mono_call()).await), "SECOND_VOICE");
    assert_eq!(deployment.count("audit WHERE action IN ('add_agent', 'delete_agent')").await, 2);
}

#[tokio::test]
async fn an_agent_opens_no_account_that_has_their_voice_and_their_greeting_is_not_scored() {
    let (_deployment, served, client) = with_carlo_and_allison().await;
    let (agent, later) = (voice("carlo-2"), voice("allison-2"));
    let (sample, talk) = agent.split_at(16 * SECOND);
    let greeted = [&talk[..5 * SECOND], &later].concat();
    assert_eq!(client.decide("carlo", talk).await.reason(), Reason::Match);
    let before = client.decide("allison", &greeted).await;

    let file = tempfile::Builder::new().suffix(".wav").tempfile().unwrap();
    write_wav(file.path(), &[sample]);
    served.object(&format!("agents add desk {}", file.path().display()));
    for seconds in [3, 5, 8, 13] {
        let reason = client.decide("carlo", &talk[..seconds * SECOND]).await.reason();
        assert!([Reason::Agent, Reason::NotEnoughSpeech].contains(&reason), "{seconds} s: {reason:?}");
    }
    let after = client.decide("allison", &greeted).await;
    assert!(after.reason() == Reason::Match && after.speech_seconds < before.speech_seconds, "{before:?} {after:?}");
}

async fn with_carlo_and_allison() -> (Deployment, Served, Client) {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    client.enrol("carlo", &voice("carlo-1")).await.unwrap();
    (deployment, served, client)
}

#[tokio::test]
async fn a_second_id_with_the_same_voice_is_reported_and_logged() {
    let (deployment, served, client) = with_carlo_and_allison().await;
    assert_eq!(client.enrol("june", &voice("june-1")).await.unwrap().same_voice_speaker_id, "");
    assert_eq!(client.replace("carlo", &voice("carlo-1")).await.unwrap().same_voice_speaker_id, "");
    assert_eq!(served.object("enroll mule assets/voices/carlo-2.ogg")["same_voice_speaker_id"], "carlo");
    assert_eq!(deployment.count("audit WHERE action = 'same_voice'").await, 1);
    assert_eq!(
        deployment.count("audit WHERE action = 'same_voice' AND speaker = 'mule' AND detail = 'carlo'").await,
        1
    );
}
