//! `bundles add-network`, through the built binary.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread::JoinHandle;

use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::grpc::{audio, decision_in, start};
use crate::support::lines::over;
use crate::support::onnx::tiny_network;
use crate::support::process::{Served, run, voicegate};
use crate::support::sounds::{SECOND, noise, voice};
use crate::support::{STARTER, eventually};

/// A server that gives one `response`. It returns its URL, and then the first line of the request.
fn answering(response: &'static str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = move || {
        let (mut socket, _) = listener.accept().unwrap();
        let lines = BufReader::new(&socket).lines().map(Result::unwrap);
        let mut request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        socket.write_all(response.as_bytes()).unwrap();
        request.remove(0)
    };
    (url, std::thread::spawn(answer))
}

fn download(served: &Served, deployment: &Deployment, hub: &str) -> Command {
    let mut command = served.client(&["bundles", "add-network", "campplus"]);
    command.env_clear().env("HF_ENDPOINT", hub).env("XDG_CACHE_HOME", deployment.path().join("cache"));
    command
}

#[test]
fn a_failed_cut_or_wrong_download_changes_nothing_and_says_how_to_fetch_the_file() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    for (response, cause) in [
        ("HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n", "403 Forbidden"),
        ("HTTP/1.1 200 OK\r\ncontent-length: 28281164\r\n\r\nthe start", "cut short"),
        ("HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\n<html>", "wrong SHA-256"),
    ] {
        let (hub, request) = answering(response);
        let ran = run(&mut download(&served, &deployment, &hub));
        ran.assert_error(cause);
        ran.assert_error("curl -L -o campplus.onnx https://huggingface.co/csukuangfj/");
        assert!(request.join().unwrap().starts_with("GET /csukuangfj/speaker-embedding-models/resolve/main/"));
    }
    assert!(!deployment.path().join("cache").exists());
    assert_eq!(served.object("bundles list")["bundle_version"], STARTER.version().0);
}

#[test]
fn a_download_goes_through_the_proxy_that_is_set() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    let (proxy, request) = answering("HTTP/1.1 407 Proxy Authentication Required\r\ncontent-length: 0\r\n\r\n");
    let hub = served.url.replace("http:", "https:");
    run(download(&served, &deployment, &hub).env("HTTPS_PROXY", proxy)).assert_error("proxy");
    assert!(request.join().unwrap().starts_with("CONNECT 127.0.0.1:"));
}

#[test]
fn a_network_with_no_thresholds_says_what_it_needs() {
    let (deployment, network) = (Deployment::embedded(), tiny_network());
    let served = deployment.serve(&[]);
    served.run(&format!("bundles add-network {}", network.path().display())).assert_error("needs 50 speakers");
    assert_eq!(served.object("bundles list")["bundle_version"], STARTER.version().0);
}

#[tokio::test]
async fn a_call_that_is_not_decided_says_what_to_do_next() {
    let deployment = Deployment::guarded().await;
    let (served, _client) = deployment.serve_allison(&[]).await;
    served.object("speakers lock allison");
    let ran = run(voicegate().args(["verify", "allison", "assets/voices/allison-2.ogg", "--server", &served.url]));
    assert!(ran.code == 3 && ran.stdout.contains("voicegate speakers unlock"), "{}", ran.stdout);
}

#[tokio::test]
#[ignore = "VOICEGATE_TEST_NETWORK must be the path of CAM++"]
async fn with_campplus_a_new_deployment_accepts_its_first_customers_and_catches_fraud() {
    let deployment = Deployment::guarded().await;
    let served = deployment.serve(&[]);
    let (client, starter_limit) = (served.connect().await, served.metric("calls_limit"));
    served.object(&format!("bundles add-network {}", std::env::var("VOICEGATE_TEST_NETWORK").unwrap()));
    eventually(async || served.metric("calls_limit") < starter_limit).await;

    client.enrol("carlo", &voice("carlo-1")).await.unwrap();
    client.enrol("allison", &voice("allison-1")).await.unwrap();
    assert_eq!(client.decide("allison", &voice("june-2")).await.reason(), Reason::Mismatch);
    let speech = voice("allison-2");
    let (first, later) = speech.split_at(10 * SECOND);
    assert_eq!(client.decide("allison", first).await.reason(), Reason::Match);
    assert_eq!(client.decide("allison", &over(first, &noise(10), 25.0)).await.reason(), Reason::Replay);

    let alerts = async |speaker: &str, samples: &[f32]| {
        let events = client.call(api::Start { continuous: true, ..start(speaker) }, audio(samples)).await.unwrap();
        assert_eq!(decision_in(&events).reason(), Reason::Match);
        events.iter().filter(|event| matches!(event, Event::Alert(_))).count()
    };
    assert_eq!(alerts("carlo", &voice("carlo-2")).await, 0);
    assert_eq!(alerts("allison", &[later, &voice("june-2")[..10 * SECOND]].concat()).await, 1);

    served.object("watchlist add known assets/voices/ivrvoice-1.ogg");
    assert_eq!(client.decide("allison", &voice("ivrvoice-2")).await.reason(), Reason::Watchlist);
    assert_eq!(client.decide("nobody", &voice("ivrvoice-2")).await.reason(), Reason::Watchlist);
    assert_eq!(client.decide("nobody", &voice("june-2")).await.reason(), Reason::NotEnrolled);
    served.object("watchlist add mule assets/voices/carlo-2.ogg");
    assert_eq!(served.object("watchlist search mule")["speaker_id"], "carlo");
}
