//! A verifier, and a trainer in another process, that share only a store.

use tonic::Code;
use voicegate::server::api::verify_request::Input;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, Outcome, Reason};

use crate::support::deployment::Deployment;
use crate::support::grpc::{Client, audio, decision_in, start};
use crate::support::process::Served;
use crate::support::sounds::shifted;
use crate::support::sounds::{SECOND, voice};
use crate::support::{STARTER, eventually, other_bundle, small_bundles};

/// They start at the same moment, on an empty store.
async fn verifier_and_trainer(deployment: &Deployment) -> ([Served; 2], [Client; 2]) {
    let start = |role| move || deployment.serve(&["--role", role]);
    let processes = std::thread::scope(|both| {
        ["verifier", "trainer"].map(|role| both.spawn(start(role))).map(|p| p.join().unwrap())
    });
    let clients = [processes[0].connect().await, processes[1].connect().await];
    (processes, clients)
}

#[tokio::test]
async fn a_call_in_flight_keeps_its_bundle_and_the_next_gets_the_new_one() {
    let deployment = Deployment::new().await;
    let (_processes, [verifier, trainer]) = verifier_and_trainer(&deployment).await;
    assert_eq!(verifier.enrol("allison", &[]).await.unwrap_err().code(), Code::Unimplemented);
    trainer.enrol("allison", &voice("allison-1")).await.unwrap();
    let samples = voice("allison-2");
    let undisturbed = verifier.decide("allison", &samples).await;
    assert_eq!(undisturbed.outcome(), Outcome::Accept);

    let mut call = verifier.open().await;
    call.send([Input::Start(start("allison"))]);
    call.send(audio(&samples[..2 * SECOND]));
    while !matches!(call.next().await.unwrap(), Event::Score(_)) {}
    let new_version = trainer.publish(other_bundle().bytes()).await.unwrap();
    eventually(async || verifier.decide("allison", &[]).await.bundle_version == new_version).await;
    call.send(audio(&samples[2 * SECOND..]));

    let in_flight = decision_in(&call.hang_up().await.unwrap());
    assert_eq!(in_flight.bundle_version, STARTER.version().0);
    assert_eq!(in_flight.log_likelihood_ratio, undisturbed.log_likelihood_ratio);
    let after = verifier.decide("allison", &samples).await;
    assert_eq!(after.outcome(), Outcome::Accept);
    assert_ne!(after.log_likelihood_ratio, undisturbed.log_likelihood_ratio);
}

#[tokio::test]
async fn cohorts_follow_enrolments_and_deletions_from_the_next_call() {
    let deployment = Deployment::new().await;
    let (_processes, [verifier, trainer]) = verifier_and_trainer(&deployment).await;
    let sister_on_allisons_cohort = async || {
        let start = api::Start { include_log_likelihoods: true, ..start("allison") };
        let Event::Score(score) =
            verifier.call(start, audio(&shifted(&voice("allison-2"), 1))).await.unwrap().remove(4)
        else {
            panic!()
        };
        score.log_likelihoods.unwrap().cohort.into_iter().fold(f64::MIN, f64::max)
    };
    trainer.enrol("allison", &voice("allison-1")).await.unwrap();
    let without_sister = sister_on_allisons_cohort().await;

    trainer.enrol("sister", &shifted(&voice("allison-1"), 1)).await.unwrap();
    assert!(sister_on_allisons_cohort().await > without_sister);

    trainer.delete("sister").await.unwrap();
    assert_eq!(sister_on_allisons_cohort().await, without_sister);
    assert_eq!(verifier.decide("sister", &voice("june-2")).await.reason(), Reason::NotEnrolled);
    assert_eq!(trainer.delete("sister").await.unwrap_err().code(), Code::NotFound);
}

#[tokio::test]
async fn a_corrupt_or_incompatible_bundle_is_refused_and_the_old_one_stays() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    let good = other_bundle().bytes().to_vec();
    let with_byte_changed = |at: usize| [&good[..at], &[good[at] ^ 2], &good[at + 1..]].concat();
    let mut hollow = (**STARTER).clone();
    hollow.pool.clear();
    for (bytes, cause) in [
        (with_byte_changed(good.len() / 2), "checksum"),
        (good[..good.len() - 1].to_vec(), "checksum"),
        ([&good[..16], &[99], &good[17..]].concat(), "format 99"),
        (b"RIFF".to_vec(), "not a Voicegate bundle"),
        (voicegate::bundle::BundleFile::encode(&hollow), "do not fit"),
    ] {
        let status = client.publish(&bytes).await.unwrap_err();
        assert!(status.code() == Code::InvalidArgument && status.message().contains(cause), "{status}");
    }
    assert_eq!(client.decide("allison", &[]).await.bundle_version, STARTER.version().0);
}

#[tokio::test]
async fn a_bundle_damaged_in_the_store_is_passed_over_also_after_a_restart() {
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    let damage = "BEGIN; INSERT INTO bundles SELECT 'damaged', 99, 0, 0, 1, provenance FROM bundles;
                  INSERT INTO bundle_files SELECT 'damaged', substr(file, 1, 99) FROM bundle_files; COMMIT";
    deployment.execute(damage).await;
    eventually(async || served.get("/metrics").contains(r#"voicegate_bundle_loads_total{result="refused"} 1"#)).await;

    let (_restarted, client) = deployment.daemon().await;
    for client in [served.connect().await, client] {
        assert_eq!(client.decide("anyone", &[]).await.bundle_version, STARTER.version().0);
    }
}

#[tokio::test]
async fn each_rollback_goes_one_bundle_further_back() {
    let (deployment, bundles) = (Deployment::new().await, small_bundles());
    let ([_, served], [_, trainer]) = verifier_and_trainer(&deployment).await;
    let (_daemon, verifier) = deployment.daemon().await;
    for bundle in &bundles {
        trainer.publish(bundle.bytes()).await.unwrap();
    }
    trainer.enrol("allison", &voice("allison-1")).await.unwrap();
    served.run(&format!("bundles delete {}", bundles[1].version())).assert_error("the active one");

    for earlier in [bundles[0].version(), STARTER.version()] {
        assert_eq!(served.object("bundles rollback")["bundle_version"], earlier.0);
        eventually(async || verifier.decide("allison", &[]).await.bundle_version == earlier.0).await;
    }
    assert_eq!(verifier.decide("allison", &voice("allison-2")).await.outcome(), Outcome::Accept);
    served.run("bundles rollback").assert_error("no earlier bundle");
    served.object(&format!("bundles delete {}", bundles[1].version()));
    assert_eq!(served.run("bundles list").objects().len(), 2);
}

#[tokio::test]
async fn voiceprints_are_rebuilt_in_the_background_and_retired_ones_go() {
    let (deployment, _daemon, client) = Deployment::with_allison().await;
    // Pool members are rebuilt at activation, so this one is put outside the pool.
    deployment.execute("DELETE FROM pool").await;
    for bundle in small_bundles() {
        let version = client.publish(bundle.bytes()).await.unwrap();
        eventually(async || deployment.count(&format!("voiceprints WHERE bundle = '{version}'")).await == 1).await;
    }
    assert_eq!(deployment.count(&format!("voiceprints WHERE bundle = '{}'", STARTER.version())).await, 0);
    assert_eq!(deployment.count("voiceprints").await, 2);
}
