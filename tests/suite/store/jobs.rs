use serde_json::Value;
use voicegate::bundle::BundleFile;
use voicegate::server::api::EnrollMode;

use crate::support::deployment::Deployment;
use crate::support::grpc::enrolment;
use crate::support::onnx::tiny_network;
use crate::support::process::Served;
use crate::support::sounds::{voice, write_corpus};
use crate::support::{STARTER, eventually};

/// With four voices, the fewest speakers that a job takes.
const PITCHES: u32 = 13;

fn trainer(deployment: &Deployment) -> Served {
    deployment.serve(&["--role", "trainer", "--corpus-root", deployment.path().join("root").to_str().unwrap()])
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

fn active(served: &Served) -> String {
    text(
        &served.run("bundles list").objects().iter().find(|bundle| bundle["active"] == true).unwrap()["bundle_version"],
    )
}

async fn until_under_way(served: &Served, job: &str) {
    eventually(async || served.object(&format!("jobs show {job}"))["steps_done"].as_u64() > Some(0)).await;
}

#[tokio::test]
async fn a_job_outlives_its_trainer_runs_once_and_keeps_a_worse_candidate_inactive() {
    let deployment = Deployment::new().await;
    write_corpus(&deployment.path().join("root/calls"), PITCHES, 5);
    let first = trainer(&deployment);
    // The starter itself accepts none of these made-up voices, and so no candidate could accept fewer.
    let mut lenient = (**STARTER).clone();
    lenient.decider.thresholds.ramps.clear();
    let lenient = first.connect().await.publish(&BundleFile::encode(&lenient)).await.unwrap();
    let job = text(&first.object("jobs train calls --mixtures 8 --no-wait")["job_id"]);
    until_under_way(&first, &job).await;
    drop(first);

    let (second, _third) = (trainer(&deployment), trainer(&deployment));
    let ran = second.run(&format!("jobs wait {job}"));
    let ended = ran.objects().pop().unwrap();
    assert_eq!((ran.code, &ended["state"], &ended["activated"]), (1, &"succeeded".into(), &false.into()), "{ended}");
    assert!(text(&ended["problem"]).contains("worse on held-out corpus speakers"), "{ended}");
    assert_eq!(deployment.count("jobs WHERE run = 2 AND lost_runs = 1").await, 1);
    assert_eq!(active(&second), lenient);

    let (candidate, file) = (text(&ended["bundle_version"]), deployment.path().join("candidate"));
    second.object(&format!("bundles export {candidate} --out {}", file.display()));
    let held_out = ended["comparisons"][0]["speakers"].as_u64().unwrap() as usize;
    assert_eq!((held_out, BundleFile::read(&file).unwrap().provenance.speakers), (10, 42));
    second.run(&format!("bundles activate {candidate}")).assert_error("measured worse");
    second.run(&format!("bundles publish {}", file.display())).assert_error("measured worse");
    second.object(&format!("bundles activate {candidate} --force"));
    assert_eq!(active(&second), candidate);
}

#[tokio::test]
async fn a_job_goes_back_in_the_queue_at_shutdown_and_can_be_cancelled() {
    let (deployment, network) = (Deployment::new().await, tiny_network());
    write_corpus(&deployment.path().join("root/calls"), PITCHES, 2);
    let first = trainer(&deployment);
    let job = text(&first.object("jobs train calls --force --no-wait")["job_id"]);
    until_under_way(&first, &job).await;
    first.terminate();
    assert_eq!(deployment.count("jobs WHERE state = 'queued'").await, 1);

    let second = trainer(&deployment);
    until_under_way(&second, &job).await;
    assert_eq!(second.object(&format!("jobs cancel {job}"))["state"], "cancelled");
    second.run(&format!("jobs cancel {job}")).assert_error("already ended");
    second
        .run(&format!("jobs adapt --embedder {}", network.path().display()))
        .assert_error("a job needs 50 speakers with enough speech to enrol, and has 0");
    assert_eq!(second.run("bundles list").objects().len(), 1);
}

#[tokio::test]
async fn a_job_reads_only_under_the_corpus_root() {
    let deployment = Deployment::new().await;
    let (root, outside) = (deployment.path().join("root"), deployment.path().join("outside"));
    write_corpus(&outside, 1, 2);
    std::fs::create_dir_all(root.join("calls")).unwrap();
    for link in ["link", "calls/speaker"] {
        std::os::unix::fs::symlink(&outside, root.join(link)).unwrap();
    }
    deployment.serve(&[]).run("jobs train calls").assert_error("without --corpus-root");

    let served = trainer(&deployment);
    for corpus in ["../outside", "../outside/../root/calls", outside.to_str().unwrap(), "link", "missing"] {
        served.run(&format!("jobs train {corpus}")).assert_error("not a folder under the trainer's corpus root");
    }
    served.run("jobs train calls").assert_error("speaker leads out of the corpus root");
}

#[tokio::test]
async fn adaptation_uses_the_enrolled_speech_and_copies_nobody_into_the_bundle() {
    let (deployment, network) = (Deployment::new().await, tiny_network());
    let (folder, file) = (deployment.path().join("root/people"), deployment.path().join("adapted"));
    write_corpus(&folder, PITCHES, 1);
    let served = trainer(&deployment);
    assert_eq!(served.object(&format!("speakers import {}", folder.display()))["enrolled"], 52);

    let job = served.object("jobs adapt --force");
    assert_eq!((&job["comparisons"][0]["population"], &job["activated"]), (&"enrolled".into(), &true.into()));
    served.object(&format!("bundles export --out {}", file.display()));
    let adapted = BundleFile::read(&file).unwrap();
    assert_eq!((&adapted.version().0, adapted.provenance.adaptation_speakers), (&text(&job["bundle_version"]), 42));
    assert!(postcard::to_vec(&adapted.pool).unwrap() == postcard::to_vec(&STARTER.pool).unwrap());

    let measured = &job["comparisons"][0]["candidate"];
    assert!(
        measured["equal_error_rate_interval"]["high"].as_f64() >= Some(0.3),
        "ten speakers show little: {measured}"
    );

    served.object(&format!("jobs adapt --force --embedder {}", network.path().display()));
    let listed = served.run("bundles list").objects().pop().unwrap();
    assert_eq!([&listed["active"], &listed["has_network"]], [true, true]);
    let verifier = deployment.serve(&["--role", "verifier"]);
    let decision = verifier.connect().await.decide("june 0", &voice("carlo-2")).await;
    assert!(decision.speech_seconds >= 2.0 && decision.log_likelihood_ratio < 0.0, "{decision:?}");
}

#[tokio::test]
async fn a_load_tests_speakers_are_not_adapted_to() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    client.send_enrolment(enrolment("load", &voice("carlo-1"), EnrollMode::Synthetic)).await.unwrap();
    served.run("jobs adapt").assert_error("and has 1");
}
