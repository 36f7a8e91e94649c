//! `speakers import` on archives and tables as they are really kept.

use serde_json::Value;

use crate::support::deployment::Deployment;
use crate::support::project_path;
use crate::support::sounds::{mulaw, silence, voice, voice_path};

fn summary(printed: &[Value], fields: [&str; 2]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line = |object: &Value| {
        format!(
            "{} {}",
            text(&object["event"]),
            fields.iter().find_map(|field| object.get(field)).map(text).unwrap_or_default()
        )
    };
    printed.iter().map(line).collect()
}

#[test]
fn a_folders_audio_is_used_or_named_and_one_bad_file_refuses_nobody() {
    let deployment = Deployment::embedded();
    let (served, folder) = (deployment.serve(&[]), deployment.path().join("archive/ada"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::copy(voice_path("allison-1"), folder.join("call with no extension")).unwrap();
    std::fs::copy(project_path("tests/formats/unsupported.amr"), folder.join("mobile.amr")).unwrap();
    std::fs::write(folder.join("empty.wav"), "").unwrap();
    std::fs::write(folder.join("notes.txt"), "Ada called about her card.").unwrap();

    let printed = served.run(&format!("speakers import {}", folder.parent().unwrap().display())).succeeded().objects();
    assert_eq!(
        summary(&printed, ["speaker_id", "files_left_out"]),
        ["file_left_out ada", "file_left_out ada", "enrolled ada", "imported 2"]
    );
    assert!(printed[1]["message"].as_str().unwrap().contains("AMR"));
}

#[test]
fn a_spreadsheets_export_is_enrolled_and_its_bad_rows_are_named() {
    let deployment = Deployment::embedded();
    let (served, folder) = (deployment.serve(&[]), deployment.path().join("export"));
    std::fs::create_dir_all(folder.join("calls")).unwrap();
    let allison = mulaw(&voice("allison-1"));
    for (name, half) in ["a.ulaw", "b; part 2.ulaw"].into_iter().zip(allison.chunks(allison.len().div_ceil(2))) {
        std::fs::write(folder.join("calls").join(name), half).unwrap();
    }
    std::fs::copy(voice_path("carlo-1"), folder.join("calls/c.ogg")).unwrap();
    let table = [
        "\u{feff}Calls, March;;;",
        "",
        "File;Agent;Consent Time;SPEAKER_ID",
        r"calls\a.ulaw;Bo;25.03.2024;007",
        ";;;",
        "",
        "calls/c.ogg;Bo;03/04/2024;june",
        "calls/c.ogg;Bo;;=1+1",
        "calls/absent.wav;Bo;;nobody",
        "calls/c.ogg;Bo;;1,23E+11",
        r#""calls/b; part 2.ulaw";Bo;2024-04-01; 007 "#,
    ];
    std::fs::write(folder.join("calls.csv"), table.join("\r\n")).unwrap();

    let results = folder.join("results.csv");
    let ran = served.run(&format!("speakers import {}/calls.csv --results {}", folder.display(), results.display()));
    let expected = ["bad_line 7", "bad_line 10", "enrolled 007", "enrolled =1+1", "refused nobody", "imported "];
    assert_eq!((ran.code, summary(&ran.objects(), ["speaker_id", "line"])), (1, expected.map(String::from).into()));
    assert_eq!(served.object("speakers show 007")["consent_time"], "2024-03-25T00:00:00Z");
    served.object("verify 007 assets/voices/allison-2.ogg");
    let saved = std::fs::read_to_string(results).unwrap();
    assert!(
        saved.contains("\n'007,enrolled,") && saved.contains("\n'=1+1,enrolled,") && saved.contains("absent.wav"),
        "{saved}"
    );
}

#[test]
fn a_customer_with_more_calls_than_an_enrolment_takes_is_enrolled_from_the_first() {
    let deployment = Deployment::embedded();
    let (served, folder) = (deployment.serve(&[]), deployment.path().join("archive/ada"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::copy(voice_path("allison-1"), folder.join("1.ogg")).unwrap();
    std::fs::write(folder.join("2.ulaw"), mulaw(&silence(30 * 60))).unwrap();
    let printed = served.run(&format!("speakers import {}", folder.parent().unwrap().display())).succeeded().objects();
    assert_eq!(summary(&printed, ["speaker_id", "enrolled"]), ["file_left_out ada", "enrolled ada", "imported 1"]);
}
