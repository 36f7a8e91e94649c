//! Encrypts biometric data at rest, with XChaCha20-Poly1305.

use std::io::{Error, ErrorKind, Write};
use std::path::Path;

use chacha20poly1305::aead::{Aead, Generate, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::StoreError;

const NONCE_BYTES: usize = 24;

/// What a sealed value is for. It opens for that alone, so a row copied to another speaker is useless.
#[derive(Serialize)]
pub enum Purpose<'a> {
    KeyCheck,
    Speech { speaker: &'a str },
    Voiceprint { speaker: &'a str, bundle: &'a str },
}

pub struct Key(XChaCha20Poly1305);

fn encoded(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    postcard::to_stdvec(value).expect("stored values serialise")
}

impl Key {
    pub fn read(path: &Path) -> std::io::Result<Self> {
        let cipher = XChaCha20Poly1305::new_from_slice(&std::fs::read(path)?);
        cipher.map(Self).map_err(|_| Error::new(ErrorKind::InvalidData, "a key file holds exactly 32 bytes"))
    }

    /// Writes a new key that only this user can read, and has it on disk before anything is sealed with it.
    pub fn create(path: &Path) -> std::io::Result<Self> {
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&chacha20poly1305::Key::generate())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        std::fs::File::open(folder)?.sync_all()?;
        Self::read(path)
    }

    pub fn seal(&self, purpose: Purpose, value: &(impl Serialize + ?Sized)) -> Vec<u8> {
        let nonce = XNonce::generate();
        let sealed = self.0.encrypt(&nonce, Payload { msg: &encoded(value), aad: &encoded(&purpose) });
        [&nonce[..], &sealed.expect("far below the cipher's limit")].concat()
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: Purpose, sealed: &[u8]) -> Result<T, StoreError> {
        let opened = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, msg)| {
            let plain = self.0.decrypt(nonce.into(), Payload { msg, aad: &encoded(&purpose) }).ok()?;
            postcard::from_bytes(&plain).ok()
        });
        opened.ok_or(StoreError::Damaged("encrypted value"))
    }
}
