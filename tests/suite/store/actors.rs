//! Who the audit log names, and what the review role allows.

use serde_json::Value;

use crate::support::deployment::Deployment;
use crate::support::process::{Ran, Served, run};
use crate::support::project_path;
use crate::support::sounds::voice;

fn run_as(served: &Served, key: &str, words: &str) -> Ran {
    let words: Vec<_> = words.split(' ').collect();
    run(served.client(&words).env("VOICEGATE_API_KEY", key).current_dir(project_path("assets/voices")))
}

#[tokio::test]
async fn a_reviewer_does_the_fraud_desks_work_and_no_more_and_is_named_for_it() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&["--lockout-attempts", "1"]).await;
    let clipped: Vec<f32> = voice("allison-2").iter().map(|sample| (40.0 * sample).clamp(-0.9, 0.9)).collect();
    client.decide("allison", &clipped).await;
    let [ivr, desk] = [("ivr", "verify"), ("desk", "review")].map(|(name, role)| deployment.new_key(name, role));
    let decision = run_as(&served, &ivr, "verify allison impostor.ogg --call-id fraud").objects().pop().unwrap();
    assert_eq!([&decision["actor"], &decision["transport"]], ["ivr", "grpc"]);

    let mark = format!("decisions mark {} fraud --note=für-Fall-7", decision["decision_id"].as_str().unwrap());
    for allowed in [
        &mark,
        "decisions show fraud",
        "decisions rates",
        "speakers list",
        "speakers show allison",
        "speakers lock allison",
        "speakers unlock allison",
        "watchlist add case-7 carlo-1.ogg",
        "watchlist list",
        "watchlist delete case-7",
    ] {
        run_as(&served, &desk, allowed).succeeded();
    }
    for refused in [
        "speakers delete allison",
        "speakers opt-out allison",
        "speakers export allison",
        "enroll june june-1.ogg",
        "bundles rollback",
        "retention release",
        "verify allison allison-2.ogg",
    ] {
        run_as(&served, &desk, refused).assert_error("needs a key with the");
    }
    run_as(&served, &ivr, "events").assert_error("review role");
    run_as(&served, &desk, "speakers lock allison --note=two\nlines").assert_error("one line");

    let log = run_as(&served, &desk, "audit").objects();
    let first = |action: &str| -> &Value { log.iter().find(|event| event["action"] == action).unwrap() };
    for (action, actor) in [
        ("add_bundle", "(daemon)"),
        ("enrol", "(no key)"),
        ("create_api_key", "(store command)"),
        ("lock_out", "ivr"),
        ("unlock", "desk"),
        ("add_fraudster", "desk"),
    ] {
        assert_eq!(first(action)["actor"], actor, "{action}");
    }
    assert_eq!([&first("mark")["actor"], &first("mark")["note"]], ["desk", "für-Fall-7"]);
    assert_eq!(first("decision")["decision"]["audio_doubt"], "clipped");
    assert!(log.iter().all(|event| event["actor"] != ""));
}

#[tokio::test]
async fn a_search_for_speakers_takes_its_text_literally() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    client.enrol("50%_off!", &voice("june-1")).await.unwrap();
    for (text, found) in [("LLIS", 1), ("%", 1), ("_", 1), ("!", 1), ("a_l", 0), ("o", 2)] {
        assert_eq!(served.run(&format!("speakers list --search {text}")).objects().len(), found, "{text}");
    }
}
