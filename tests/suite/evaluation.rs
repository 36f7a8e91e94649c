use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::deployment::Deployment;
use crate::support::process::{run, voicegate};
use crate::support::sounds::{SECOND, VOICES, quicker, shifted, silence, voice, voice_path, write_wav};

const CUSTOMERS: [(&str, u32); 6] =
    [("allison", 0), ("allison", 3), ("june", 0), ("june", 4), ("carlo", 0), ("ivrvoice", 0)];
/// Never enrolled. The first two sound much like customers.
const STRANGERS: [(&str, u32); 3] = [("allison", 1), ("june", 2), ("carlo", 5)];

/// Folders and lists in which each customer makes calls of two lengths, and each stranger claims every customer.
fn trial_folder() -> TempDir {
    let (folder, mut trials, mut owners) = (tempfile::tempdir().unwrap(), String::new(), String::new());
    let id = |(name, shift): (&str, u32)| format!("{name}{shift}");
    for person @ (name, shift) in CUSTOMERS.into_iter().chain(STRANGERS) {
        let (speaker, is_customer) = (id(person), CUSTOMERS.contains(&person));
        write_wav(
            &folder.path().join(format!("enroll/{speaker}.wav")),
            &[&shifted(&voice(&format!("{name}-1")), shift)],
        );
        writeln!(owners, "{speaker} {speaker}").unwrap();
        for seconds in [3, 22] {
            let test = format!("{speaker}-{seconds}s");
            let samples = shifted(&voice(&format!("{name}-2")), shift);
            write_wav(&folder.path().join(format!("test/{test}.WAV")), &[&samples[..seconds * SECOND]]);
            writeln!(owners, "{test} {speaker}").unwrap();
            for claimed in CUSTOMERS.into_iter().filter(|&claimed| claimed == person || !is_customer) {
                writeln!(trials, "{} {test} {}", id(claimed), if is_customer { "target" } else { "nontarget" })
                    .unwrap();
            }
        }
    }
    std::fs::write(folder.path().join("trials"), trials).unwrap();
    std::fs::write(folder.path().join("utt2spk"), owners).unwrap();
    folder
}

fn eval(folder: &Path) -> Command {
    let mut command = voicegate();
    command
        .current_dir(folder)
        .args("eval --enroll enroll --test test --trials trials --utt2spk utt2spk --scores out".split(' '));
    command
}

fn read(folder: &TempDir, name: &str) -> String {
    std::fs::read_to_string(folder.path().join(name)).unwrap()
}

#[tokio::test]
async fn its_outcomes_equal_the_daemons() {
    let folder = trial_folder();
    // With these too, cohorts are as full of own speakers as a large deployment's.
    let (mut trials, mut owners) = (read(&folder, "trials"), read(&folder, "utt2spk"));
    for (name, percent) in VOICES.into_iter().flat_map(|name| (0..6).map(move |step| (name, 7 + 2 * step))) {
        let speaker = format!("{name}-{percent}");
        write_wav(
            &folder.path().join(format!("enroll/{speaker}.wav")),
            &[&quicker(&voice(&format!("{name}-1")), percent)],
        );
        writeln!(owners, "{speaker} {speaker}").unwrap();
        writeln!(trials, "{speaker} june2-3s nontarget").unwrap();
    }
    std::fs::write(folder.path().join("trials"), trials).unwrap();
    std::fs::write(folder.path().join("utt2spk"), owners).unwrap();
    run(&mut eval(folder.path())).succeeded();
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    for file in folder.path().join("enroll").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let speaker = file.file_stem().unwrap().to_str().unwrap();
        if STRANGERS.iter().all(|(name, shift)| speaker != format!("{name}{shift}")) {
            run(served.client(&["enroll", speaker]).arg(&file)).succeeded();
        }
    }
    // `eval` uses the bundle's own thresholds, and a trainer might at any moment raise them for voices this alike.
    served.terminate();
    deployment.execute("DELETE FROM own_rates").await;
    let served = deployment.serve(&["--role", "verifier"]);

    let scores = read(&folder, "out");
    assert!(["accept", "reject", "inconclusive"].iter().all(|outcome| scores.contains(outcome)), "{scores}");
    for line in scores.lines() {
        let [model, test, _, outcome, seconds] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let decision = run(served.client(&["verify", model]).arg(folder.path().join(format!("test/{test}.WAV"))))
            .objects()
            .pop()
            .unwrap();
        // Only the daemon tries a rejected call again at other sample rates.
        let is_doubted = outcome == "reject" && decision["reason"] == "different_line";
        assert_eq!(
            (
                if is_doubted { Some(outcome) } else { decision["outcome"].as_str() },
                decision["speech_seconds"].as_f64()
            ),
            (Some(outcome), seconds.parse().ok()),
            "{line}"
        );
    }
}

