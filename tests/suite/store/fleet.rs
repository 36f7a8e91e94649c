//! Two verifiers and a trainer behind the HAProxy configuration of `deploy/`.

use std::collections::HashMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use voicegate::bundle::BundleFile;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::grpc::{Client, audio, decision_in, start};
use crate::support::process::{Running, free_address};
use crate::support::sounds::{SECOND, voice};
use crate::support::{STARTER, eventually, project_path, small_bundles};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and HAProxy"]
async fn calls_and_enrolments_go_on_through_twenty_bundle_switches() {
    let deployment = Deployment::new().await;
    assert!(deployment.postgres.is_some());
    let processes = ["verifier", "verifier", "trainer"].map(|role| deployment.serve(&["--role", role]));
    let front = free_address().to_string();
    let mut haproxy = Command::new("haproxy");
    haproxy.arg("-f").arg(project_path("deploy/haproxy.cfg")).env("FRONT", &front);
    for (name, process) in ["VERIFIER_1", "VERIFIER_2", "TRAINER"].into_iter().zip(&processes) {
        haproxy.env(name, process.url.trim_start_matches("http://"));
        haproxy.env(format!("{name}_HTTP_PORT"), process.http.rsplit(':').next().unwrap());
    }
    let _haproxy = Running(haproxy.spawn().unwrap());
    eventually(async || std::net::TcpStream::connect(&front).is_ok()).await;
    let client = Client::connect(format!("http://{front}")).await;
    client.enrol("allison", &voice("allison-1")).await.unwrap();

    let (is_done, [small, _]) = (AtomicBool::new(false), small_bundles());
    let bundles: [&BundleFile; 2] = [&small, &STARTER];
    let (speech, enrolment) = (voice("allison-2"), voice("carlo-1"));
    let calling = async || {
        // A call that mixed two bundles would score its claimed speaker like neither.
        let (mut likelihoods, mut calls) = (HashMap::new(), 0);
        while !is_done.load(Ordering::Relaxed) {
            let start = api::Start { continuous: true, include_log_likelihoods: true, ..start("allison") };
            let events = client.call(start, audio(&speech[..12 * SECOND])).await.unwrap();
            let decision = decision_in(&events);
            assert!([Reason::Match, Reason::Uncertain].contains(&decision.reason()), "{decision:?}");
            let mut scores =
                events.iter().filter_map(|event| if let Event::Score(score) = event { Some(score) } else { None });
            let last = scores.next_back().unwrap().log_likelihoods.as_ref().unwrap().speaker;
            assert_eq!(*likelihoods.entry(decision.bundle_version).or_insert(last), last);
            calls += 1;
        }
        assert!(likelihoods.len() == 2 && calls >= 10, "{calls} calls on {likelihoods:?}");
    };
    let switching = async {
        for (switch, bundle) in bundles.iter().cycle().take(20).enumerate() {
            let speaker = format!("newcomer {switch}");
            let (published, enrolled) =
                tokio::join!(client.publish(bundle.bytes()), client.enrol(&speaker, &enrolment));
            let (version, _) = (published.unwrap(), enrolled.unwrap());
            for verifier in &processes[..2] {
                let gauge = format!("voicegate_bundle_active{{version=\"{version}\"}} 1");
                eventually(async || verifier.get("/metrics").contains(&gauge)).await;
            }
            assert_eq!(client.decide(&speaker, &[]).await.reason(), Reason::NotEnoughSpeech);
        }
        is_done.store(true, Ordering::Relaxed);
    };
    tokio::join!(calling(), calling(), calling(), switching);

    for verifier in &processes[..2] {
        assert!(verifier.metric(r#"decisions_total{outcome="accept",reason="match"}"#) > 0.0);
        let metrics = verifier.get("/metrics");
        let mut errors = metrics.lines().filter(|line| line.starts_with("voicegate_call_errors_total{"));
        assert!(errors.all(|line| line.ends_with(" 0")), "{metrics}");
    }
}
