use std::path::Path;
use std::process::Command;

use voicegate::server::api::Reason;

use crate::support::deployment::Deployment;
use crate::support::process::run;
use crate::support::sounds::voice;

fn back_up(live: &Deployment, backup: &Path) {
    match &live.postgres {
        Some(url) => run(Command::new("pg_dump").args(["--format=custom", url, "--file"]).arg(backup)),
        None => run(live.command(&["store", "backup"]).arg(backup)),
    }
    .succeeded();
}

#[tokio::test]
async fn a_restored_backup_needs_the_key_and_follows_later_erasures() {
    let (live, restored) = (Deployment::new().await, Deployment::new().await);
    let (served, backup) = (live.serve(&[]), live.path().join("backup"));
    let client = served.connect().await;
    client.enrol("allison", &voice("allison-1")).await.unwrap();
    for speaker in ["deleted", "opted-out", "replaced", "returned"] {
        client.enrol(speaker, &voice("carlo-1")).await.unwrap();
    }
    client.delete("returned").await.unwrap();
    client.enrol("returned", &voice("ivrvoice-1")).await.unwrap();
    back_up(&live, &backup);
    client.delete("deleted").await.unwrap();
    client.opt_out("opted-out").await;
    client.replace("replaced", &voice("june-1")).await.unwrap();
    let (erasures, lines) = (live.path().join("erasures"), served.run("speakers erasures").succeeded().stdout);
    std::fs::write(&erasures, format!("\u{feff}{}\r\n", lines.replace('\n', "\r\n"))).unwrap();

    restored.restore(&backup);
    run(&mut restored.command(&["serve"])).assert_error("restore that key");
    std::fs::copy(live.key_file(), restored.key_file()).unwrap();
    let served = restored.serve(&[]);
    assert_eq!(served.run("speakers list").objects().len(), 5);
    served.object("enroll opted-out assets/voices/june-1.ogg --replace");
    for missed in [3, 0] {
        assert_eq!(served.object(&format!("speakers apply-erasures {}", erasures.display()))["applied"], missed);
    }
    let client = served.connect().await;
    for (speaker, samples, reason) in [
        ("allison", voice("allison-2"), Reason::Match),
        ("returned", vec![], Reason::NotEnoughSpeech),
        ("deleted", vec![], Reason::NotEnrolled),
        ("replaced", vec![], Reason::NotEnrolled),
        ("opted-out", vec![], Reason::OptedOut),
    ] {
        assert_eq!(client.decide(speaker, &samples).await.reason(), reason, "{speaker}");
    }
}

#[tokio::test]
async fn a_backup_overwrites_nothing_and_a_lost_store_is_not_made_anew() {
    let deployment = Deployment::embedded();
    let back_up = |file| run(deployment.command(&["store", "backup"]).arg(deployment.path().join(file)));
    back_up("copy").assert_error("voicegate.db");
    assert_eq!(deployment.path().read_dir().unwrap().count(), 0);
    deployment.serve(&[]).terminate();
    back_up("voicegate.key").assert_error("exists");

    let database = deployment.path().join("voicegate.db");
    std::fs::write(&database, "").unwrap();
    for _ in 0..2 {
        run(&mut deployment.command(&["serve"])).assert_error("has been emptied");
        run(&mut deployment.command(&["keys", "create", "first", "--role", "admin"])).assert_error("has been emptied");
        // Any tool that opens the empty file may leave it a database with no tables.
        deployment.execute("VACUUM").await;
    }
    std::fs::remove_file(database).unwrap();
    run(&mut deployment.command(&["serve"])).assert_error("missing beside its key");
}

#[tokio::test]
async fn a_key_that_was_revoked_after_the_backup_is_revoked_again() {
    let (live, restored) = (Deployment::new().await, Deployment::new().await);
    let ([admin, leaked], backup) =
        (["admin", "leaked"].map(|name| live.new_key(name, "admin")), live.path().join("backup"));
    back_up(&live, &backup);
    run(&mut live.command(&["keys", "revoke", "leaked"])).succeeded();
    let lines =
        run(live.serve(&[]).client(&["speakers", "erasures"]).env("VOICEGATE_API_KEY", &admin)).succeeded().stdout;
    let erasures = live.path().join("erasures");
    std::fs::write(&erasures, lines.repeat(2)).unwrap();

    restored.restore(&backup);
    std::fs::copy(live.key_file(), restored.key_file()).unwrap();
    let served = restored.serve(&[]);
    let apply = |key| run(served.client(&["speakers", "apply-erasures"]).arg(&erasures).env("VOICEGATE_API_KEY", key));
    assert_eq!(apply(&leaked).succeeded().objects()[0]["applied"], 1);
    apply(&leaked).assert_error("revoked");
    assert_eq!(apply(&admin).succeeded().objects()[0]["applied"], 0);
}

#[tokio::test]
async fn every_good_erasure_is_applied_and_every_bad_line_is_named() {
    const LONG_NUMBER: &str = "123456789012345678901234567890";
    let deployment = Deployment::new().await;
    let served = deployment.serve(&[]);
    for speaker in ["ada", LONG_NUMBER, "later"] {
        served.connect().await.enrol(speaker, &voice("carlo-1")).await.unwrap();
    }
    let line = |id: &str, time: &str| format!(r#"{{"speaker_id": {id}, "cause": "deleted", "erase_time": "{time}"}}"#);
    let now = &prost_types::Timestamp::from(std::time::SystemTime::now()).to_string();
    let (good, file) = (line(r#""ada""#, now), deployment.path().join("erasures"));
    let lines = [
        &good[..30],
        &good,
        &line(r#""later""#, "2999-01-01T00:00:00Z"),
        "",
        &line(r#""adda""#, now),
        &line(LONG_NUMBER, now),
    ];
    std::fs::write(&file, lines.join("\n")).unwrap();

    let ran = served.run(&format!("speakers apply-erasures {}", file.display()));
    let printed = ran.objects();
    assert_eq!((ran.code, printed.len(), &printed[3]["applied"]), (1, 4, &2.into()), "{}", ran.stdout);
    for (bad, (number, words)) in
        printed.iter().zip([(1, "cut short"), (3, "in the future"), (5, "adda matches nobody")])
    {
        assert!(bad["line"] == number && bad["message"].as_str().unwrap().contains(words), "{bad}");
    }
    assert_eq!((deployment.count("speakers").await, deployment.count("speakers WHERE id = 'later'").await), (1, 1));
}
