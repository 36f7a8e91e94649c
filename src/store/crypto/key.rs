//! A 256-bit key for XChaCha20-Poly1305.

use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Generate, KeyInit};
use sha2::{Digest, Sha256};

#[derive(Clone)]
pub struct Key(pub [u8; 32]);

/// A new master key, as it is written in a key file.
pub fn new_key_text() -> String {
    hex::encode(Key::random().0)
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

    pub(super) fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new((&self.0).into())
    }
}
