//! The log of every decision and change. It holds no audio.

pub mod actor;
pub mod deliveries;
pub mod entry;
pub mod events;
pub mod feed;
pub mod ids;
