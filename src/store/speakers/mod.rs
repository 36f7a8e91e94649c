//! Enrolled speakers, known fraudsters and agents: their speech, voiceprints and erasure.

pub mod enrolled;
pub mod enrolling;
pub mod erasure;
pub mod export;
pub mod fingerprints;
pub mod lists;
pub mod pool;
pub mod records;
pub mod sample;
pub mod tombstones;
pub mod voiceprints;
