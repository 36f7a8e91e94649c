//! The bundle file: a magic string, a format number, a SHA-256 checksum, and the bundle in postcard.

use std::fmt;
use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::contents::Bundle;
use super::formats::{self, FORMAT};

const MAGIC: &[u8; 16] = b"voicegate bundle";
pub const LARGEST_BUNDLE_BYTES: usize = 256 << 20;

static STARTER: &[u8] = include_bytes!("../../assets/starter.bundle");

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("this is not a Voicegate bundle")]
    NotABundle,
    #[error("the bundle has format {0}, and this Voicegate reads formats up to {FORMAT}")]
    Incompatible(u32),
    #[error("the bundle is corrupt: {0}")]
    Corrupt(&'static str),
    #[error("the bundle is larger than the limit of {} MiB", LARGEST_BUNDLE_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// The start of a bundle's checksum, in hexadecimal. Equal bundles have equal versions.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct BundleVersion(pub String);

impl fmt::Display for BundleVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A bundle that has passed every check, with the bytes that it came from.
pub struct BundleFile {
    bytes: Bytes,
    version: BundleVersion,
    bundle: Bundle,
}

impl Deref for BundleFile {
    type Target = Bundle;

    fn deref(&self) -> &Bundle {
        &self.bundle
    }
}

impl BundleFile {
    /// The bundle that is compiled in.
    pub fn starter() -> Self {
        Self::decode(Bytes::from_static(STARTER)).expect("the starter bundle is valid")
    }

    pub fn encode(bundle: &Bundle) -> Vec<u8> {
        let body = postcard::to_vec(bundle).expect("a bundle serialises");
        [MAGIC.as_slice(), &FORMAT.to_le_bytes(), &Sha256::digest(&body), &body].concat()
    }

    pub fn read(path: &Path) -> Result<Self, BundleError> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(LARGEST_BUNDLE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Self::decode(bytes.into())
    }

    pub fn decode(bytes: Bytes) -> Result<Self, BundleError> {
        let cut_short = || BundleError::Corrupt("it is cut short");
        let rest = bytes.strip_prefix(MAGIC).ok_or(BundleError::NotABundle)?;
        if bytes.len() > LARGEST_BUNDLE_BYTES {
            return Err(BundleError::TooLarge);
        }
        let (format, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
        let format = u32::from_le_bytes(*format);
        let read = formats::reader(format).ok_or(BundleError::Incompatible(format))?;
        let (checksum, body) = rest.split_first_chunk::<32>().ok_or_else(cut_short)?;
        if Sha256::digest(body)[..] != checksum[..] {
            return Err(BundleError::Corrupt("its checksum does not match"));
        }
        let bundle = read(body).filter(Bundle::is_valid);
        let bundle = bundle.ok_or(BundleError::Corrupt("its models do not fit together"))?;
        let version = BundleVersion(hex::encode(&checksum[..8]));
        Ok(Self { version, bundle, bytes })
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn version(&self) -> &BundleVersion {
        &self.version
    }
}
