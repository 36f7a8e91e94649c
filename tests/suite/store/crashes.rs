use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use voicegate::server::api::Reason;

use crate::support::deployment::Deployment;
use crate::support::sounds::{SECOND, voice};
use crate::support::{eventually, small_bundles};

#[tokio::test(flavor = "multi_thread")]
async fn fifty_kills_lose_no_acknowledged_enrolment_and_leave_no_bundle_half_active() {
    let (deployment, bundles, speech) = (Deployment::new().await, small_bundles(), voice("allison-1"));
    let verifier = deployment.serve(&["--role", "verifier"]);
    let (caller, mut rng) = (verifier.connect().await, ChaCha8Rng::seed_from_u64(4));
    let (mut acknowledged, mut published) = (Vec::new(), 0);
    // The bundle that is known to be active, and the one that may have taken its place.
    let mut possible = [0; 2].map(|_| crate::support::STARTER.version().0.clone());

    for round in 0..50 {
        let trainer = deployment.serve(&["--role", "trainer"]);
        let listed = trainer.run("bundles list").objects();
        let active: Vec<_> = listed.iter().filter(|bundle| bundle["active"] == true).collect();
        let active = possible.iter().find(|version| active.len() == 1 && active[0]["bundle_version"] == **version);
        possible = [active.unwrap().clone(), active.unwrap().clone()];
        eventually(async || caller.decide("anyone", &[]).await.bundle_version == possible[0]).await;

        let client = trainer.connect().await;
        let (first_answer, answered) = tokio::sync::watch::channel(());
        let enrolling = async {
            for speaker in (0..).map(|n| format!("{round}-{n}")) {
                let Ok(_) = client.enrol(&speaker, &speech[..24 * SECOND]).await else { return };
                acknowledged.push(speaker);
                first_answer.send_replace(());
            }
        };
        let publishing = async {
            for bundle in bundles.iter().cycle().skip(round) {
                possible[1] = bundle.version().0.clone();
                let Ok(version) = client.publish(bundle.bytes()).await else { return };
                (possible[0], published) = (version, published + 1);
            }
        };
        let killing = async {
            // Every other round waits for one enrolment, so that a slow machine also gets that far.
            if round % 2 == 0 {
                answered.clone().changed().await.unwrap();
            }
            tokio::time::sleep(Duration::from_millis(rng.random_range(0..150))).await;
            drop(trainer);
        };
        tokio::join!(enrolling, publishing, killing);
    }

    assert!(acknowledged.len() >= 25 && published > 0, "{} enrolments, {published} bundles", acknowledged.len());
    assert_eq!(deployment.count("speakers").await, deployment.count("speech").await);
    assert_eq!(deployment.count("speakers").await, deployment.count("audit WHERE action = 'enrol'").await);
    deployment.execute("DELETE FROM voiceprints").await;
    for speaker in acknowledged {
        assert_eq!(caller.decide(&speaker, &[]).await.reason(), Reason::NotEnoughSpeech, "{speaker}");
    }
}
