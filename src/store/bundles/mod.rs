//! Bundles, and the jobs and networks that make them.

pub mod jobs;
pub mod networks;
pub mod own_rates;
pub mod starters;
pub mod versions;
