//! From an archive and its table to a report and enrolled speakers.

use std::fmt::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::deployment::Deployment;
use crate::support::process::{run, voicegate};
use crate::support::sounds::{SECOND, VOICES, in_turns, mulaw, quicker, silence, voice, voice_path, write_wav};

fn pilot(folder: &Path, flags: &[&str]) -> (Value, String) {
    let words = ["eval", "--calls", "calls.csv", "--report", "report", "--json"];
    let summary = run(voicegate().current_dir(folder).args(words).args(flags)).succeeded().objects().remove(0);
    (summary, std::fs::read_to_string(folder.join("report/index.html")).unwrap())
}

#[test]
fn a_mixed_archive_gives_a_report_and_the_same_enrolments_as_the_daemons() {
    let deployment = Deployment::embedded();
    let (folder, june) = (deployment.path(), voice("june-1"));
    write_wav(&folder.join("mono.wav"), &[&in_turns(&voice("carlo-1"), &voice("allison-1"))]);
    write_wav(&folder.join("stereo.wav"), &[&voice("carlo-1")[..12 * SECOND], &june[..12 * SECOND]]);
    write_wav(&folder.join("silent.wav"), &[&silence(20)]);
    std::fs::write(folder.join("short.ulaw"), mulaw(&june[12 * SECOND..])).unwrap();
    for take in ["allison-2", "june-2", "carlo-2"] {
        std::fs::copy(voice_path(take), folder.join(format!("{take}.ogg"))).unwrap();
    }
    let rows = "speaker_id,file,channel\n007,mono.wav,\n<b>june,stereo.wav,1\n<b>june,short.ulaw,\nquiet,silent.wav,\n";
    let later = "007,allison-2.ogg,\n<b>june,june-2.ogg,\n007,absent.wav,\n007,x.wav,left\n";
    std::fs::write(folder.join("calls.csv"), [rows, later].concat()).unwrap();
    std::fs::write(folder.join("first.csv"), rows).unwrap();
    std::fs::write(folder.join("agents.csv"), "speaker_id,file\ncarlo,carlo-2.ogg\n").unwrap();

    let reasons = |summary: &Value| -> Vec<Value> {
        summary["failures_to_enrol"].as_array().unwrap().iter().map(|failure| failure["reason"].clone()).collect()
    };
    assert_eq!(reasons(&pilot(folder, &[]).0), ["second_voice", "not_enough_speech"]);
    let (summary, page) = pilot(folder, &["--agents", "agents.csv"]);
    assert_eq!(reasons(&summary), ["not_enough_speech"]);
    let calls = &summary["calls"];
    assert_eq!([&summary["enrolled"], &calls["genuine_calls"], &calls["impostor_calls"]], [2, 2, 2]);
    assert!(
        calls["genuine_reasons"]["match"].as_u64() >= Some(1) && calls["impostor_reasons"]["match"].is_null(),
        "{calls}"
    );
    for words in ["too few speakers", "at most 1% of", "1 known agents", "absent.wav", "line 9", "Appendix", "quiet"] {
        assert!(page.contains(words), "{words}");
    }
    assert!(!page.contains("<b>") && !page.contains("<small>"));

    let served = deployment.serve(&[]);
    served.object("agents add carlo assets/voices/carlo-2.ogg");
    let imported = served.run(&format!("speakers import {}/first.csv", folder.display())).objects().pop().unwrap();
    assert_eq!([&imported["enrolled"], &imported["refused"]], [2, 1]);
    served.object("verify 007 assets/voices/allison-2.ogg");
}

#[test]
fn a_dozen_customers_give_intervals_and_nobody_enrolled_still_gives_a_report() {
    let (folder, mut table) = (tempfile::tempdir().unwrap(), "speaker_id,file\n".to_owned());
    for (name, percent, take) in VOICES.into_iter().flat_map(|name| (0..6).map(move |n| (name, 9 * (n / 2), 1 + n % 2)))
    {
        let file = format!("{name}-{percent}-{take}.wav");
        write_wav(&folder.path().join(&file), &[&quicker(&voice(&format!("{name}-{take}")), percent)]);
        writeln!(table, "{name}-{percent},{file}").unwrap();
    }
    std::fs::write(folder.path().join("calls.csv"), table).unwrap();
    let (summary, page) = pilot(folder.path(), &[]);
    assert_eq!(summary["has_enough_speakers"], json!(true), "{summary}");
    assert!(summary["calls"]["impostors_accepted"]["high"].as_f64() > Some(0.01));
    assert!(page.contains("95% intervals") && !page.contains("too few speakers"));

    std::fs::write(folder.path().join("calls.csv"), "speaker_id,file\nada,absent.wav\n").unwrap();
    let (summary, page) = pilot(folder.path(), &[]);
    assert!(page.contains("0 enrolled, and 1 failed") && summary["failures_to_enrol"][0]["reason"] == "bad_audio");

    std::fs::copy(folder.path().join("june-0-1.wav"), folder.path().join("copy.wav")).unwrap();
    std::fs::write(folder.path().join("calls.csv"), "speaker_id,file\nada,june-0-1.wav\nada,copy.wav\n").unwrap();
    let (summary, page) = pilot(folder.path(), &[]);
    assert!(page.contains("copy.wav: it is a copy") && summary["calls"]["genuine_calls"] == 0);
}
