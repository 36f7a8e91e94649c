//! Reads the kinds of value that the settings of the daemon, its adapters and its clients have in common.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::Context;

/// Takes a host name as well as an IP address.
pub fn parse_address(text: &str) -> std::io::Result<SocketAddr> {
    let first = std::net::ToSocketAddrs::to_socket_addrs(text)?.min();
    first.ok_or_else(|| std::io::ErrorKind::AddrNotAvailable.into())
}

/// Reads a text file, with or without a byte-order mark.
pub fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into())
}

/// Reads a secret from `file`, or else from `variable`. It is never a flag, since other users can read those.
pub fn read_secret(file: Option<&Path>, variable: &str) -> anyhow::Result<Option<String>> {
    let read = |path: &Path| read_text(path).with_context(|| path.display().to_string());
    let text = file.map(read).transpose()?.or_else(|| std::env::var(variable).ok());
    Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}
