//! SIPREC calls over real sockets, from SIPp and from the tests' own client.

use std::process::Command;
use std::sync::Arc;

use audio_codec::Encoder;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use voicegate::server::api::{Outcome, Reason};

use crate::support::deployment::Deployment;
use crate::support::eventually;
use crate::support::grpc::Client;
use crate::support::process::{Served, free_address, run};
use crate::support::siprec::{AGENT, CUSTOMER, FLAGS, Recorder, Rtp, body, offer, play};
use crate::support::sounds::{SECOND, mulaw, on_the_line, resampled, voice};

const LOOPBACK: &str = "127.0.0.1";
const BY_ADDRESS: [&str; 2] = ["--siprec-agents", "*@pbx.example.com"];
/// These tests use one recording for many calls.
const UNGUARDED: [&str; 2] = ["--shadow", "--detect-replay=false"];
const PARTIES: [(&str, u8); 2] = [(AGENT, 1), (CUSTOMER, 2)];

async fn serve(flags: &[&str]) -> (Deployment, Served, Client) {
    let deployment = Deployment::new().await;
    let (served, client) = deployment.serve_allison(&[&FLAGS[..], &BY_ADDRESS, &UNGUARDED, flags].concat()).await;
    (deployment, served, client)
}

fn encoded(payload_type: u8, samples: &[f32]) -> Vec<u8> {
    let integers = |samples: &[f32]| samples.iter().map(|sample| (sample * 32768.0) as i16).collect::<Vec<_>>();
    match payload_type {
        0 => mulaw(samples),
        8 => integers(samples).into_iter().map(audio_codec_algorithms::encode_alaw).collect(),
        _ => audio_codec::g722::G722Encoder::new().encode(&integers(&resampled(samples, 16_000))),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_transport_and_codec_accepts_the_holder_and_not_an_impostor() {
    let (deployment, plain, client) = serve(&[]).await;
    let (made, file) =
        (rcgen::generate_simple_self_signed([LOOPBACK.into()]).unwrap(), deployment.path().join("tls.pem"));
    std::fs::write(&file, made.cert.pem() + &made.signing_key.serialize_pem()).unwrap();
    let tls_flags =
        ["--siprec-tls", "127.0.0.1:0", "--tls-cert", file.to_str().unwrap(), "--tls-key", file.to_str().unwrap()];
    let secure = deployment.serve(&[&FLAGS[2..], &BY_ADDRESS, &UNGUARDED, &tls_flags].concat());
    let mut roots = RootCertStore::empty();
    roots.add(made.cert.der().clone()).unwrap();
    #[expect(deprecated, reason = "the daemon uses it too")]
    let settings =
        ClientConfig::builder_with_provider(ring::default_provider().into()).with_safe_default_protocol_versions();
    let connector = TlsConnector::from(Arc::new(settings.unwrap().with_root_certificates(roots).with_no_client_auth()));

    let call = async |transport: &'static str, payload_type: u8, caller: &str| {
        let id = format!("{transport}-{caller}");
        let stream =
            TcpStream::connect(if transport == "TLS" { &secure.siprec_tls } else { &plain.siprec }).await.unwrap();
        let local = stream.local_addr().unwrap();
        let mut recorder = match transport {
            "UDP" => Recorder::udp(LOOPBACK, &plain.siprec, &id).await,
            "TCP" => Recorder::over(transport, local, stream, &id),
            _ => Recorder::over(transport, local, connector.connect(local.ip().into(), stream).await.unwrap(), &id),
        };
        let [None, Some(port)] = recorder.invite(&PARTIES).await.asked()[..] else { panic!("the agent was asked for") };
        let mut rtp = Rtp::new(1);
        // Read as speech, these key presses and this comfort noise would be the holder's voice.
        let holder = mulaw(&voice("allison-2")[..2 * SECOND]);
        play(
            LOOPBACK,
            port,
            &[
                rtp.packets(101, &holder),
                rtp.packets(13, &holder),
                rtp.packets(payload_type, &encoded(payload_type, &on_the_line(caller))),
            ]
            .concat(),
        )
        .await;
        recorder.hang_up().await;
        client.watch(&id).await.decision().await
    };
    let expected = client.decide("allison", &on_the_line("allison-2")).await;
    let compare = async |transport, payload_type| {
        let (genuine, impostor) =
            tokio::join!(call(transport, payload_type, "allison-2"), call(transport, payload_type, "impostor"));
        assert_eq!([genuine.outcome(), impostor.outcome()], [Outcome::Accept, Outcome::Reject], "{transport}");
        assert!(payload_type != 0 || (genuine.log_likelihood_ratio - expected.log_likelihood_ratio).abs() < 1e-3);
    };
    tokio::join!(compare("UDP", 0), compare("TCP", 8), compare("TLS", 9));
    assert_eq!(plain.metric(r#"calls_total{transport="siprec"}"#), 4.0);
    eventually(async || deployment.count("phone_calls").await == 0).await;
    assert!(!plain.terminate().contains(CUSTOMER));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_caller_is_followed_through_a_hold_and_a_transfer_and_nobody_else_is_heard() {
    let (_deployment, served, client) = serve(&[]).await;
    let (speech, impostor) = (on_the_line("allison-2"), Rtp::new(2).packets(0, &mulaw(&on_the_line("impostor"))));
    let (mut recorder, mut rtp) = (Recorder::udp(LOOPBACK, &served.siprec, "moved").await, Rtp::new(1));
    let first_port = recorder.request("INVITE", "", &body(&offer("sendonly"), &PARTIES)).await.asked()[1].unwrap();
    play("127.0.0.2", first_port, &impostor).await;
    play(LOOPBACK, first_port, &rtp.packets(0, &mulaw(&speech[..SECOND]))).await;

    assert_eq!(recorder.request("INVITE", "", &body(&offer("inactive"), &PARTIES)).await.asked(), [None, None]);
    play(LOOPBACK, first_port, &impostor).await;
    let transferred = [(CUSTOMER, 1), ("5550199@elsewhere.example.org", 2)];
    let [Some(port), None] = recorder.request("INVITE", "", &body(&offer("sendonly"), &transferred)).await.asked()[..]
    else {
        panic!("the caller was lost")
    };
    assert_eq!(recorder.request("UPDATE", "", "").await.status(), 200);
    play(LOOPBACK, first_port, &impostor).await;
    served.object("calls claim moved allison");
    let rest: Vec<_> =
        rtp.packets(0, &mulaw(&speech[SECOND..])).into_iter().flat_map(|packet| [packet.clone(), packet]).collect();
    play(LOOPBACK, port, &rest).await;
    recorder.hang_up().await;

    let (heard, expected) = (client.watch("moved").await.decision().await, client.decide("allison", &speech).await);
    assert_eq!(heard.reason(), Reason::Match);
    assert!((heard.log_likelihood_ratio - expected.log_likelihood_ratio).abs() < 1e-3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_whose_caller_is_in_doubt_fails_and_says_why() {
    let (_deployment, served, client) = serve(&[]).await;
    let (plain, twice) = (offer("sendonly"), "X-Account: allison\r\nX-Account: june\r\n");
    let cases = [
        ("", body(&plain, &[(AGENT, 1), (CUSTOMER, 1)]), "other voices"),
        ("", body(&plain, &[("1@example.org", 1), (CUSTOMER, 2), (AGENT, 3)]), "several participants"),
        ("", body(&plain.replace("RTP/AVP", "RTP/SAVP"), &PARTIES), "SRTP"),
        ("", body(&plain.replace("0 8 9 ", ""), &PARTIES), "codec"),
        ("", body(&plain, &PARTIES).replace("</recording>", ""), "XML"),
        (twice, body(&plain, &PARTIES), "differ"),
    ];
    for (place, (headers, body, cause)) in cases.iter().enumerate() {
        let id = format!("doubt-{place}");
        let refusal = Recorder::udp(LOOPBACK, &served.siprec, &id).await.request("INVITE", headers, body).await;
        assert!(refusal.status() == 488 && refusal.0.contains(cause), "{}", refusal.0);
        assert!(client.watch(&id).await.alert().await.detail.contains(cause));
    }

    let mut recorder = Recorder::udp(LOOPBACK, &served.siprec, "conference").await;
    assert_eq!(recorder.invite(&PARTIES).await.status(), 200);
    assert_eq!(recorder.invite(&[(AGENT, 2), (CUSTOMER, 2)]).await.status(), 488);
    assert!(recorder.dismissed().await.0.contains("other voices"));
    assert!(client.watch("conference").await.alert().await.detail.contains("other voices"));
}

#[tokio::test(flavor = "multi_thread")]
async fn strangers_are_ignored_ports_are_bounded_and_a_silent_call_is_ended() {
    let port = free_address().port() / 2 * 2;
    let (_deployment, served, client) =
        serve(&["--siprec-ports", &format!("{port}-{port}"), "--siprec-timeout-seconds", "3"]).await;
    Recorder::udp("127.0.0.2", &served.siprec, "stranger")
        .await
        .send("INVITE", "", &body(&offer("sendonly"), &PARTIES))
        .await;
    eventually(async || served.metric(r#"refusals_total{cause="access"}"#) == 1.0).await;

    let dial = async |id| Recorder::udp(LOOPBACK, &served.siprec, id).await;
    assert_eq!(dial("probe").await.request("OPTIONS", "", "").await.status(), 200);
    assert_eq!(dial("timer").await.request("INVITE", "Require: timer\r\n", "").await.status(), 420);
    let mut silent = dial("silent").await;
    assert_eq!(
        [silent.invite(&PARTIES).await.status(), dial("second").await.invite(&PARTIES).await.status()],
        [200, 503]
    );
    silent.dismissed().await;
    assert_eq!(client.watch("silent").await.decision().await.reason(), Reason::TimedOut);

    let mut hasty = dial("hasty").await;
    hasty.send("INVITE", "", &body(&offer("sendonly"), &PARTIES)).await;
    assert_eq!(hasty.response_to("INVITE").await.status(), 200);
    hasty.hang_up().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_earlier_calls_audio_that_still_comes_lets_no_impostor_in() {
    let port = free_address().port() / 2 * 2;
    let (_deployment, served, client) = serve(&["--siprec-ports", &format!("{port}-{port}")]).await;
    let [holder, impostor] =
        [(1, "allison-2"), (2, "impostor")].map(|(ssrc, name)| Rtp::new(ssrc).packets(0, &mulaw(&on_the_line(name))));
    let (port, mut first) = (([127, 0, 0, 1], port).into(), Recorder::udp(LOOPBACK, &served.siprec, "first").await);
    let stale = holder.iter().cycle().take(10_000).cloned().collect::<Vec<_>>();
    tokio::select! {
        biased;
        () = play(LOOPBACK, port, &stale) => panic!("no answer"),
        answer = first.invite(&PARTIES) => assert_eq!(answer.status(), 503),
    }

    let mut second = Recorder::udp(LOOPBACK, &served.siprec, "second").await;
    assert_eq!(second.invite(&PARTIES).await.status(), 200);
    tokio::join!(biased; play(LOOPBACK, port, &holder), play(LOOPBACK, port, &impostor));
    assert!(second.dismissed().await.0.contains("two senders"));
    assert!(client.decisions("second").await.iter().all(|decision| decision.outcome() != Outcome::Accept));
}

#[test]
fn settings_that_leave_the_caller_or_the_audio_unguarded_are_refused() {
    let deployment = Deployment::embedded();
    let refused = |flags: &[&str], cause| run(deployment.command(&["serve"]).args(flags)).assert_error(cause);
    refused(&FLAGS[..2], "--siprec-peers");
    refused(&FLAGS, "--siprec-caller-label");
    let everywhere = [&["--siprec", "0.0.0.0:0"], &FLAGS[2..], &BY_ADDRESS].concat();
    refused(&everywhere, "--siprec-public-ip");
    refused(&[&everywhere[..], &["--siprec-public-ip", LOOPBACK]].concat(), "tunnel");
}

/// A capture of `packets`, 20 ms apart, in the pcap format. SIPp rewrites the addresses.
fn capture(packets: &[Vec<u8>]) -> Vec<u8> {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let mut file = words(&[0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, 1]);
    for (place, packet) in (0..).zip(packets) {
        let length = |headers: u16| (headers + packet.len() as u16).to_be_bytes();
        let ip = [&[0x45, 0][..], &length(28), &[0, 0, 0, 0, 64, 17], &[0; 10]].concat();
        let frame = [&[0; 12][..], &[8, 0], &ip, &[15, 160, 15, 160], &length(8), &[0, 0], packet].concat();
        file.extend(words(&[1 + place / 50, place % 50 * 20_000, frame.len() as u32, frame.len() as u32]));
        file.extend(frame);
    }
    file
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs SIPp, and the right to open raw sockets"]
async fn sipps_calls_end_as_over_grpc_even_with_packets_lost_and_reordered() {
    let (deployment, served, client) = serve(&[]).await;
    let call = async |caller: &str, transport: &str, spoilt: f64| {
        let (speech, id, mut random) =
            (on_the_line(caller), format!("{caller}-{transport}"), ChaCha8Rng::seed_from_u64(1));
        let mut packets = Rtp::new(1).packets(0, &mulaw(&speech));
        packets.retain(|_| !random.random_bool(spoilt));
        (3..packets.len()).filter(|_| random.random_bool(spoilt)).for_each(|place| packets.swap(place, place - 3));
        let folder = deployment.path().join(&id);
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("caller.pcap"), capture(&packets)).unwrap();

        let mut sipp = Command::new("sipp");
        sipp.current_dir(folder).args([
            &served.siprec,
            "-sf",
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/siprec.xml"),
        ]);
        sipp.args(["-i", LOOPBACK, "-ci", LOOPBACK, "-p", &free_address().port().to_string(), "-t", transport]);
        sipp.args([
            "-cid_str", &id, "-key", "account", "allison", "-d", "8500", "-m", "1", "-timeout", "60", "-nostdin",
        ]);
        tokio::task::spawn_blocking(move || run(&mut sipp).succeeded()).await.unwrap();
        let (heard, expected) = (client.watch(&id).await.decision().await, client.decide("allison", &speech).await);
        assert_eq!(heard.reason(), expected.reason(), "{id}");
        assert!(spoilt > 0.0 || (heard.log_likelihood_ratio - expected.log_likelihood_ratio).abs() < 1e-3);
        heard.outcome()
    };
    let both = async |caller| tokio::join!(call(caller, "t1", 0.0), call(caller, "u1", 0.03));
    let (genuine, impostor) = tokio::join!(both("allison-2"), both("impostor"));
    assert_eq!([genuine, impostor], [(Outcome::Accept, Outcome::Accept), (Outcome::Reject, Outcome::Reject)]);
}