#[test]
fn lists_as_people_save_them_give_the_same_scores() {
    let folder = trial_folder();
    let clean = read(&folder, "trials");
    let scores_from = |trials: String| {
        std::fs::write(folder.path().join("trials"), trials).unwrap();
        run(&mut eval(folder.path())).succeeded();
        read(&folder, "out").replace(".wav", "")
    };
    let voxceleb = clean.lines().map(|line| {
        let fields: Vec<_> = line.split(' ').collect();
        format!("{} {}.wav {}.wav\n", u8::from(fields[2] == "target"), fields[0], fields[1])
    });
    let expected = scores_from(clean.clone());
    assert_eq!(scores_from(voxceleb.collect()), expected);
    assert_eq!(scores_from(format!("\u{feff}{}", clean.replace(' ', "\t").replace('\n', " \r\n\r\n"))), expected);
}

#[test]
fn a_bad_line_is_named_and_no_scores_are_written() {
    let folder = trial_folder();
    std::fs::copy(voice_path("june-2"), folder.path().join("test/ownerless.ogg")).unwrap();
    for (line, cause) in [
        ("june0 absent target", "trials, line 3: there is no audio file for absent"),
        ("june0 ownerless target", "trials, line 3: the utt2spk file has no speaker for ownerless"),
        ("june0 carlo0-3s target", "line 3: it is a target trial, but the utt2spk file gives june0 and carlo0-3s two"),
        ("june0 june0-3s nontarget", "line 3: it is a nontarget trial, but"),
        ("june0 june0-3s perhaps", "trials, line 3: expected"),
    ] {
        std::fs::write(folder.path().join("trials"), format!("june0 june0-3s target\n\n{line}\n")).unwrap();
        run(&mut eval(folder.path())).assert_error(cause);
        assert!(!folder.path().join("out").exists());
    }
    run(eval(folder.path()).args(["--system", "magic"])).assert_error("no system called magic");
}

#[test]
fn a_silent_enrolment_and_a_repeated_trial_are_named_and_the_rest_go_on() {
    let folder = trial_folder();
    let silence = silence(30);
    write_wav(&folder.path().join("enroll/june0.wav"), &[&voice("june-1"), &voice("carlo-1")]);
    write_wav(&folder.path().join("enroll/carlo0.wav"), &[&silence]);
    let trials = "june0 june0-22s target\ncarlo0 june0-22s nontarget\njune0.wav june0-22s target\n";
    std::fs::write(folder.path().join("trials"), trials).unwrap();
    run(&mut eval(folder.path())).assert_error("channel");

    let summary = run(eval(folder.path()).args(["--channel", "0", "--json"])).succeeded().objects().remove(0);
    assert_eq!(summary["failures_to_enrol"][0]["name"], "carlo0");
    assert!(summary["left_out"][0].as_str().unwrap().contains("june0.wav june0-22s is repeated"));
    assert_eq!((read(&folder, "out").lines().count(), &summary["has_enough_speakers"]), (1, &false.into()));
}

#[test]
fn the_report_covers_every_system_and_keeps_names_as_text() {
    let folder = trial_folder();
    std::fs::rename(folder.path().join("test"), folder.path().join("<b>test")).unwrap();
    let flags =
        "eval --enroll enroll --test <b>test --trials trials --utt2spk utt2spk --scores out --report page --json";
    let summary = run(voicegate().current_dir(&folder).args(flags.split(' '))).succeeded().objects().remove(0);

    let (page, systems) = (read(&folder, "page/index.html"), summary["systems"].as_array().unwrap());
    assert_eq!((systems.len(), page.matches("<svg").count()), (27, 2));
    assert!(page.contains("&lt;b&gt;test") && !page.contains("<b>") && !page.contains("src="));
    assert!(systems[0]["eer"]["value"].as_f64().unwrap() < 0.35, "{}", systems[0]);
    for system in systems {
        let [low, eer, high] = ["low", "value", "high"].map(|key| system["eer"][key].as_f64().unwrap());
        assert!((low..=high).contains(&eer) && page.contains(system["system"].as_str().unwrap()), "{system}");
    }
}
