//! Simulated lines, words and deployments, which models are fitted and calibrated on.

pub mod deployment;
pub mod line;
mod vocabulary;
