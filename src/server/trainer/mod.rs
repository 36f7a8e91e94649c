//! The `Trainer` service, and the work that a trainer does in the background.

mod audit;
mod bundles;
mod candidate;
mod comparisons;
mod coverage;
mod downloads;
mod enrolment;
mod erasures;
mod export;
mod jobs;
mod lists;
mod rebuilds;
mod retention;
mod review;
mod runner;
mod schedule;
mod search;
mod service;
mod speakers;
pub mod state;
mod uploads;
