//! The brake on expiry and on the pruning of the audit log.

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::sounds::voice;

const FOUR_YEARS_MICROS: i64 = 4 * 365 * 24 * 3600 * 1_000_000;

async fn with_speakers(count: usize) -> Deployment {
    let deployment = Deployment::new().await;
    let (daemon, client) = deployment.daemon().await;
    for speaker in 0..count {
        client.enrol(&speaker.to_string(), &voice("carlo-1")).await.unwrap();
    }
    eventually(async || deployment.count("sweeps").await == 1).await;
    daemon.stop().await;
    deployment
}

#[tokio::test]
async fn after_a_leap_of_the_clock_nothing_is_erased_and_all_is_well_once_it_is_back() {
    let deployment = with_speakers(2).await;
    // To the daemon, times that move back are the same as a clock that moves on.
    let leap = async |micros: i64| {
        let both = format!(
            "UPDATE speakers SET used_at = used_at - ({micros}); UPDATE sweeps SET swept_at = swept_at - ({micros})"
        );
        deployment.execute(&both).await;
    };
    leap(FOUR_YEARS_MICROS).await;
    let served = deployment.serve(&[]);
    eventually(async || deployment.count("audit WHERE action = 'hold_retention'").await == 1).await;
    assert_eq!((served.metric("retention_held"), deployment.count("speech").await), (1.0, 2));
    let shown = served.object("retention show");
    assert!(shown["hold"] == "clock_leap" && shown["speakers"] == 2, "{shown}");
    served.run("enroll 0 assets/voices/june-1.ogg").assert_error("expiry is held");

    leap(-FOUR_YEARS_MICROS).await;
    assert!(served.object("retention show")["hold"].is_null());
    assert_eq!(served.object("speakers show 0")["state"], "enrolled");
}

#[tokio::test]
async fn an_unusual_share_of_speakers_or_of_events_waits_for_an_operator() {
    let deployment = with_speakers(5).await;
    deployment.execute("UPDATE speakers SET used_at = 1 WHERE id <> '0'").await;
    let served = deployment.serve(&[]);
    eventually(async || deployment.count("audit WHERE action = 'hold_retention'").await == 1).await;
    assert_eq!(
        (&served.object("retention show")["hold"], deployment.count("speech").await),
        (&"unusual_share".into(), 5)
    );
    assert_eq!(served.object("retention release")["speakers"], 4);
    assert_eq!((served.metric("retention_held"), deployment.count("speech").await), (0.0, 1));
    assert_eq!(deployment.count("audit WHERE action = 'release_retention'").await, 1);

    let old: Vec<String> = (0..101).map(|n| format!("('00000000-{n:04}', 1, 'lock', '')")).collect();
    deployment.execute(&format!("INSERT INTO audit (id, made_at, action, detail) VALUES {}", old.join(", "))).await;
    let shown = served.object("retention show");
    assert!(shown["hold"] == "unusual_share" && shown["audit_events"] == 101, "{shown}");
}
