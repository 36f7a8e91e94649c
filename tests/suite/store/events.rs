//! The feed of the deployment's results, as a stream and as a webhook.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sqlx::Connection;
use tokio_util::task::AbortOnDropHandle;
use voicegate::server::api;
use voicegate::server::api::watch_events_response::Event;

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::{Client, audio, decision_in, start};
use crate::support::process::{Running, Served, free_address, run};
use crate::support::sounds::{SECOND, voice};

const SECRET: [u8; 24] = *b"twenty-four secret bytes";

type Ids = Arc<Mutex<BTreeSet<String>>>;

fn serve_with_webhook(deployment: &Deployment, address: SocketAddr) -> Served {
    let mut command = deployment.command(&["serve", "--webhook-url", &format!("http://{address}/hook")]);
    Served::start(command.env("VOICEGATE_WEBHOOK_SECRET", format!("whsec_{}", BASE64_STANDARD.encode(SECRET))))
}

/// It checks signatures as the specification says to, and always refuses the call named `poison`.
async fn receive(address: SocketAddr, taken: Ids) -> AbortOnDropHandle<std::io::Result<()>> {
    let take = async move |headers: HeaderMap, body: Bytes| {
        let [id, time, signature] =
            ["id", "timestamp", "signature"].map(|name| headers[format!("webhook-{name}")].to_str().unwrap());
        let mac = Hmac::<sha2::Sha256>::new_from_slice(&SECRET)
            .unwrap()
            .chain_update(format!("{id}.{time}."))
            .chain_update(&body);
        assert_eq!(signature, format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())));
        let event: Value = serde_json::from_slice(&body).unwrap();
        assert_eq!([&event["type"], &event["data"]["decision_id"]], ["voicegate.decision", id]);
        let is_taken = event["data"]["call_id"] != "poison";
        taken.lock().unwrap().extend(is_taken.then(|| id.into()));
        // A connection that stayed open would outlive the receiver's stop.
        (if is_taken { StatusCode::NO_CONTENT } else { StatusCode::BAD_REQUEST }, [("connection", "close")])
    };
    let listener = tokio::net::TcpListener::bind(address).await.unwrap();
    let routes = axum::Router::new().route("/hook", axum::routing::post(take));
    AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()))
}

