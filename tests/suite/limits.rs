//! Limits, slow and hasty clients, and shutdown, through the built binary.

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tonic::Code;
use voicegate::server::api::verify_request::Input;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, Reason};

use crate::support::deployment::Deployment;
use crate::support::grpc::{Client, audio, decision_in, start};
use crate::support::sounds::{SECOND, mulaw, silence, voice};
use crate::support::{STARTER, eventually};

fn continuous_mulaw() -> api::Start {
    let format = start("").format.map(|format| api::AudioFormat { encoding: api::Encoding::Mulaw.into(), ..format });
    api::Start { format, continuous: true, include_log_likelihoods: true, ..start("allison") }
}

fn packets(samples: &[f32]) -> Vec<Input> {
    mulaw(samples).chunks(160).map(|packet| Input::Audio(packet.to_vec().into())).collect()
}

#[tokio::test]
async fn at_twice_its_capacity_the_daemon_refuses_the_extra_calls_and_decides_the_rest() {
    let deployment = Deployment::embedded();
    let (served, client) = deployment.serve_allison(&["--max-calls", "10"]).await;
    let admitted = join_all((0..10).map(|_| client.begin(start("allison")))).await;
    for _ in 0..10 {
        let status = client.call(start("allison"), vec![]).await.unwrap_err();
        assert!(status.code() == Code::ResourceExhausted && status.message().contains("limit of 10 calls"), "{status}");
    }
    assert_eq!([served.metric("calls_active"), served.metric(r#"refusals_total{cause="capacity"}"#)], [10.0; 2]);
    for call in admitted {
        call.send(audio(&voice("allison-2")));
        assert_eq!(decision_in(&call.hang_up().await.unwrap()).reason(), Reason::Match);
    }
    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
}

#[tokio::test]
async fn a_call_past_a_limit_is_told_which() {
    let deployment = Deployment::embedded();
    let (served, client) = deployment.serve_allison(&["--max-call-seconds", "60", "--max-idle-seconds", "2"]).await;
    for (inputs, code, cause, decisions) in [
        (vec![], Code::DeadlineExceeded, "nothing for 2 s", 1),
        (audio(&silence(62)), Code::OutOfRange, "limit of 60 s", 1),
        (vec![Input::Audio(vec![0; 5 << 20].into())], Code::OutOfRange, "limit is: 4194304 bytes", 0),
    ] {
        let call = client.begin(start("allison")).await;
        call.send(inputs);
        let (events, status) = call.failure().await;
        assert!(status.code() == code && status.message().contains(cause), "{status}");
        assert_eq!(events.len(), decisions);
        assert!(events.is_empty() || decision_in(&events).reason() == Reason::TimedOut);
    }
    assert_eq!(client.open().await.failure().await.1.code(), Code::DeadlineExceeded);

    let endless = stream::repeat(api::PublishBundleRequest { chunk: STARTER.bytes().slice(..1 << 20) });
    let status = client.trainer().publish_bundle(endless).await.unwrap_err();
    assert!(status.code() == Code::OutOfRange && status.message().contains("256 MiB"), "{status}");
    assert_eq!(served.metric(r#"refusals_total{cause="size"}"#), 2.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_stops_reading_holds_up_no_other_call_on_its_connection() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    // With a small window, the daemon soon has nowhere to put its scores.
    let endpoint = tonic::transport::Endpoint::from_shared(served.url.clone()).unwrap();
    let client = Client(endpoint.initial_stream_window_size(1024).connect().await.unwrap());
    client.enrol("allison", &voice("allison-1")).await.unwrap();
    let (speech, deaf) = (packets(&voice("allison-2")), client.begin(continuous_mulaw()).await);
    for packet in speech.iter().cycle().take(100 * speech.len()) {
        deaf.send([packet.clone()]);
        tokio::task::yield_now().await;
    }

    assert_eq!(client.decide("allison", &voice("allison-2")).await.reason(), Reason::Match);
    assert!(served.metric("audio_seconds_total") < 1000.0);
    let events = deaf.hang_up().await.unwrap();
    assert!(matches!(events.last(), Some(Event::Score(score)) if score.audio_seconds > 2000.0));
}

#[tokio::test(flavor = "multi_thread")]
async fn two_hundred_calls_of_20_ms_messages_on_one_connection_outlive_a_stall() {
    let deployment = Deployment::embedded();
    let (served, client) = deployment.serve_allison(&[]).await;
    let speech = packets(&voice("allison-2")[..8 * SECOND]);
    let expected = decision_in(&client.call(continuous_mulaw(), speech.clone()).await.unwrap()).log_likelihood_ratio;
    let calls = join_all((0..200).map(|_| client.begin(continuous_mulaw()))).await;

    let mut clock = tokio::time::interval(std::time::Duration::from_millis(20));
    for (tick, packet) in speech.into_iter().enumerate() {
        match tick {
            25 => served.signal("STOP"),
            75 => served.signal("CONT"),
            _ => {}
        }
        clock.tick().await;
        calls.iter().for_each(|call| call.send([packet.clone()]));
    }
    for call in calls {
        assert_eq!(decision_in(&call.hang_up().await.unwrap()).log_likelihood_ratio, expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_lets_a_call_finish_ends_the_rest_and_does_not_wait_on_a_silent_socket() {
    let deployment = Deployment::embedded();
    let (served, client) = deployment.serve_allison(&["--drain-seconds", "8", "--audiosocket", "127.0.0.1:0"]).await;
    let (brisk, mut slow) = (client.begin(start("allison")).await, client.begin(start("allison")).await);
    let _silent =
        [&served.url[7..], &served.http, &served.audiosocket].map(|to| std::net::TcpStream::connect(to).unwrap());
    let speech = audio(&voice("allison-2"));

    served.signal("TERM");
    eventually(async || served.get("/readyz").contains("503")).await;
    assert!(served.get("/healthz").contains("200 OK"));
    brisk.send(speech);
    assert_eq!(decision_in(&brisk.hang_up().await.unwrap()).reason(), Reason::Match);
    assert_eq!(decision_in(&[slow.next().await.unwrap()]).reason(), Reason::ShuttingDown);
    served.terminate();
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_calls_with_random_cancels_leave_memory_and_files_flat() {
    let deployment = Deployment::embedded();
    let (served, _) = deployment.serve_allison(&["--shadow"]).await;
    let (speech, mut rng, mut sizes) = (audio(&voice("allison-2")[..3 * SECOND]), ChaCha8Rng::seed_from_u64(1), vec![]);
    for _ in 0..10 {
        let client = served.connect().await;
        let call = async |(messages, events): (usize, usize)| {
            let mut call = client.open().await;
            call.send([Input::Start(start("allison"))].into_iter().chain(speech.clone()).take(messages));
            for _ in 0..events.min(messages.div_ceil(3)) {
                call.next().await.unwrap();
            }
            if events == 3 {
                assert_eq!(call.hang_up().await.is_ok(), messages > 0);
            }
        };
        let plans = (0..1000).map(|_| (rng.random_range(0..=4), rng.random_range(0..=3)));
        stream::iter(plans).for_each_concurrent(20, call).await;
        eventually(async || served.metric("calls_active") == 0.0).await;
        sizes.push((served.resident_kilobytes(), served.open_files()));
    }
    // The allocator has settled after the first thousands. A kilobyte lost by each call would show.
    let (early, late) = (sizes[..4].iter().max().unwrap(), sizes[7..].iter().min().unwrap());
    assert!(late.0 < early.0 + 4000 && sizes[9].1 <= sizes[0].1 + 3, "{sizes:?}");
}

#[test]
fn a_command_gives_up_on_a_frozen_daemon_and_at_its_timeout() {
    let deployment = Deployment::embedded();
    let served = deployment.serve(&[]);
    served.run("calls watch call --timeout 0.5").assert_error("timeout of 0.5 s");
    served.signal("STOP");
    std::thread::scope(|scope| {
        for words in ["calls register call ada", "speakers list", "verify ada assets/voices/carlo-2.ogg"] {
            scope.spawn(|| served.run(words).assert_error("the daemon does not answer"));
        }
    });
}
