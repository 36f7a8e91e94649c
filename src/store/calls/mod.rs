//! What is stored about calls: attempts, decisions, registrations and held speech.

pub mod alerts;
pub mod attempts;
pub mod context;
pub mod decisions;
pub mod held_speech;
pub mod phone_calls;
