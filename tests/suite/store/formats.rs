//! What users have stored must open in every later version. `tests/stored/make` wrote the samples.

use std::sync::Arc;

use voicegate::bundle::BundleFile;
use voicegate::call::RecordedCall;
use voicegate::claim::OwnPool;
use voicegate::decision::Policy;
use voicegate::enrolment::voiceprint;

use crate::support::deployment::Deployment;
use crate::support::process::run;
use crate::support::sounds::voice;
use crate::support::{eventually, project_path, speech_of};

#[test]
fn format_1_bundles_open_and_score_as_they_did_when_released() {
    for (name, has_network, released) in
        [("format-1", false, [3.073, -1.669]), ("format-1-network", true, [2.661, -2.203])]
    {
        let bundle = BundleFile::read(&project_path(&format!("tests/stored/{name}.bundle"))).unwrap();
        assert_eq!((bundle.pool.len(), bundle.engine.has_slow_work()), (24, has_network));
        let june = Arc::new(voiceprint(&bundle.engine, &speech_of(voice("june-1"))).unwrap());
        let claim = OwnPool::default().claim(&bundle, None, &june);
        for (caller, released) in ["june-2", "allison-2"].into_iter().zip(released) {
            let totals = bundle.engine.score(&claim.models(), &RecordedCall::speech_in(&bundle.engine, &voice(caller)));
            let score =
                claim.judge(&bundle, Policy::default()).assess(&claim.evidence(&totals)).scores.log_likelihood_ratio;
            // The speech detector is no part of a bundle, and finds slightly other frames than the released one.
            assert!((score - released).abs() < 0.3, "{name}, {caller}: {score}");
        }
    }
}

#[tokio::test]
async fn a_schema_1_store_opens_whole() {
    let deployment = Deployment::new().await;
    let kind = if deployment.postgres.is_some() { "postgres" } else { "sqlite" };
    deployment.restore(&project_path(&format!("tests/stored/schema-1.{kind}")));
    std::fs::copy(project_path("tests/stored/sample.key"), deployment.key_file()).unwrap();
    let served = deployment.serve(&["--false-accept-rate", "0.1"]);

    assert_eq!(served.object("speakers show allison")["consent_time"], "2020-01-01T00:00:00Z");
    assert_eq!(served.object("speakers show june")["state"], "opted_out");
    assert_eq!(served.object("jobs list")["state"], "failed");
    assert_eq!(served.object("watchlist list")["fraudster_id"], "carlo");
    let stored = served.object("decisions show sample");
    assert_eq!(stored["mark"], "genuine");
    let score = || served.run("verify allison assets/voices/allison-2.ogg").objects().pop().unwrap()["score"].as_f64();
    assert!((score().unwrap() - stored["score"].as_f64().unwrap()).abs() < 0.3);
    let replayed = deployment
        .serve(&["--detect-replay", "--false-accept-rate", "0.1"])
        .run("verify allison assets/voices/allison-2.ogg");
    assert_eq!(replayed.objects().pop().unwrap()["reason"], "replay");

    eventually(async || deployment.count("voiceprints WHERE layout = 0").await == 0).await;
    // The sample bundle is too small to be sure of anyone.
    served.object("bundles publish assets/starter.bundle");
    let screening = deployment.serve(&[]);
    let fraud = screening.run("verify allison assets/voices/carlo-1.ogg").objects().pop().unwrap();
    assert_eq!([&fraud["reason"], &fraud["fraudster_id"]], ["watchlist", "carlo"]);
    assert_eq!(served.object("verify allison assets/voices/allison-2.ogg")["outcome"], "accept");
}

#[tokio::test]
async fn a_voiceprint_in_another_layout_is_rebuilt_without_waiting_for_a_call() {
    let (deployment, daemon, client) = Deployment::with_allison().await;
    // The pool's voiceprints are rebuilt as a bundle loads, so this speaker must be outside it.
    client.enrol("june", &voice("june-1")).await.unwrap();
    daemon.stop().await;
    deployment
        .execute("DELETE FROM pool WHERE speaker = 'june'; UPDATE voiceprints SET layout = 0 WHERE speaker = 'june'")
        .await;
    let _running = deployment.daemon().await;
    eventually(async || deployment.count("voiceprints WHERE layout > 0").await == 2).await;
}

#[tokio::test]
async fn a_newer_schema_is_refused_by_name() {
    let deployment = Deployment::new().await;
    deployment.daemon().await.0.stop().await;
    deployment.execute("UPDATE _sqlx_migrations SET version = 99 WHERE version = 1").await;
    run(&mut deployment.command(&["serve"])).assert_error("schema version 99");
}
