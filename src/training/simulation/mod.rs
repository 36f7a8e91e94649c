//! Simulated conditions, words and deployments, which models are fitted and calibrated on.

mod background;
mod channel;
mod codec;
mod condition;
pub mod deployment;
mod effects;
pub mod setup;
mod signal;
mod vocabulary;

pub use channel::telephone_band;
pub use condition::{Condition, Kind};
pub use effects::paced;
