//! The log of every decision and change. It holds no audio.

pub mod entry;
pub mod events;
pub mod ids;
