use serde_json::{Value, json};

use crate::support::deployment::Deployment;
use crate::support::eventually;

fn field(objects: &[Value], name: &str) -> String {
    objects.iter().map(|object| object[name].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn the_log_reads_by_speaker_call_and_time() {
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    served.object("enroll ada assets/voices/allison-1.ogg");
    served.object("verify ada assets/voices/allison-2.ogg --call-id first");
    served.run("verify bob assets/voices/impostor.ogg --call-id first");
    for command in ["lock", "unlock", "consent", "delete", "opt-out", "opt-in"] {
        served.object(&format!("speakers {command} ada"));
    }
    let log = |filter: &str| served.run(&format!("audit {filter}")).succeeded().objects();

    let adas = log("--speaker ada");
    assert_eq!(field(&adas, "action"), "enrol decision lock unlock consent delete opt_out opt_in");
    assert_eq!(adas[1]["decision"]["outcome"], "accept");
    assert_eq!(field(&log("--call first"), "speaker_id"), "ada bob");
    assert_eq!(field(&log("--call first --speaker bob"), "action"), "decision");
    let [since, until] = [2, 4].map(|place| adas[place]["event_time"].as_str().unwrap());
    assert_eq!(field(&log(&format!("--since {since} --until {until}")), "action"), "lock unlock");
    assert_eq!(field(&log("--since 1960-01-01")[..2], "action"), "add_bundle activate_bundle");
}

#[tokio::test]
async fn marks_give_error_rates() {
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    served.object("enroll ada assets/voices/allison-1.ogg");
    let mark = |voice: &str, truth: &str| {
        let decision = served.run(&format!("verify ada assets/voices/{voice}.ogg")).objects().pop().unwrap();
        served.object(&format!("decisions mark {} {truth}", decision["decision_id"].as_str().unwrap()))
    };
    assert_eq!(served.object("decisions rates")["false_accept_rate"], Value::Null);
    mark("allison-2", "genuine");
    mark("impostor", "genuine");
    let slip = mark("impostor", "genuine");
    for voice in ["allison-2", "impostor", "impostor"] {
        mark(voice, "fraud");
    }
    served.object(&format!("decisions mark {} fraud", slip["decision_id"].as_str().unwrap()));
    assert_eq!(mark("allison-2", "unknown")["mark"], Value::Null);

    let rates = served.object("decisions rates");
    assert_eq!(rates["fraud"], json!({"accepted": 1, "rejected": 3, "inconclusive": 0}));
    assert_eq!([&rates["false_accept_rate"], &rates["false_reject_rate"]], [0.25, 0.5]);
    assert_eq!(served.object("decisions rates --until 2020-01-01")["miss_rate"], Value::Null);
    served.run("decisions mark nothing fraud").assert_error("no such decision");
}

#[tokio::test]
async fn events_past_the_retention_period_go_and_erasures_stay() {
    let (deployment, daemon, client) = Deployment::with_allison().await;
    client.opt_out("allison").await;
    daemon.stop().await;
    let eight_days_ago = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 - 8 * 24 * 3_600_000;
    let id = uuid::Builder::from_unix_timestamp_millis(eight_days_ago, &[7; 10]).into_uuid();
    deployment.execute(&format!("UPDATE audit SET id = '{id}' WHERE action = 'opt_out'")).await;

    let served = deployment.serve(&["--audit-days", "7"]);
    eventually(async || field(&served.run("audit --speaker allison").objects(), "action") == "enrol").await;
    assert_eq!(served.object("speakers show allison")["state"], "opted_out");
}
