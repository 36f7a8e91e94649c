use tonic::Code;
use voicegate::server::api::{ListSpeakersRequest, Outcome, Reason};

use crate::support::deployment::Deployment;
use crate::support::grpc::start;
use crate::support::sounds::voice;

#[tokio::test]
async fn a_voiceprint_survives_a_restart_and_is_rebuilt_the_same_from_kept_speech() {
    let (deployment, daemon, client) = Deployment::with_allison().await;
    let before = client.decide("allison", &voice("allison-2")).await;
    daemon.stop().await;
    deployment.execute("DELETE FROM voiceprints").await;

    let (_daemon, client) = deployment.daemon().await;
    let after = client.decide("allison", &voice("allison-2")).await;
    assert_eq!((after.outcome(), after.log_likelihood_ratio), (Outcome::Accept, before.log_likelihood_ratio));
}

#[tokio::test]
async fn rows_copied_to_another_speaker_do_not_open_that_account() {
    let (deployment, _daemon, client) = Deployment::with_allison().await;
    client.enrol("carlo", &voice("carlo-1")).await.unwrap();
    for (table, id) in [("voiceprints", "speaker"), ("speech", "speaker"), ("speakers", "id")] {
        deployment
            .execute(&format!("UPDATE {table} SET sealed = (SELECT sealed FROM {table} WHERE {id} = 'carlo')"))
            .await;
    }
    assert_eq!(client.call(start("allison"), vec![]).await.unwrap_err().code(), Code::DataLoss);
    assert_eq!(client.decide("carlo", &voice("carlo-2")).await.outcome(), Outcome::Accept);
    client.delete("allison").await.unwrap();
}

#[tokio::test]
async fn erasure_leaves_no_trace_in_sqlites_files() {
    let deployment = Deployment::embedded();
    let (_daemon, client) = deployment.daemon().await;
    let mut database = deployment.database().await;
    for way in ["delete", "replace", "opt out"] {
        client.enrol(way, &voice("allison-1")).await.unwrap();
        let query = "SELECT substr(sealed, 9000, 24) FROM speech WHERE speaker = $1
                     UNION SELECT substr(sealed, 9000, 24) FROM voiceprints WHERE speaker = $1
                     UNION SELECT substr(sealed, 30, 24) FROM speakers WHERE id = $1";
        let traces: Vec<Vec<u8>> = sqlx::query_scalar(query).bind(way).fetch_all(&mut database).await.unwrap();
        let traces_on_disk = || {
            // Closing a database file drops this process's locks on it, so another process reads them.
            let files = deployment.path().read_dir().unwrap().map(|file| file.unwrap().path());
            let bytes = std::process::Command::new("cat").args(files).output().unwrap().stdout;
            traces.iter().filter(|trace| bytes.windows(24).any(|bytes| bytes == *trace)).count()
        };
        assert_eq!(traces_on_disk(), 3);
        match way {
            "delete" => client.delete(way).await.unwrap(),
            "replace" => _ = client.replace(way, &voice("june-1")).await.unwrap(),
            _ => client.opt_out(way).await,
        }
        assert_eq!(traces_on_disk(), 0, "{way}");
    }
}

#[tokio::test]
async fn an_accept_that_cannot_be_recorded_is_not_sent() {
    let (deployment, _daemon, client) = Deployment::with_allison().await;
    deployment.execute("ALTER TABLE audit RENAME TO gone").await;
    let decision = client.decide("allison", &voice("allison-2")).await;
    assert_eq!((decision.outcome(), decision.reason()), (Outcome::Inconclusive, Reason::NotRecorded));
}

#[tokio::test]
async fn speakers_are_listed_in_pages_under_ids_in_any_script() {
    let (_deployment, _daemon, client) = Deployment::with_allison().await;
    for id in ["Z\u{307}aneta '; DROP TABLE speakers; --", "山田 太郎"] {
        client.enrol(id, &voice("june-1")).await.unwrap();
    }
    let page = async |page_token| {
        client
            .trainer()
            .list_speakers(ListSpeakersRequest { page_size: 2, page_token, ..Default::default() })
            .await
            .map(|r| r.into_inner())
    };
    let first = page(String::new()).await.unwrap();
    let second = page(first.next_page_token).await.unwrap();
    let ids: Vec<_> =
        first.speakers.iter().chain(&second.speakers).map(|speaker| speaker.speaker_id.as_str()).collect();
    assert_eq!(
        (ids, second.next_page_token.as_str()),
        (vec!["allison", "\u{17b}aneta '; DROP TABLE speakers; --", "山田 太郎"], "")
    );
    assert_eq!(page("\0".into()).await.unwrap_err().code(), Code::InvalidArgument);
}
