//! What a trainer makes of the deployment's own speakers, with no operator.

use std::time::SystemTime;

use serde_json::Value;
use voicegate::enrolment::voiceprint;
use voicegate::store::{Change, NewSpeech, OwnRate, SpeakerSpeech, Store};

use crate::support::deployment::Deployment;
use crate::support::process::Served;
use crate::support::sounds::{VOICES, quicker, voice};
use crate::support::{STARTER, eventually, speech_of};

/// Enrols one recording under many ids, straight into the store, which is far quicker than through a daemon.
async fn enrol(store: &Store, ids: impl IntoIterator<Item = String>, samples: Vec<f32>, change: fn() -> Change) {
    let speech = SpeakerSpeech { recordings: speech_of(samples), from_enrolment: 1 };
    let voiceprint = &voiceprint(&STARTER.engine, &speech.recordings).unwrap();
    for id in ids {
        let permit = store.permit(id.parse().unwrap(), change()).await.unwrap();
        let (fingerprint, bundle) = (&voiceprint.fingerprint, STARTER.version());
        let new = NewSpeech {
            speech: &speech,
            fingerprint,
            bundle,
            voiceprint,
            consent_at: None,
            confirmation: None,
            same_voice: None,
        };
        store.enrol(&permit, new).await.unwrap();
    }
}

/// Twenty people, who are the demo voices at pitches far apart. Each is enrolled once under each of `prefixes`.
async fn enrol_people(store: &Store, prefixes: &[&str], change: fn() -> Change) {
    for (name, pitch) in VOICES.into_iter().flat_map(|name| (0..5).map(move |pitch| (name, pitch))) {
        let ids = prefixes.iter().map(|prefix| format!("{prefix}{name}{pitch}"));
        enrol(store, ids, quicker(&voice(&format!("{name}-{}", 1 + pitch % 2)), 12 * pitch), change).await;
    }
}

/// Leaves the starter with a rise, as an earlier measurement might have.
async fn raise_thresholds(store: &Store, rise: f32) {
    store.offer_starter(&STARTER, &[]).await.unwrap();
    let measured = OwnRate {
        rate: 0.2,
        low: 0.1,
        high: 0.3,
        policy_rate: 0.01,
        rise,
        raised_rate: 0.01,
        people: 20,
        trials: 200,
        measured_at: SystemTime::now(),
    };
    store.set_own_rate(STARTER.version(), Some(&measured)).await.unwrap();
}

/// The threshold at the first look of a call, which depends on nothing that a rise changes.
fn threshold(served: &Served) -> f64 {
    let events = served.run("verify allison0 assets/voices/allison-2.ogg").objects();
    events.iter().find(|event| event["event"] == "score").unwrap()["threshold"].as_f64().unwrap()
}

async fn measurement(trainer: &Served) -> Value {
    eventually(async || trainer.has_logged("false accepts measured")).await;
    trainer.object("bundles list")["own_false_accepts"].take()
}

#[tokio::test]
async fn the_rate_among_own_speakers_is_measured_and_shown_and_second_ids_do_not_count() {
    let deployment = Deployment::new().await;
    enrol_people(&deployment.store().await, &["", "joint-", "savings-"], || Change::New).await;
    let served = deployment.serve(&[]);

    let measured = measurement(&served).await;
    let [low, rate, high] = ["rate_low", "rate", "rate_high"].map(|field| measured[field].as_f64().unwrap());
    assert!(low <= rate && rate < high && high < 0.5, "{measured}");
    assert!((10..=20).contains(&measured["people"].as_u64().unwrap()), "{measured}");
    assert_eq!(measured["threshold_rise"], 0.0, "{measured}");
    for (suffix, figure) in [("_low", low), ("", rate), ("_high", high)] {
        eventually(async || (served.metric(&format!("own_false_accept_rate{suffix}")) - figure).abs() < 1e-9).await;
    }
    for bundle in ["", " --active", " assets/starter.bundle", &format!(" {}", STARTER.version())] {
        assert_eq!(served.object(&format!("bundles inspect{bundle}"))["own_false_accepts"], measured);
    }
    assert!(served.object("bundles inspect tests/stored/format-1.bundle")["own_false_accepts"].is_null());

    served.signal("STOP");
    let alone = served.object("bundles inspect");
    assert_eq!((&alone["version"], &alone["own_false_accepts"]), (&STARTER.version().0.as_str().into(), &Value::Null));
}

#[tokio::test]
async fn a_rise_holds_from_a_verifiers_next_call_and_falls_when_a_measurement_allows() {
    let deployment = Deployment::new().await;
    let (store, verifier) = (deployment.store().await, deployment.serve(&["--role", "verifier"]));
    enrol_people(&store, &[""], || Change::New).await;
    let usual = threshold(&verifier);

    raise_thresholds(&store, 3.0).await;
    assert!((threshold(&verifier) - usual - 3.0).abs() < 1e-3);

    let trainer = deployment.serve(&["--role", "trainer"]);
    let rise = measurement(&trainer).await["threshold_rise"].as_f64().unwrap();
    assert!(rise < 3.0 && (threshold(&verifier) - usual - rise).abs() < 1e-3, "{rise}");
    eventually(async || trainer.metric("threshold_rise_nats") == rise).await;
    assert_eq!(deployment.count("audit WHERE action = 'threshold_rise'").await, 2);
}

#[tokio::test]
async fn a_few_people_and_a_load_tests_speakers_give_no_rate_and_no_rise() {
    let deployment = Deployment::new().await;
    let store = deployment.store().await;
    enrol_people(&store, &["load-"], || Change::Synthetic).await;
    for name in VOICES {
        enrol(&store, (0..3).map(|n| format!("{name}{n}")), voice(&format!("{name}-1")), || Change::New).await;
    }
    raise_thresholds(&store, 1.0).await;

    let served = deployment.serve(&[]);
    eventually(async || served.has_logged("too few people") && served.metric("own_false_accept_rate").is_nan()).await;
    assert!(served.object("bundles inspect")["own_false_accepts"].is_null());
    assert_eq!(store.threshold_rise(STARTER.version()).await.unwrap(), 0.0);
}

#[tokio::test]
async fn voices_unlike_the_first_two_hundred_get_places_in_the_pool() {
    let deployment = Deployment::new().await;
    let store = deployment.store().await;
    enrol(&store, (0..200).map(|n| format!("early-{n}")), voice("ivrvoice-1"), || Change::New).await;
    enrol_people(&store, &["late-"], || Change::New).await;
    let (late_members, version) = ("pool WHERE speaker LIKE 'late-%'", store.pool_version().await.unwrap());
    assert_eq!(deployment.count(late_members).await, 0);

    let _trainer = deployment.serve(&["--role", "trainer"]);
    eventually(async || deployment.count(late_members).await >= 5).await;
    assert_eq!(deployment.count("pool").await, 200);
    assert!(store.pool_version().await.unwrap() > version);
}
