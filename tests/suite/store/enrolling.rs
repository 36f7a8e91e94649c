use serde_json::Value;
use voicegate::server::api::Reason;
use voicegate::store::{Change, NewSpeech, Refusal, Store, StoreError};

use crate::support::deployment::Deployment;
use crate::support::grpc::cause;
use crate::support::process::run;
use crate::support::sounds::{SECOND, noise, voice, voice_path, write_wav};
use crate::support::{ALLISON, STARTER};

#[tokio::test]
async fn short_clipped_or_noisy_audio_is_refused_by_name() {
    let deployment = Deployment::new().await;
    let ((_daemon, client), speech) = (deployment.daemon().await, voice("june-1"));
    let loud = |gain: f32| speech.iter().map(|sample| (sample * gain).clamp(-1.0, 1.0)).collect::<Vec<_>>();
    let quiet_again: Vec<f32> = loud(12.0).iter().map(|sample| sample / 10.0).collect();
    let level = (speech.iter().map(|sample| sample * sample).sum::<f32>() / speech.len() as f32).sqrt();
    // The noise is uniform within 0.2 of zero, so its level is 0.115.
    let noisy = |decibels: f32| {
        let gain = level / 0.115 / 10f32.powf(decibels / 20.0);
        speech.iter().zip(noise(60)).map(|(sample, noise)| sample + gain * noise).collect::<Vec<_>>()
    };
    for (audio, expected) in [
        (speech[..14 * SECOND].to_vec(), "NOT_ENOUGH_SPEECH"),
        (loud(12.0), "CLIPPED"),
        (quiet_again, "CLIPPED"),
        (noisy(5.0), "NOISY"),
    ] {
        assert_eq!(cause(client.enrol("june", &audio).await), expected);
    }
    assert_eq!(deployment.count("audit WHERE action = 'refuse_enrolment'").await, 4);
    client.enrol("june", &noisy(15.0)).await.unwrap();
}

#[tokio::test]
async fn only_the_same_speakers_new_speech_can_be_added() {
    let deployment = Deployment::new().await;
    let (_daemon, client) = deployment.daemon().await;
    client.enrol("carlo", &voice("carlo-1")).await.unwrap();
    let later = voice("carlo-2");
    let (added, call) = later.split_at(20 * SECOND);
    let before = client.decide("carlo", call).await;

    assert_eq!(cause(client.add("nobody", added).await), "NO_SUCH_SPEAKER");
    assert_eq!(cause(client.add("carlo", &voice("june-1")).await), "NOT_THE_SPEAKER");
    assert_eq!(cause(client.add("carlo", &voice("carlo-1")).await), "ALREADY_HEARD");
    assert_eq!(cause(client.add("carlo", &added[..3 * SECOND]).await), "NOT_ENOUGH_SPEECH");
    let behind_a_recording = [&voice("carlo-1")[..12 * SECOND], &voice("ivrvoice-1")].concat();
    client.add("carlo", &behind_a_recording).await.unwrap_err();
    assert_eq!(client.decide("carlo", call).await.log_likelihood_ratio, before.log_likelihood_ratio);

    client.add("carlo", added).await.unwrap();
    let after = client.decide("carlo", call).await;
    assert!(after.reason() == Reason::Match && after.log_likelihood_ratio != before.log_likelihood_ratio);
    assert_eq!(cause(client.add("carlo", added).await), "ALREADY_HEARD");
}

#[tokio::test]
async fn added_speech_carries_no_other_voice_in_with_it() {
    let deployment = Deployment::new().await;
    let (_daemon, client) = deployment.daemon().await;
    let mut additions = 0;
    for (speaker, seconds) in [("carlo", 3), ("carlo", 5), ("allison", 2), ("allison", 4)] {
        let before = client.replace("owner", &voice(&format!("{speaker}-1"))).await.unwrap().speaker.unwrap();
        let mixed = [&voice(&format!("{speaker}-2"))[..14 * SECOND], &voice("june-1")[..seconds * SECOND]].concat();
        match client.add("owner", &mixed).await {
            Ok(added) => {
                let gained = added.speaker.unwrap().speech_seconds - before.speech_seconds;
                assert!(gained > 0.0 && gained < 14.0, "{speaker}, {seconds} s: gained {gained} s");
                additions += 1;
            }
            refused => assert_eq!(cause(refused), "NOT_THE_SPEAKER", "{speaker}, {seconds} s"),
        }
        assert_ne!(client.decide("owner", &voice("june-2")).await.reason(), Reason::Match, "{speaker}, {seconds} s");
    }
    assert!(additions > 0);
}

