//! Encrypts biometric data at rest, with XChaCha20-Poly1305.

use chacha20poly1305::aead::{Aead, Generate, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::store::StoreError;

const NONCE_BYTES: usize = 24;

/// What a sealed value is for. It opens for that alone, so a row copied to another speaker is useless.
#[derive(Serialize)]
pub enum Purpose<'a> {
    SpeakerKey { speaker: &'a str },
    Speech { speaker: &'a str },
    Voiceprint { speaker: &'a str, bundle: &'a str },
    Fingerprint { speaker: &'a str },
    FraudsterKey { fraudster: &'a str },
    HeldSpeechKey { piece: &'a str },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Key([u8; 32]);

/// A new master key, as it is written in a key file.
pub fn new_key_text() -> String {
    hex::encode(Key::random().0)
}

fn encoded(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    postcard::to_stdvec(value).expect("stored values serialise")
}

impl Key {
    pub fn random() -> Self {
        Self(chacha20poly1305::Key::generate().into())
    }

    pub fn from_text(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }

    /// Names the key without revealing it.
    pub fn id(&self) -> String {
        hex::encode(&Sha256::new_with_prefix("voicegate key id").chain_update(self.0).finalize()[..8])
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new((&self.0).into())
    }

    pub fn seal(&self, purpose: Purpose, value: &(impl Serialize + ?Sized)) -> Vec<u8> {
        let nonce = XNonce::generate();
        let sealed = self.cipher().encrypt(&nonce, Payload { msg: &encoded(value), aad: &encoded(&purpose) });
        [&nonce[..], &sealed.expect("far below the cipher's limit")].concat()
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: Purpose, sealed: &[u8]) -> Result<T, StoreError> {
        let opened = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, msg)| {
            let plain = self.cipher().decrypt(nonce.into(), Payload { msg, aad: &encoded(&purpose) }).ok()?;
            postcard::from_bytes(&plain).ok()
        });
        opened.ok_or(StoreError::Damaged("encrypted value"))
    }
}
