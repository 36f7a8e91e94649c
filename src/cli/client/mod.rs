//! Talks to a daemon over gRPC, and to a model hub.

pub mod connection;
pub mod download;
pub mod recording;
pub mod voice;
