//! One module for each command.

pub mod agents;
pub mod audit;
pub mod bundles;
pub mod calls;
pub mod decisions;
pub mod demo;
pub mod enroll;
pub mod eval;
pub mod events;
pub mod jobs;
pub mod keys;
pub mod load;
pub mod retention;
pub mod serve;
pub mod speakers;
pub mod store;
pub mod train;
pub mod verify;
pub mod watchlist;
