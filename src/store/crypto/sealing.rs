//! Encrypts a value together with the number of its layout.
//!
//! A sealed value is a header, a random nonce and the ciphertext. The header is [`MAGIC`] and the layout's number, as
//! a little-endian `u16`. It is authenticated after the purpose, so a value cannot be passed off as another layout.

use chacha20poly1305::XNonce;
use chacha20poly1305::aead::{Aead, Generate, Payload};

use super::key::Key;
use super::purpose::Purpose;
use crate::store::error::StoreError;

/// A value without a header starts with its nonce, which equals this once in 2^64 times.
const MAGIC: &[u8; 8] = b"vgsealed";
const NONCE_BYTES: usize = 24;

/// The layout of values from schema 1, which have no header.
pub const UNVERSIONED: u16 = 0;

/// A value that can be stored encrypted. `formats` has the implementations.
pub trait Sealable: Sized {
    /// The layout that [`Self::encode`] writes.
    const LAYOUT: u16;

    fn encode(&self) -> Vec<u8>;

    /// Returns `None` for a layout that is not read, and for bytes that do not fit it.
    fn decode(layout: u16, bytes: &[u8]) -> Option<Self>;
}

impl Key {
    pub fn seal<T: Sealable>(&self, purpose: Purpose, value: &T) -> Vec<u8> {
        let (header, nonce) = ([&MAGIC[..], &T::LAYOUT.to_le_bytes()].concat(), XNonce::generate());
        let payload = Payload { msg: &value.encode(), aad: &associated_data(purpose, &header) };
        let ciphertext = self.cipher().encrypt(&nonce, payload).expect("far below the cipher's limit");
        [&header, &nonce[..], &ciphertext].concat()
    }

    pub fn open<T: Sealable>(&self, purpose: Purpose, sealed: &[u8]) -> Result<T, StoreError> {
        let (layout, body) = match sealed.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) {
            Some((layout, body)) => (u16::from_le_bytes(*layout), body),
            None => (UNVERSIONED, sealed),
        };
        let aad = &associated_data(purpose, &sealed[..sealed.len() - body.len()]);
        let opened = body.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, msg)| {
            T::decode(layout, &self.cipher().decrypt(nonce.into(), Payload { msg, aad }).ok()?)
        });
        opened.ok_or(StoreError::Damaged("encrypted value"))
    }
}

fn associated_data(purpose: Purpose, header: &[u8]) -> Vec<u8> {
    [&purpose.to_bytes(), header].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PURPOSE: Purpose = Purpose::Speech { speaker: "ada" };

    /// Takes any layout, so that only the cipher can refuse it.
    #[derive(Debug, PartialEq)]
    struct Raw {
        layout: u16,
        bytes: Vec<u8>,
    }

    impl Sealable for Raw {
        const LAYOUT: u16 = 7;

        fn encode(&self) -> Vec<u8> {
            self.bytes.clone()
        }

        fn decode(layout: u16, bytes: &[u8]) -> Option<Self> {
            Some(Self { layout, bytes: bytes.into() })
        }
    }

    #[test]
    fn a_value_opens_only_with_its_own_header_and_purpose() {
        let (key, value) = (Key::random(), Raw { layout: 7, bytes: b"speech".into() });
        let sealed = key.seal(PURPOSE, &value);
        assert!(sealed.starts_with(b"vgsealed\x07\x00"));
        assert_eq!(key.open::<Raw>(PURPOSE, &sealed).unwrap(), value);

        assert!(key.open::<Raw>(Purpose::Speech { speaker: "eve" }, &sealed).is_err());
        for header in [&b"vgsealed\x08\x00"[..], b"vgsealed\x00\x00", b""] {
            assert!(key.open::<Raw>(PURPOSE, &[header, &sealed[10..]].concat()).is_err());
        }
        assert!((0..sealed.len()).all(|length| key.open::<Raw>(PURPOSE, &sealed[..length]).is_err()));
    }

    #[test]
    fn a_value_without_a_header_opens_as_unversioned() {
        let (key, nonce) = (Key::random(), XNonce::generate());
        let ciphertext = key.cipher().encrypt(&nonce, Payload { msg: b"speech", aad: b"\x01\x03ada" }).unwrap();
        let opened: Raw = key.open(PURPOSE, &[&nonce[..], &ciphertext].concat()).unwrap();
        assert_eq!(opened, Raw { layout: UNVERSIONED, bytes: b"speech".into() });
    }
}
