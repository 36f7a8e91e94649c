//! Streaming speaker verification for call centres. `docs/design.md` has a map of these modules.

pub mod audio;
pub mod bundle;
pub mod call;
pub mod cli;
pub mod decision;
pub mod embedding;
pub mod evaluation;
pub mod features;
pub mod gmm;
pub mod ids;
pub mod server;
mod simd;
pub mod store;
pub mod training;
