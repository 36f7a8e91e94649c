//! The built binary, as a user runs it.

use crate::support::deployment::Deployment;
use crate::support::other_bundle;
use crate::support::process::{run, voicegate};
use crate::support::sounds::{SECOND, voice, voice_path, write_wav};

#[test]
fn the_demo_accepts_the_speaker_and_rejects_the_impostor_in_any_folder() {
    let folder = tempfile::tempdir().unwrap();
    let objects = run(voicegate().args(["demo", "--json"]).current_dir(&folder)).succeeded().objects();
    let outcomes: Vec<_> = objects.iter().filter_map(|object| object["outcome"].as_str()).collect();
    assert_eq!(outcomes, ["accept", "reject"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_speaker_is_enrolled_verified_looked_up_and_deleted() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    run(served.client(&["enroll", "allison"]).arg(voice_path("allison-1"))).succeeded();

    for (claimed, file, code, outcome, reason) in [
        ("allison", "allison-2", 0, "accept", "match"),
        ("allison", "impostor", 1, "reject", "mismatch"),
        ("nobody", "carlo-2", 3, "inconclusive", "not_enrolled"),
    ] {
        for flags in [&[][..], &["--continuous", "--chunk-ms", "7"]] {
            let ran = run(served.client(&["verify", claimed, "--call-id", reason]).arg(voice_path(file)).args(flags));
            let last = ran.objects().pop().unwrap();
            assert_eq!((ran.code, &last["outcome"], &last["reason"]), (code, &outcome.into(), &reason.into()));
            assert!(last["score"].is_f64() && last["speech_seconds"].is_f64());
            let recorded = run(&mut served.client(&["decisions", "show", reason])).succeeded().objects().pop().unwrap();
            assert_eq!((&recorded["decision_id"], &recorded["score"]), (&last["decision_id"], &last["score"]));
        }
    }

    let metrics = served.get("/metrics");
    assert!(metrics.contains(r#"voicegate_decisions_total{outcome="accept",reason="match"} 2"#), "{metrics}");
    assert!(metrics.contains("voicegate_decision_speech_seconds_bucket") && !metrics.contains("allison"));
    assert!(["/healthz", "/readyz"].iter().all(|path| served.get(path).starts_with("HTTP/1.0 200")));

    assert_eq!(run(&mut served.client(&["speakers", "list"])).objects()[0]["speaker_id"], "allison");
    run(&mut served.client(&["speakers", "delete", "allison"])).succeeded();
    assert_eq!(run(&mut served.client(&["speakers", "list"])).succeeded().stdout, "");
}

#[test]
fn stereo_needs_the_callers_channel_and_bad_files_store_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    let [stereo, broken, text] = ["two sides.wav", "broken.wav", "notes.wav"].map(|name| folder.path().join(name));
    write_wav(&stereo, &[&voice("impostor"), &voice("allison-2")]);
    write_wav(&broken, &[&[&voice("allison-2")[..SECOND], &[f32::NAN]].concat()]);
    std::fs::write(&text, "not audio").unwrap();

    run(served.client(&["enroll", "allison"]).arg(voice_path("allison-1")).arg(&text)).assert_error("notes.wav");
    run(served.client(&["enroll", "allison"]).arg(voice_path("allison-1"))).succeeded();
    let verify = |file, flags: &[&str]| run(served.client(&["verify", "allison"]).arg(file).args(flags));
    for (file, cause) in [(&stereo, "none is chosen"), (&broken, "NaN"), (&text, "not a supported audio file")] {
        verify(file, &["--call-id", "bad"]).assert_error(cause);
    }
    run(&mut served.client(&["decisions", "show", "bad"])).assert_error("no decision is recorded");
    assert_eq!([verify(&stereo, &["--channel", "0"]).code, verify(&stereo, &["--channel", "1"]).code], [1, 0]);
}

#[test]
fn a_load_reports_lag_and_refusals_and_leaves_no_speaker() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&["--max-calls", "6"]);
    let ran = served.run("load --calls 8 --seconds 6");
    let report = ran.objects().pop().unwrap();
    assert_eq!((ran.code, &report["errors"]), (1, &serde_json::json!({"resource_exhausted": 2})));
    assert!(report["speech_seconds"].as_f64() > Some(12.0) && report["p99_lag_ms"].is_f64(), "{report}");
    assert_eq!(served.run("speakers list").succeeded().stdout, "");
}

#[test]
fn a_published_bundle_scores_the_next_call() {
    let (folder, bundle) = (tempfile::tempdir().unwrap(), other_bundle());
    let deployment = Deployment::embedded();
    let (served, file) = (deployment.serve(&[]), folder.path().join("new.bundle"));
    std::fs::write(&file, bundle.bytes()).unwrap();
    run(served.client(&["bundles", "publish"]).arg(&file)).succeeded();
    let started = run(served.client(&["verify", "anyone"]).arg(voice_path("carlo-2"))).objects().remove(0);
    assert_eq!(started["bundle_version"], bundle.version().0);
}
