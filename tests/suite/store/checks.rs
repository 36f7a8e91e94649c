//! Calls that are asked to check again, and policies by name.

use std::process::Stdio;

use voicegate::server::api::verify_request::Input;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, Outcome, Reason};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::{audio, start};
use crate::support::phones::{Asterisk, Pace};
use crate::support::process::run;
use crate::support::sounds::{SECOND, voice};

const POLICIES: [&str; 2] = ["--policies", "{payments = {false_accept_rate = 0.005, min_speech_seconds = 4}}"];
const UUID: &str = "6f1c0b9e-7d0a-4c57-9d55-0f6d3c1f2a10";

fn open(speaker: &str) -> api::Start {
    api::Start { keep_open: true, ..start(speaker) }
}

fn again(id: &str, speaker: &str, policy: &str) -> Vec<Input> {
    let policy = Some(api::Policy { name: policy.into(), ..Default::default() });
    vec![Input::CheckAgain(api::CheckAgain {
        check_id: id.into(),
        speaker_id: speaker.into(),
        policy,
        ..Default::default()
    })]
}

fn decisions(events: Vec<Event>) -> Vec<api::Decision> {
    events.into_iter().filter_map(|event| if let Event::Decision(made) = event { Some(made) } else { None }).collect()
}

#[tokio::test]
async fn each_check_hears_only_what_follows_it_and_is_an_attempt() {
    let deployment = Deployment::new().await;
    let (_served, client) = deployment.serve_allison(&POLICIES).await;
    let [allison, impostor] = ["allison-2", "impostor"].map(|take| audio(&voice(take)));
    let inputs = [
        allison.clone(),
        again("taken over", "", ""),
        impostor,
        again("silent", "", ""),
        again("other", "nobody", ""),
        again("strict", "allison", "payments"),
        allison,
    ];
    let made = decisions(client.call(open("allison"), inputs.concat()).await.unwrap());
    let told: Vec<_> = made.iter().map(|made| (made.check_id.as_str(), made.reason(), made.attempts_left)).collect();
    assert_eq!(
        told,
        [
            ("", Reason::Match, Some(1000)),
            ("taken over", Reason::Mismatch, Some(999)),
            ("silent", Reason::NotEnoughSpeech, Some(999)),
            ("other", Reason::NotEnrolled, None),
            ("strict", Reason::Match, Some(1000)),
        ]
    );
    let policy = made[4].policy.clone().unwrap();
    assert_eq!(
        (policy.name.as_str(), policy.false_accept_rate, made[4].speech_seconds >= 4.0),
        ("payments", 0.005, true)
    );
    assert_eq!(client.decisions("call").await, made);
}

#[tokio::test]
async fn asking_again_is_no_way_around_an_attempt_or_the_replay_check() {
    let deployment = Deployment::guarded().await;
    let (_served, client) = deployment.serve_allison(&[]).await;
    let patient = Some(api::Policy { min_speech_seconds: 15.0, ..Default::default() });
    let inputs = [audio(&voice("impostor")[..5 * SECOND]), again("", "", "")].concat();
    let made = decisions(client.call(api::Start { policy: patient, ..open("allison") }, inputs).await.unwrap());
    assert_eq!((made[0].reason(), made[0].attempts_left), (Reason::NotEnoughSpeech, Some(4)));
    assert_eq!(made[1].policy.as_ref().unwrap().min_speech_seconds, 15.0);

    let allison = audio(&voice("allison-2"));
    let made =
        decisions(client.call(open("allison"), [allison.clone(), again("", "", ""), allison].concat()).await.unwrap());
    assert_eq!([made[0].reason(), made[1].reason()], [Reason::Match, Reason::Replay]);
}

#[tokio::test]
async fn a_check_for_someone_else_erases_the_held_speech() {
    let deployment = Deployment::new().await;
    let (_served, client) = deployment.serve_allison(&[]).await;
    for (speaker, is_held) in [("", true), ("june", false)] {
        let inputs = [audio(&voice("allison-2")), again("", speaker, ""), audio(&voice("june-2"))].concat();
        client.call(api::Start { hold_speech: true, ..start("allison") }, inputs).await.unwrap();
        assert_eq!(deployment.count("held_speech").await > 0, is_held);
    }
}

#[tokio::test]
async fn a_phone_call_checks_again_through_another_verifier() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[&POLICIES[..], &["--audiosocket", "127.0.0.1:0"]].concat()).await;
    let other = deployment.serve(&POLICIES);
    other.object(&format!("calls register {UUID} allison"));
    other.run(&format!("calls check {UUID}")).assert_error("has not connected");
    let (mut watch, mut phone) = (client.watch(UUID).await, Asterisk::dial(&served.audiosocket, UUID).await);
    phone.say(&voice("impostor"), Pace::AtOnce).await;
    assert_ne!(watch.decision().await.outcome(), Outcome::Accept);

    other.run(&format!("calls check {UUID} --policy unknown")).assert_error("payments");
    let checking =
        other.client(&["calls", "check", UUID, "--policy", "payments"]).stdout(Stdio::piped()).spawn().unwrap();
    eventually(async || deployment.count("audit WHERE action = 'check_again'").await == 1).await;
    let speech = voice("allison-2");
    phone.say(&speech[..SECOND], Pace::Live).await;
    phone.say(&speech[SECOND..], Pace::AtOnce).await;
    phone.hang_up().await;
    let second = watch.decision().await;
    assert_eq!((second.outcome(), second.transport.as_str()), (Outcome::Accept, "audiosocket"));
    let checked = checking.wait_with_output().unwrap();
    assert!(checked.status.success() && String::from_utf8(checked.stdout).unwrap().contains(&second.decision_id));
    assert_eq!(client.watch(UUID).await.decision().await, second);
}

#[tokio::test]
async fn a_named_policy_comes_from_the_config_file_and_may_only_tighten() {
    let deployment = Deployment::new().await;
    let path = deployment.path().join("voicegate.toml");
    let config = ["--config", path.to_str().unwrap()];
    for (setting, cause) in [("false_accept_rate = 0.05", "looser"), ("rate = 0.001", "unknown field")] {
        std::fs::write(&path, format!("[policies.payments]\n{setting}")).unwrap();
        run(deployment.command(&["serve"]).args(config)).assert_error(cause);
    }
    std::fs::write(&path, "[policies.payments]\nfalse_accept_rate = 0.001").unwrap();
    let policy = Some(api::Policy { name: "payments".into(), false_accept_rate: 0.01, ..Default::default() });
    let served = deployment.serve(&config);
    let made = decisions(served.connect().await.call(api::Start { policy, ..start("nobody") }, vec![]).await.unwrap());
    assert_eq!(made[0].policy.as_ref().unwrap().false_accept_rate, 0.001);
}

#[tokio::test]
async fn a_watcher_is_not_given_the_accept_of_the_check_before() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&["--audiosocket", "127.0.0.1:0"]).await;
    served.object(&format!("calls register {UUID}"));
    let mut phone = Asterisk::dial(&served.audiosocket, UUID).await;
    phone.say(&voice("allison-2")[..SECOND], Pace::Live).await;
    let asked = served.object(&format!("calls check {UUID} allison --no-wait"));
    eventually(async || client.decisions(UUID).await.len() == 1).await;
    served.object(&format!("calls claim {UUID} allison"));
    phone.hang_up().await;
    assert_eq!(client.watch(UUID).await.decision().await.check_id, asked["check_id"]);
    assert_eq!(served.run(&format!("calls watch {UUID} --check {}", asked["check_id"].as_str().unwrap())).code, 3);
}