/// `voicegate events`, with a cursor file. It returns once the command has a cursor.
async fn follow(deployment: &Deployment, served: &Served, seen: Ids) -> Running {
    let file = deployment.path().join("cursor");
    let mut command = served.client(&["events", "--cursor-file", file.to_str().unwrap()]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    let events = lines.flat_map(|line| serde_json::from_str::<Value>(&line));
    std::thread::spawn(move || {
        events.for_each(|event| _ = seen.lock().unwrap().insert(event["decision_id"].as_str().unwrap().into()))
    });
    eventually(async || file.exists()).await;
    Running(child)
}

async fn calls_at_once(verifiers: [&Served; 2], count: usize) -> Vec<String> {
    let (clients, speech) = (join_all(verifiers.map(Served::connect)).await, audio(&voice("allison-2")[..4 * SECOND]));
    let call = async |number: usize| {
        let start = api::Start { call_id: String::new(), ..start("allison") };
        decision_in(&clients[number % 2].call(start, speech.clone()).await.unwrap()).decision_id
    };
    join_all((0..count).map(call)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_program_learns_every_result_across_a_restart_of_each_side() {
    let (deployment, address, [streamed, posted]) = (Deployment::new().await, free_address(), <[Ids; 2]>::default());
    let [first, second] = [(); 2].map(|()| serve_with_webhook(&deployment, address));
    let client = first.connect().await;
    client.enrol("allison", &voice("allison-1")).await.unwrap();
    let receiver = receive(address, Arc::clone(&posted)).await;
    let reader = follow(&deployment, &first, Arc::clone(&streamed)).await;
    let poison = client.call(api::Start { call_id: "poison".into(), ..start("nobody") }, vec![]).await.unwrap();
    let mut made: BTreeSet<String> = calls_at_once([&first, &second], 200).await.into_iter().collect();

    drop((receiver, reader, first));
    let first = serve_with_webhook(&deployment, address);
    made.extend(calls_at_once([&first, &second], 20).await);
    drop(second);
    let second = serve_with_webhook(&deployment, address);
    let _reader = follow(&deployment, &second, Arc::clone(&streamed)).await;
    let _receiver = receive(address, Arc::clone(&posted)).await;
    made.extend(calls_at_once([&first, &second], 20).await);

    eventually(async || *posted.lock().unwrap() == made).await;
    eventually(async || deployment.count("deliveries").await == 1).await;
    assert!(first.metric("webhook_lag_seconds") > 0.0);
    made.insert(decision_in(&poison).decision_id);
    eventually(async || *streamed.lock().unwrap() == made).await;
}

struct Reader(tonic::Streaming<api::WatchEventsResponse>);

impl Reader {
    async fn open(client: &Client, cursor: &str) -> Self {
        Self(
            client
                .verifier()
                .watch_events(api::WatchEventsRequest { cursor: cursor.into() })
                .await
                .unwrap()
                .into_inner(),
        )
    }

    /// The next event's call id and cursor.
    async fn next(&mut self) -> (String, String) {
        loop {
            let response = self.0.message().await.unwrap().unwrap();
            match response.event.unwrap() {
                Event::Decision(made) => return (made.call_id, response.cursor),
                Event::Alert(alert) => return (alert.call_id, response.cursor),
                Event::Heartbeat(_) => {}
            }
        }
    }
}

#[tokio::test]
async fn an_event_that_commits_late_is_not_missed_and_a_lost_cursor_still_works() {
    let deployment = Deployment::new().await;
    let (_daemon, client) = deployment.daemon().await;
    let call =
        async |id: &str| client.call(api::Start { call_id: id.into(), ..start("nobody") }, vec![]).await.unwrap();
    call("before").await;
    let mut reader = Reader::open(&client, "").await;
    let insert = "INSERT INTO audit (id, made_at, action, call_id, detail, feed_position)
                  VALUES ('00000000-0000-7000-8000-000000000000', 0, 'fail_call', 'late', '', 0)";
    let mut connection = deployment.database().await;
    // SQLite has one writer, so only PostgreSQL can have the insert open during another call.
    let mut open = None;
    if deployment.postgres.is_some() {
        sqlx::query(insert).execute(&mut **open.insert(connection.begin().await.unwrap())).await.unwrap();
    }
    call("overtaking").await;
    let (overtaking, cursor) = reader.next().await;
    match open {
        Some(transaction) => transaction.commit().await.unwrap(),
        None => deployment.execute(insert).await,
    }
    assert_eq!([overtaking, reader.next().await.0], ["overtaking", "late"]);
    assert_eq!(Reader::open(&client, &cursor).await.next().await.0, "late");
    assert_eq!(Reader::open(&client, "start").await.next().await.0, "before");

    deployment.execute("DELETE FROM audit WHERE call_id = 'overtaking'").await;
    call("after").await;
    assert_eq!(Reader::open(&client, &cursor).await.next().await.0, "after");
}

#[test]
fn a_webhook_needs_tls_and_a_long_secret() {
    let (deployment, secret) = (Deployment::embedded(), BASE64_STANDARD.encode(SECRET));
    for (url, secret, cause) in [
        ("http://receiver.invalid/", secret.as_str(), "https://"),
        ("http://127.0.0.1:9/", "whsec_c2hvcnQ=", "24 random bytes"),
        ("http://127.0.0.1:9/", "", "needs a secret"),
    ] {
        run(deployment.command(&["serve", "--webhook-url", url]).env("VOICEGATE_WEBHOOK_SECRET", secret))
            .assert_error(cause);
    }
}
