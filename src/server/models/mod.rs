//! The bundles and voiceprints that are held in memory.

pub mod active;
pub mod loaded;
