use std::process::Command;

use voicegate::server::api::Reason;

use crate::support::deployment::Deployment;
use crate::support::process::run;
use crate::support::sounds::voice;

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
    match &live.postgres {
        Some(url) => run(Command::new("pg_dump").args(["--format=custom", url, "--file"]).arg(&backup)),
        None => run(live.command(&["store", "backup"]).arg(&backup)),
    }
    .succeeded();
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

#[test]
fn a_backup_overwrites_nothing_and_a_lost_store_is_not_made_anew() {
    let deployment = Deployment::embedded();
    let back_up = |file| run(deployment.command(&["store", "backup"]).arg(deployment.path().join(file)));
    back_up("copy").assert_error("voicegate.db");
    assert_eq!(deployment.path().read_dir().unwrap().count(), 0);
    drop(deployment.serve(&[]));
    back_up("voicegate.key").assert_error("exists");

    std::fs::remove_file(deployment.path().join("voicegate.db")).unwrap();
    run(&mut deployment.command(&["serve"])).assert_error("missing beside its key");
}
