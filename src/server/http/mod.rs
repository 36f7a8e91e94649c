//! The listener that both addresses use, and what the HTTP address serves.

pub mod console;
pub mod decoding;
pub mod errors;
pub mod gateway;
pub mod grpc_messages;
mod large_messages;
pub mod listener;
pub mod routes;
