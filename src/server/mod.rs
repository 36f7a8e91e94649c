//! The daemon: the API over gRPC and HTTP, telephony adapters, access, limits, metrics and reloading.

mod access;
mod adapters;
pub mod api;
mod compute;
mod config;
mod daemon;
mod error;
mod http;
mod messages;
mod models;
mod readiness;
mod telemetry;
mod trainer;
mod verifier;

pub use access::tls::TlsFiles;
pub use compute::{blocking_threads, cores};
use compute::{compute, compute_slowly};
pub use config::{
    Config, DAY, Limits, Role, Signals, TwilioAccount, USUAL_AUDIT_DAYS, USUAL_EXPIRY_DAYS, USUAL_WATCHLIST_RATE,
};
pub use daemon::Daemon;
pub use error::ServerError;
pub use http::listener::CONNECTION_WINDOW_BYTES;
