//! Calls by Genesys's AudioHook and by Asterisk's WebSocket, over real sockets.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tungstenite::Message;
use voicegate::server::api::{Decision, Outcome};

use crate::support::deployment::Deployment;
use crate::support::genesys::{Genesys, KEY, SECRET};
use crate::support::process::{Served, run};
use crate::support::sounds::{SECOND, mulaw, on_the_line};
use crate::support::web::{Socket, open_socket, text};

const PASSWORD: &str = "long enough to be a password";
const ALL_OFFERS: [&[&str]; 3] = [&["external", "internal"], &["internal"], &["external"]];
const CALLERS: [(&str, Outcome); 2] = [("allison-2", Outcome::Accept), ("impostor", Outcome::Reject)];

struct Both {
    served: Served,
    key: String,
    /// What gRPC decides for each of the callers.
    expected: Vec<Decision>,
    _deployment: Deployment,
}

impl Both {
    async fn serve() -> Self {
        let (deployment, mut expected) = (Deployment::new().await, Vec::new());
        let (_first, client) = deployment.serve_allison(&["--detect-replay=false"]).await;
        for (caller, outcome) in CALLERS {
            expected.push(client.decide("allison", &on_the_line(caller)).await);
            assert_eq!(expected.last().unwrap().outcome(), outcome);
        }
        let key = deployment.new_key("desk", "admin");
        let mut command =
            deployment.command(&["serve", "--detect-replay=false", "--audiohook-key", KEY, "--asterisk-user", "pbx"]);
        command.envs([("VOICEGATE_AUDIOHOOK_SECRET", SECRET), ("VOICEGATE_ASTERISK_PASSWORD", PASSWORD)]);
        Self { served: Served::start(&mut command), key, expected, _deployment: deployment }
    }

    fn calls(&self, words: &[&str]) -> Value {
        run(self.served.client(&[&["calls"], words].concat()).env("VOICEGATE_API_KEY", &self.key))
            .objects()
            .pop()
            .unwrap()
    }

    fn assert_ended_as(&self, call: &str, expected: &Decision) {
        let seen = self.calls(&["watch", call]);
        assert_eq!(seen["outcome"] == "accept", expected.outcome() == Outcome::Accept);
        assert!((seen["score"].as_f64().unwrap() - f64::from(expected.log_likelihood_ratio)).abs() < 1e-3);
    }

    async fn dial_as_asterisk(&self, password: &str) -> Result<Socket, u16> {
        let credentials = format!("Basic {}", BASE64_STANDARD.encode(format!("pbx:{password}")));
        open_socket(
            &self.served.http,
            "/asterisk",
            &[("authorization", &credentials), ("sec-websocket-protocol", "media")],
        )
        .await
    }
}

async fn say(socket: &mut Socket, audio: &[u8]) {
    for piece in audio.chunks(1600) {
        socket.send(Message::binary(piece.to_vec())).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn audiohook_calls_end_as_over_grpc_and_only_the_external_channel_is_heard() {
    let both = Both::serve().await;
    let [holder, impostor] = CALLERS.map(|(caller, _)| mulaw(&on_the_line(caller)));

    both.calls(&["register", "first", "allison"]);
    let mut genesys = Genesys::dial(&both.served.http, SECRET).await.unwrap();
    genesys.open("first", &ALL_OFFERS, json!({})).await;
    assert_eq!(genesys.expect("opened").await["media"][0]["channels"], json!(["external"]));
    say(&mut genesys.socket, &holder[..SECOND]).await;
    for kind in ["paused", "resumed", "discarded", "ping"] {
        genesys.send(kind, json!({"start": "PT1S", "discarded": "PT5S"})).await;
    }
    genesys.expect("pong").await;
    say(&mut genesys.socket, &holder[SECOND..]).await;
    genesys.close().await;
    both.assert_ended_as("first", &both.expected[0]);

    let mut genesys = Genesys::dial(&both.served.http, SECRET).await.unwrap();
    genesys.open("second", &[&["internal", "external"]], json!({"speaker_id": "allison", "continuous": false})).await;
    genesys.expect("opened").await;
    say(
        &mut genesys.socket,
        &holder.iter().zip(&impostor).flat_map(|(&agent, &caller)| [agent, caller]).collect::<Vec<_>>(),
    )
    .await;
    genesys.close().await;
    both.assert_ended_as("second", &both.expected[1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn audiohook_answers_a_probe_and_refuses_what_it_cannot_trust() {
    let both = Both::serve().await;
    assert_eq!(Genesys::dial(&both.served.http, "b3RoZXI=").await.err(), Some(403));
    assert_eq!(open_socket(&both.served.http, "/audiohook", &[("x-api-key", KEY)]).await.err(), Some(403));
    let open = async |conversation, offers| {
        let mut genesys = Genesys::dial(&both.served.http, SECRET).await.unwrap();
        genesys.open(conversation, offers, json!({})).await;
        genesys
    };

    let mut probe = open("00000000-0000-0000-0000-000000000000", &ALL_OFFERS[..]).await;
    probe.expect("opened").await;
    probe.close().await;
    assert_eq!(both.served.metric(r#"calls_total{transport="audiohook"}"#), 0.0);

    let mut skipping = open("skipping", &ALL_OFFERS).await;
    skipping.expect("opened").await;
    skipping.sent += 1;
    skipping.send("ping", json!({})).await;
    for (mut genesys, call, cause) in
        [(skipping, "skipping", "sequence"), (open("agent", &ALL_OFFERS[1..2]).await, "agent", "external")]
    {
        assert!(genesys.expect("disconnect").await["info"].as_str().unwrap().contains(cause));
        genesys.close().await;
        assert!(both.calls(&["watch", call])["detail"].as_str().unwrap().contains(cause));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn asterisks_calls_take_their_claim_from_a_variable_and_need_the_password() {
    let both = Both::serve().await;
    assert_eq!(both.dial_as_asterisk("a guess").await.err(), Some(401));
    for ((caller, _), expected) in CALLERS.iter().zip(&both.expected) {
        let variables = json!({"VOICEGATE_SPEAKER_ID": "allison", "VOICEGATE_CALL_ID": caller, "SPEAKER_ID": "june"});
        let mut socket = both.dial_as_asterisk(PASSWORD).await.unwrap();
        let start =
            json!({"event": "MEDIA_START", "channel_id": "1.2", "format": "ulaw", "channel_variables": variables});
        socket.send(text(start)).await.unwrap();
        socket.send(text(json!({"event": "DTMF_END", "channel_id": "1.2", "digit": "1"}))).await.unwrap();
        say(&mut socket, &mulaw(&on_the_line(caller))).await;
        socket.close(None).await.unwrap();
        socket.count().await;
        both.assert_ended_as(caller, expected);
    }
}
