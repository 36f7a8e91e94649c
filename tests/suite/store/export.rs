//! Exports of all that is held about one person.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::grpc::{audio, start};
use crate::support::sounds::voice;

#[tokio::test]
async fn an_export_holds_one_persons_speech_and_history_and_is_logged() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    client.enrol("june", &voice("june-1")).await.unwrap();
    client.call(api::Start { hold_speech: true, ..start("allison") }, audio(&voice("impostor"))).await.unwrap();
    let folder = deployment.path().join("export");
    let export = format!("speakers export allison --out {}", folder.display());
    served.object(&export);
    served.run(&export).assert_error("exists");
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let summary: Value = serde_json::from_str(&read("speaker.json")).unwrap();
    assert_eq!(summary["recordings"][1]["held_from_call_id"], "call");
    assert_eq!(summary["attempts_since_last_accept"].as_array().unwrap().len(), 1);
    let actions: Vec<Value> =
        read("audit.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["action"].take()).collect();
    assert_eq!(actions, ["enrol", "decision"]);
    assert_eq!(served.object("audit --speaker allison")["action"], "export");

    client.delete("allison").await.unwrap();
    served.object(&format!("enroll copy {}", folder.join("speech-1.wav").display()));
    assert_eq!(client.decide("copy", &voice("allison-2")).await.reason(), Reason::Match);
    let erased = served.object(&format!("{export}-later"));
    assert_eq!(erased["files"], serde_json::json!(["audit.jsonl", "speaker.json"]));
    served.run(&format!("speakers export nobody --out {}-none", folder.display())).assert_error("no such speaker");
}