#[tokio::test]
async fn an_admin_adds_speech_that_does_not_match_where_identity_was_confirmed() {
    let deployment = Deployment::new().await;
    let (served, _) = deployment.serve_allison(&[]).await;
    served.object("agents add desk assets/voices/carlo-1.ogg");
    let [clerk, admin] = ["enrol", "admin"].map(|role| deployment.new_key(role, role));
    let add = |take: &str, flags: &str, key: &str| {
        let words = format!("enroll allison assets/voices/{take}.ogg {flags}");
        run(served.client(&words.split(' ').collect::<Vec<_>>()).env("VOICEGATE_API_KEY", key))
    };
    add("june-1", "--add", &clerk).assert_error("does not match");
    add("june-1", "--add --confirmed-by passcode", &clerk).assert_error("admin");
    add("allison-1", "--add --confirmed-by passcode", &admin).assert_error("already in the voiceprint");
    add("carlo-2", "--add --confirmed-by passcode", &admin).assert_error("the agent desk");
    assert!(
        add("june-1", "--add --confirmed-by passcode", &admin).succeeded().objects()[0]["speech_seconds"].as_f64()
            > Some(50.0)
    );
    assert_eq!(deployment.count("audit WHERE action = 'add_confirmed_speech' AND detail LIKE '%passcode'").await, 1);
}

#[tokio::test]
async fn speech_that_was_on_its_way_does_not_undo_a_delete() {
    let (deployment, _daemon, client) = Deployment::with_allison().await;
    let store = Store::open_existing(&deployment.config().store).await.unwrap();
    let permit = store.permit("allison".parse().unwrap(), Change::Replace).await.unwrap();
    let (_, speech) = store.kept_speech(&permit.speaker).await.unwrap().unwrap();
    client.delete("allison").await.unwrap();
    let (fingerprint, bundle) = (&Default::default(), STARTER.version());
    let stored = store
        .enrol(
            &permit,
            NewSpeech {
                speech: &speech,
                fingerprint,
                bundle,
                voiceprint: &ALLISON,
                consent_at: None,
                confirmation: None,
                same_voice: None,
            },
        )
        .await;
    assert!(matches!(stored, Err(StoreError::Refused(Refusal::ChangedMeanwhile))));
}

#[tokio::test]
async fn an_import_reports_each_speaker_resumes_and_brings_nobody_back() {
    let deployment = Deployment::new().await;
    let (served, folder) = (deployment.serve(&[]), deployment.path().join("people"));
    for (file, name) in [("ada/1.OGG", "allison-1"), ("bo b/call/1.ogg", "carlo-1"), ("eve/1.ogg", "ivrvoice-1")] {
        std::fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        std::fs::copy(voice_path(name), folder.join(file)).unwrap();
    }
    write_wav(&folder.join("cy/1.wav"), &[&voice("june-1")[..5 * SECOND]]);
    write_wav(&folder.join(".hidden/1.wav"), &[&voice("june-1")]);
    std::fs::create_dir(folder.join("dee")).unwrap();
    std::fs::write(folder.join("dee/1.wav"), "not audio").unwrap();
    served.object("speakers opt-out eve");
    let import = || {
        let ran = served.run(&format!("speakers import {}", folder.display()));
        let line = |object: &Value| format!("{} {}", object["event"], object["reason"]).replace('"', "");
        (ran.code, ran.objects().iter().map(line).collect::<Vec<_>>().join(", "))
    };

    let first =
        "enrolled null, enrolled null, refused not_enough_speech, refused null, skipped opted_out, imported null";
    assert_eq!(import(), (1, first.into()));
    served.object("speakers delete ada");
    write_wav(&folder.join("cy/2.wav"), &[&voice("june-2")]);
    std::fs::remove_dir_all(folder.join("dee")).unwrap();
    let second = "skipped erased, skipped already_enrolled, enrolled null, skipped opted_out, imported null";
    assert_eq!(import(), (0, second.into()));
}
