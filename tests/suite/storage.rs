use std::path::Path;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, SqliteConnection};
use tonic::Code;
use voicegate::server::api::{ListSpeakersRequest, Outcome, Reason};
use voicegate::server::{Config, Daemon};

use crate::support::grpc::{daemon_in, daemon_with_allison, start};
use crate::support::sounds::voice;

async fn database(folder: &Path) -> SqliteConnection {
    SqliteConnectOptions::new().filename(folder.join("voicegate.db")).connect().await.unwrap()
}

pub async fn execute(folder: &Path, statements: &'static str) {
    sqlx::raw_sql(statements).execute(&mut database(folder).await).await.unwrap();
}

#[tokio::test]
async fn a_voiceprint_survives_a_restart_and_is_rebuilt_the_same_from_kept_speech() {
    let (folder, daemon, client) = daemon_with_allison().await;
    let before = client.decide("allison", &voice("allison-2")).await;
    daemon.stop().await;
    execute(folder.path(), "DELETE FROM voiceprints").await;

    let (_daemon, client) = daemon_in(folder.path()).await;
    let after = client.decide("allison", &voice("allison-2")).await;
    assert_eq!((after.outcome(), after.log_likelihood_ratio), (Outcome::Accept, before.log_likelihood_ratio));
}

#[tokio::test]
async fn a_missing_or_wrong_key_stops_start_up_and_is_not_made_anew() {
    let (folder, daemon, _) = daemon_with_allison().await;
    daemon.stop().await;
    let key = folder.path().join("voicegate.key");
    let failure = async || Daemon::start(Config::local(folder.path().into())).await.err().unwrap().to_string();

    std::fs::remove_file(&key).unwrap();
    assert!(failure().await.contains("voicegate.key is missing") && !key.exists());
    std::fs::write(&key, [7; 32]).unwrap();
    assert!(failure().await.contains("not the key"));
}

#[tokio::test]
async fn rows_copied_to_another_speaker_do_not_open_that_account() {
    let (folder, _daemon, client) = daemon_with_allison().await;
    client.enrol("june", &voice("june-1")).await.unwrap();
    let copy = "UPDATE voiceprints SET sealed = (SELECT sealed FROM voiceprints WHERE speaker = 'june');
                UPDATE speech SET sealed = (SELECT sealed FROM speech WHERE speaker = 'june')";
    execute(folder.path(), copy).await;

    assert_eq!(client.call(start("allison"), vec![]).await.unwrap_err().code(), Code::DataLoss);
    assert_eq!(client.decide("june", &voice("june-2")).await.outcome(), Outcome::Accept);
}

#[tokio::test]
async fn deletion_leaves_no_trace_of_the_speech_on_disk() {
    let (folder, _daemon, client) = daemon_with_allison().await;
    let query = "SELECT substr(sealed, 9000, 24) FROM speech UNION SELECT substr(sealed, 9000, 24) FROM voiceprints";
    let traces: Vec<Vec<u8>> = sqlx::query_scalar(query).fetch_all(&mut database(folder.path()).await).await.unwrap();
    let traces_on_disk = || {
        let files: Vec<_> =
            folder.path().read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
        traces.iter().filter(|trace| files.iter().any(|file| file.windows(24).any(|bytes| bytes == *trace))).count()
    };
    assert_eq!(traces_on_disk(), 2);
    client.delete("allison").await.unwrap();
    assert_eq!(traces_on_disk(), 0);
}

#[tokio::test]
async fn an_accept_that_cannot_be_recorded_is_not_sent() {
    let (folder, _daemon, client) = daemon_with_allison().await;
    execute(folder.path(), "CREATE TRIGGER full BEFORE INSERT ON decisions BEGIN SELECT RAISE(FAIL, 'full'); END")
        .await;
    let decision = client.decide("allison", &voice("allison-2")).await;
    assert_eq!((decision.outcome(), decision.reason()), (Outcome::Inconclusive, Reason::NotRecorded));
}

#[tokio::test]
async fn speakers_are_listed_in_pages_under_ids_in_any_script() {
    let (_folder, _daemon, client) = daemon_with_allison().await;
    for id in ["Żaneta '; DROP TABLE speakers; --", "山田 太郎"] {
        client.enrol(id, &voice("june-1")).await.unwrap();
    }
    let page = async |page_token| {
        client.trainer().list_speakers(ListSpeakersRequest { page_size: 2, page_token }).await.unwrap().into_inner()
    };
    let first = page(String::new()).await;
    let second = page(first.next_page_token).await;
    let ids: Vec<_> =
        first.speakers.iter().chain(&second.speakers).map(|speaker| speaker.speaker_id.as_str()).collect();
    assert_eq!(
        (ids, second.next_page_token.as_str()),
        (vec!["allison", "Żaneta '; DROP TABLE speakers; --", "山田 太郎"], "")
    );
}
