use tonic::Code;
use voicegate::server::api::verify_request::Input;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::{audio, cause, decision_in, start};
use crate::support::sounds::voice;

const YEAR_MICROS: i64 = 365 * 24 * 3600 * 1_000_000;

#[tokio::test]
async fn a_lock_stops_calls_and_changes_until_it_is_lifted() {
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    let client = served.connect().await;
    client.enrol("allison", &voice("allison-1")).await.unwrap();

    assert_eq!(served.object("speakers lock allison")["state"], "locked");
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Locked);
    assert_eq!(cause(client.replace("allison", &voice("carlo-1")).await), "LOCKED");
    assert_eq!(cause(client.add("allison", &voice("allison-2")).await), "LOCKED");

    assert_eq!(served.object("speakers unlock allison")["state"], "enrolled");
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    served.run("speakers lock nobody").assert_error("no such speaker");
}

#[tokio::test]
async fn an_opt_out_erases_blocks_enrolment_and_outlives_a_delete() {
    let deployment = Deployment::new().await;
    let (trainer, verifier) = (deployment.serve(&["--role", "trainer"]), deployment.serve(&["--role", "verifier"]));
    let (enroller, caller) = (trainer.connect().await, verifier.connect().await);
    enroller.enrol("allison", &voice("allison-1")).await.unwrap();

    for speaker in ["allison", "stranger"] {
        for command in ["opt-out", "delete"] {
            trainer.object(&format!("speakers {command} {speaker}"));
            assert_eq!(caller.decide(speaker, &voice("allison-2")).await.reason(), Reason::OptedOut);
            assert_eq!(cause(enroller.replace(speaker, &voice("allison-1")).await), "OPTED_OUT");
            assert_eq!(trainer.object(&format!("speakers show {speaker}"))["state"], "opted_out");
        }
    }
    for table in ["speakers", "speech", "voiceprints", "pool"] {
        assert_eq!(deployment.count(table).await, 0, "{table}");
    }

    trainer.object("speakers opt-in allison");
    assert_eq!(caller.decide("allison", &[]).await.reason(), Reason::NotEnrolled);
    enroller.enrol("allison", &voice("allison-1")).await.unwrap();
    trainer.run("speakers opt-in allison").assert_error("has not opted out");
}

#[tokio::test]
async fn a_call_in_flight_is_not_accepted_once_its_speaker_is_locked_replaced_or_erased() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    for (speaker, reason) in [("lock", Reason::Locked), ("replace", Reason::NotEnrolled), ("opt out", Reason::OptedOut)]
    {
        client.enrol(speaker, &voice("carlo-1")).await.unwrap();
        let mut call = client.open().await;
        call.send([Input::Start(start(speaker))]);
        call.next().await.unwrap();
        match speaker {
            "lock" => _ = client.trainer().lock_speaker(api::LockSpeakerRequest { speaker_id: speaker.into() }).await,
            "replace" => _ = client.replace(speaker, &voice("ivrvoice-1")).await.unwrap(),
            _ => client.opt_out(speaker).await,
        }
        call.send(audio(&voice("carlo-2")));
        assert_eq!(decision_in(&call.hang_up().await.unwrap()).reason(), reason);
        client.delete(speaker).await.unwrap();
    }
}

#[tokio::test]
async fn three_years_without_an_accept_end_a_voiceprint() {
    let (deployment, daemon, client) = Deployment::with_allison().await;
    client.enrol("carlo", &voice("carlo-1")).await.unwrap();
    let pass_two_years = async || {
        deployment.execute(&format!("UPDATE speakers SET used_at = used_at - {}", 2 * YEAR_MICROS)).await;
    };
    pass_two_years().await;
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    assert_ne!(client.decide("carlo", &voice("june-2")).await.reason(), Reason::Match);
    pass_two_years().await;
    assert_eq!(client.decide("carlo", &voice("carlo-2")).await.reason(), Reason::Expired);
    client.trainer().lock_speaker(api::LockSpeakerRequest { speaker_id: "carlo".into() }).await.unwrap();

    daemon.stop().await;
    let (_daemon, client) = deployment.daemon().await;
    eventually(async || deployment.count("speech").await == 1).await;
    assert_eq!(cause(client.enrol("carlo", &voice("june-1")).await), "LOCKED");
    client.trainer().unlock_speaker(api::UnlockSpeakerRequest { speaker_id: "carlo".into() }).await.unwrap();
    assert_eq!(client.decide("carlo", &voice("carlo-2")).await.reason(), Reason::Expired);
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    client.enrol("carlo", &voice("carlo-1")).await.unwrap();
}

#[tokio::test]
async fn consent_is_recorded_only_as_given_and_stays_through_a_replacement() {
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    let consent = || served.object("speakers show ada")["consent_time"].clone();
    served.object("enroll ada assets/voices/allison-1.ogg");
    assert!(consent().is_null());
    served.object("speakers consent ada --at 2020-02-03");
    served.object("enroll ada assets/voices/allison-2.ogg --replace");
    assert_eq!(consent(), "2020-02-03T00:00:00Z");
    served.object("enroll ada assets/voices/allison-1.ogg --replace --consent-time 2021-02-03T10:00:00+01:00");
    assert_eq!(consent(), "2021-02-03T09:00:00Z");
    served.run("speakers consent ada --at 2999-01-01").assert_error("in the future");

    let unknown = api::GetSpeakerRequest { speaker_id: "nobody".into() };
    assert_eq!(served.connect().await.trainer().get_speaker(unknown).await.unwrap_err().code(), Code::NotFound);
}
