//! Reads the model files that commands are given, and names the file in any error.

use std::io::Read;
use std::path::Path;

use anyhow::Context;

use crate::bundle::BundleFile;
use crate::engine::network::{LARGEST_NETWORK_BYTES, Network};

pub fn read_network(path: &Path) -> anyhow::Result<Network> {
    let read = || {
        let mut onnx = Vec::new();
        std::fs::File::open(path)?.take(LARGEST_NETWORK_BYTES as u64 + 1).read_to_end(&mut onnx)?;
        anyhow::Ok(Network::try_from(bytes::Bytes::from(onnx))?)
    };
    read().with_context(|| path.display().to_string())
}

pub fn read_bundle(path: &Path) -> anyhow::Result<BundleFile> {
    BundleFile::read(path).with_context(|| path.display().to_string())
}
