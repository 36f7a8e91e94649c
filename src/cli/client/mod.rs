//! Talks to a daemon over gRPC.

pub mod connection;
pub mod recording;
pub mod voices;
