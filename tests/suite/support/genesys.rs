//! Genesys Cloud's end of an AudioHook session, written from its maker's description.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{SinkExt, StreamExt};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use uuid::Uuid;

use super::web::{Socket, open_socket, text};

pub const KEY: &str = "call-centre";
pub const SECRET: &str = "c2l4dGVlbiBieXRlcyBvciBzbw==";

pub struct Genesys {
    pub socket: Socket,
    id: String,
    pub sent: u64,
    received: u64,
}

impl Genesys {
    /// Fails with the HTTP status.
    pub async fn dial(address: &str, secret: &str) -> Result<Self, u16> {
        let (id, created) = (Uuid::new_v4().to_string(), std::time::UNIX_EPOCH.elapsed().unwrap().as_secs());
        let ids =
            ["audiohook-organization-id", "audiohook-session-id", "audiohook-correlation-id"].map(|name| (name, &*id));
        let signed =
            [&[("@request-target", "/audiohook"), ("@authority", address), ("x-api-key", KEY)][..], &ids].concat();
        let names = signed.iter().map(|(name, _)| format!("{name:?}")).collect::<Vec<_>>().join(" ");
        let input = format!(r#"({names});keyid="{KEY}";nonce="{id}";alg="hmac-sha256";created={created}"#);
        let lines: String = signed.iter().map(|(name, value)| format!("{name:?}: {value}\n")).collect();
        let mac = Hmac::<sha2::Sha256>::new_from_slice(&BASE64_STANDARD.decode(secret).unwrap()).unwrap();
        let signature = mac.chain_update(format!(r#"{lines}"@signature-params": {input}"#)).finalize().into_bytes();
        let (input, signature) = (format!("sig1={input}"), format!("sig1=:{}:", BASE64_STANDARD.encode(signature)));
        let headers = [&signed[2..], &[("signature-input", &*input), ("signature", &*signature)]].concat();
        Ok(Self { socket: open_socket(address, "/audiohook", &headers).await?, id, sent: 0, received: 0 })
    }

    pub async fn send(&mut self, kind: &str, parameters: Value) {
        self.sent += 1;
        let message = json!({
            "version": "2", "id": self.id, "type": kind, "seq": self.sent, "serverseq": self.received, "position": "PT0S",
            "parameters": parameters,
        });
        self.socket.send(text(message)).await.unwrap();
    }

    /// The parameters of the next message, which must be of this kind and in sequence.
    pub async fn expect(&mut self, kind: &str) -> Value {
        let reply: Value = serde_json::from_slice(&self.socket.next().await.unwrap().unwrap().into_data()).unwrap();
        self.received += 1;
        let head = json!([reply["type"], reply["id"], reply["seq"], reply["clientseq"]]);
        assert_eq!(head, json!([kind, self.id, self.received, self.sent]), "{reply}");
        reply["parameters"].clone()
    }

    /// Offers mu-law with each of these sets of channels.
    pub async fn open(&mut self, conversation: &str, offers: &[&[&str]], custom_config: Value) {
        let offer = |channels| json!({"type": "audio", "format": "PCMU", "channels": channels, "rate": 8000});
        let media: Vec<_> = offers.iter().map(offer).collect();
        self.send("open", json!({"conversationId": conversation, "media": media, "customConfig": custom_config})).await;
    }

    pub async fn close(mut self) {
        self.send("close", json!({"reason": "end"})).await;
        self.expect("closed").await;
    }
}
