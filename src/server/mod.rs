//! The daemon: the API over gRPC and HTTP, telephony adapters, access, limits, metrics and reloading.

mod access;
mod adapters;
pub mod api;
mod compute;
mod config;
mod daemon;
mod error;
mod http;
mod http_client;
mod messages;
mod models;
mod preflight;
mod readiness;
mod setting_values;
mod telemetry;
#[cfg(test)]
mod tests;
mod trainer;
mod verifier;
mod webhook;

pub use access::guard::NOTE_HEADER;
pub use access::tls::TlsFiles;
pub use adapters::adapter::Adapter;
pub use adapters::{AdapterSettings, AudioSocket};
pub use compute::{blocking_threads, cores};
pub use config::{Config, DAY, DEFAULT_AUDIT_DAYS, DEFAULT_EXPIRY_DAYS, DEFAULT_WATCHLIST_RATE, Limits, Role, Signals};
pub use daemon::Daemon;
pub use error::ServerError;
pub use http::listener::CONNECTION_WINDOW_BYTES;
pub use http_client::http_client;
pub use setting_values::{parse_address, read_secret, read_text};
pub use webhook::Webhook;
