//! Databases that fail, fill up or are set up in unusual ways.

use std::process::Command;

use futures_util::future::join_all;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tonic::Code;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use voicegate::server::api::verify_request::Input;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::{audio, decision_in, start};
use crate::support::process::Served;
use crate::support::sounds::voice;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    /// Connections are closed.
    Down,
    /// Connections go quiet, and stay so for good, as after a failover.
    Silent,
}

/// Starts a relay that can fail as a server or a network does, and returns the URL through it.
async fn relay(url: &str, link: watch::Receiver<Link>) -> String {
    let (mut url, listener) = (url::Url::parse(url).unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let server = url.socket_addrs(|| Some(5432)).unwrap()[0];
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(async move {
        loop {
            let ((mut near, _), mut link) = (listener.accept().await.unwrap(), link.clone());
            tokio::spawn(async move {
                let mut far = TcpStream::connect(server).await.unwrap();
                let is_silent = tokio::select! {
                    biased;
                    failure = link.wait_for(|&link| link != Link::Up) => failure.is_ok_and(|link| *link == Link::Silent),
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => false,
                };
                if is_silent {
                    std::future::pending::<()>().await;
                }
            });
        }
    });
    url.into()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn calls_finish_new_ones_are_refused_and_the_daemon_recovers() {
    let (mut deployment, (link, watched)) = (Deployment::new().await, watch::channel(Link::Up));
    deployment.postgres = Some(relay(deployment.postgres.as_ref().unwrap(), watched).await);
    let served = deployment.serve(&[]);
    let client = served.connect().await;
    client.enrol("allison", &voice("allison-1")).await.unwrap();

    for failure in [Link::Down, Link::Silent] {
        let claim = Input::Claim(api::Claim { speaker_id: "allison".into(), ..Default::default() });
        let mut calls = Vec::new();
        for (speaker, scored_seconds, mut rest, reason) in [
            ("allison", 2, audio(&voice("allison-2")), Reason::NotRecorded),
            ("allison", 2, audio(&voice("impostor")), Reason::Mismatch),
            ("allison", 0, audio(&voice("allison-2")), Reason::StoreUnavailable),
            ("", 0, vec![claim], Reason::StoreUnavailable),
        ] {
            let mut call = client.begin(start(speaker)).await;
            if scored_seconds > 0 {
                call.send(rest.drain(..scored_seconds));
                call.next().await.unwrap();
            }
            calls.push((call, rest, reason));
        }
        link.send(failure).unwrap();
        calls.iter().for_each(|(call, rest, _)| call.send(rest.clone()));
        for speaker in ["", "allison"] {
            assert_eq!(client.call(start(speaker), vec![]).await.unwrap_err().code(), Code::Unavailable);
        }
        for (call, _, reason) in calls {
            assert_eq!(decision_in(&call.hang_up().await.unwrap()).reason(), reason);
        }
        eventually(async || served.get("/readyz").contains("503")).await;
        let health = HealthClient::new(client.0.clone()).check(HealthCheckRequest::default()).await;
        assert_eq!(health.unwrap().get_ref().status(), ServingStatus::NotServing);
        assert!(served.get("/healthz").contains("200 OK") && served.get("/metrics").contains("voicegate_store_up 0"));

        link.send(Link::Up).unwrap();
        let is_accepted = async || {
            let events = client.call(start("allison"), audio(&voice("allison-2"))).await;
            events.is_ok_and(|events| decision_in(&events).reason() == Reason::Match)
        };
        eventually(is_accepted).await;
        assert!(served.get("/readyz").contains("200 OK"));
    }
}

async fn alter_database(deployment: &Deployment, setting: &str) {
    let name = deployment.postgres.as_ref().unwrap().rsplit('/').next().unwrap();
    let mut connection = deployment.database().await;
    for statement in ["SET default_transaction_read_only = off".into(), format!("ALTER DATABASE {name} SET {setting}")]
    {
        sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&mut connection).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn connections_to_a_server_that_has_become_read_only_are_not_kept() {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[]).await;
    // A connection keeps the setting that it began with, as it would keep its old server.
    alter_database(&deployment, "default_transaction_read_only = on").await;
    let others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    deployment.execute(&format!("SELECT pg_terminate_backend(pid) FROM {others}")).await;
    eventually(async || served.get("/readyz").contains("503")).await;

    alter_database(&deployment, "default_transaction_read_only = off").await;
    eventually(async || served.get("/readyz").contains("200 OK")).await;
    for _ in 0..8 {
        assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_stricter_default_isolation_level_fails_no_call() {
    let deployment = Deployment::new().await;
    alter_database(&deployment, "default_transaction_isolation = 'repeatable read'").await;
    let ((_served, client), speech) = (deployment.serve_allison(&[]).await, voice("allison-2"));
    let reasons = join_all((0..20).map(async |_| client.decide("allison", &speech).await.reason())).await;
    assert_eq!(reasons, [Reason::Match; 20]);
}

#[tokio::test]
async fn a_daemon_whose_disk_is_full_is_not_ready() {
    let deployment = Deployment::embedded();
    // A limit on the size of files makes writes fail as a full disk does, once its signal is ignored.
    let mut command = Command::new("sh");
    command.args(["-c", r#"trap "" XFSZ; exec "$@""#, "sh", env!("CARGO_BIN_EXE_voicegate"), "serve", "--data"]);
    let served = Served::start(command.arg(deployment.path()));
    let limit = |bytes| {
        rlimit::prlimit(served.id() as i32, rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None).unwrap()
    };
    served.object("enroll allison assets/voices/allison-1.ogg");
    limit(4096);
    eventually(async || served.get("/readyz").contains("503")).await;
    limit(rlimit::INFINITY);
    eventually(async || served.get("/readyz").contains("200 OK")).await;
    served.object("verify allison assets/voices/allison-2.ogg");
}
