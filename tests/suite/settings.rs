//! The config file, the variables and the flags.

use crate::support::deployment::Deployment;
use crate::support::process::{Served, run};

#[test]
fn flags_override_variables_and_those_override_the_file() {
    let deployment = Deployment::embedded();
    let file = deployment.path().join("voicegate.toml");
    // As Notepad saves it.
    let settings = "\u{feff}max_calls = 3\r\nfalse_accept_rate = 0.002\r\nmin_speech_seconds = 3\r\nshadow = true\r\n";
    std::fs::write(&file, settings).unwrap();
    let mut command = deployment.command(&["serve", "--max-calls", "5", "--config"]);
    command.arg(file).envs([("VOICEGATE_MAX_CALLS", "4"), ("VOICEGATE_FALSE_ACCEPT_RATE", "0.003")]);
    let served = Served::start(&mut command);

    let started = served.run("verify anyone assets/voices/june-2.ogg").objects().remove(0);
    assert_eq!(served.metric("calls_limit"), 5.0);
    assert_eq!([&started["false_accept_rate"], &started["min_speech_seconds"]], [0.003, 3.0]);
    assert_eq!(started["shadow"], true);
}

#[test]
fn every_fault_in_the_file_is_named_at_once() {
    let deployment = Deployment::embedded();
    let file = deployment.path().join("voicegate.toml");
    std::fs::write(&file, "max_cals = 3\nfalse_accept_rate = 2\nshadow = 'maybe'\n[tls]\ncert = 'a'\n").unwrap();
    let ran = run(deployment.command(&["serve", "--config"]).arg(&file));
    for fault in ["max_cals: unknown key", "false_accept_rate: invalid", "shadow: invalid", "tls: unknown key"] {
        ran.assert_error(fault);
    }

    std::fs::write(&file, "shadow = true\ndatabase = postgres://user:secret@db\n").unwrap();
    let ran = run(deployment.command(&["serve", "--config"]).arg(&file));
    ran.assert_error("line 2");
    assert!(!ran.stderr.contains("secret"));
}

#[test]
fn an_adapters_flags_are_variables_and_keys_too() {
    let deployment = Deployment::embedded();
    let file = deployment.path().join("voicegate.toml");
    std::fs::write(&file, "audiosocket = '127.0.0.1:0'").unwrap();
    assert!(!Served::start(deployment.command(&["serve", "--config"]).arg(&file)).audiosocket.is_empty());

    let mut without_token = deployment.command(&["serve"]);
    run(without_token.env("VOICEGATE_TWILIO_URL", "wss://voicegate.example.com/twilio")).assert_error("auth token");
    std::fs::write(&file, "twilio_url = 'https://voicegate.example.com/twilio'").unwrap();
    run(deployment.command(&["serve", "--config"]).arg(&file)).assert_error("twilio_url: invalid");
}

#[test]
fn a_client_can_tighten_the_policy_but_not_loosen_it() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&["--false-accept-rate", "0.005"]);
    for (asked, in_force) in [(0.001, 0.001), (0.05, 0.005)] {
        let ran = served.run(&format!("verify anyone assets/voices/june-2.ogg --false-accept-rate {asked}"));
        assert_eq!(ran.objects()[0]["false_accept_rate"], in_force);
    }
}
