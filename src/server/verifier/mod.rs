//! The `Verifier` service, and the life of a call from admission to its stored decision.

pub mod calls;
pub mod client;
pub mod feed;
pub mod fingerprints;
pub mod held_speech;
pub mod lifecycle;
pub mod notifier;
pub mod recorder;
pub mod registration;
pub mod service;
pub mod session;
pub mod steering;
pub mod terms;
pub mod timeouts;
pub mod watching;
