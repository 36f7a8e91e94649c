use voicegate::server::api::Reason;
use voicegate::store::new_key_text;

use crate::support::deployment::Deployment;
use crate::support::process::{Served, run};
use crate::support::sounds::voice;

#[tokio::test]
async fn a_missing_or_wrong_key_stops_start_up_and_is_not_made_anew() {
    let (deployment, daemon, _) = Deployment::with_allison().await;
    daemon.stop().await;
    let (key, serve) = (deployment.key_file(), || run(&mut deployment.command(&["serve", "--listen", "127.0.0.1:0"])));

    std::fs::remove_file(&key).unwrap();
    serve().assert_error("voicegate.key is missing");
    assert!(!key.exists());
    std::fs::write(&key, new_key_text()).unwrap();
    serve().assert_error("not the key");
    std::fs::write(&key, "hunter2").unwrap();
    serve().assert_error("64 hexadecimal digits");
}

#[tokio::test]
async fn a_key_from_the_environment_is_the_same_as_from_a_file() {
    let (deployment, daemon, _) = Deployment::with_allison().await;
    daemon.stop().await;
    let key = std::fs::read_to_string(deployment.key_file()).unwrap();
    std::fs::remove_file(deployment.key_file()).unwrap();

    let keys = format!("{},{}\r\n", new_key_text(), key.trim().to_uppercase());
    let served =
        Served::start(deployment.command(&["serve"]).env_remove("VOICEGATE_KEY_FILE").env("VOICEGATE_KEY", keys));
    assert_eq!(served.connect().await.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    assert!(!deployment.key_file().exists());
}

#[test]
fn a_fleet_never_makes_its_own_key() {
    let deployment = Deployment::embedded();
    run(&mut deployment.command(&["serve", "--database", "postgres://127.0.0.1:1/none"])).assert_error("needs a key");
}

#[tokio::test]
async fn a_running_daemon_follows_a_rotation_and_the_old_key_can_then_go() {
    let (deployment, daemon, client) = Deployment::with_allison().await;
    let (file, rotate) = (deployment.key_file(), || run(&mut deployment.command(&["store", "rotate-key", "--json"])));
    let old = std::fs::read_to_string(&file).unwrap();
    if deployment.postgres.is_some() {
        rotate().assert_error("put a new key before it");
        std::fs::write(&file, run(&mut deployment.command(&["store", "new-key"])).stdout + &old).unwrap();
    }
    assert_eq!(rotate().succeeded().objects()[0]["speakers"], 1);
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    client.enrol("carlo", &voice("carlo-1")).await.unwrap();
    daemon.stop().await;

    let new = std::fs::read_to_string(&file).unwrap().replace(old.trim(), "");
    std::fs::write(&file, old).unwrap();
    run(&mut deployment.command(&["serve"])).assert_error("not the key");
    std::fs::write(&file, new).unwrap();
    deployment.execute("DELETE FROM voiceprints").await;
    let (_daemon, client) = deployment.daemon().await;
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
}
