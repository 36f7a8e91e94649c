//! Bundles, and the jobs and networks that make them.

pub mod jobs;
pub mod networks;
pub mod versions;
