//! Fits bundles from a corpus, or from a deployment's own speakers.

mod adaptation;
mod corpus;
mod error;
mod held_out;
mod network;
mod nuisance;
mod pipeline;
mod recipe;
mod run;
mod simulation;
mod ubm;

pub use adaptation::{adapt, calibrate_on_enrolled};
pub use corpus::Corpus;
pub use error::TrainingError;
pub use held_out::HeldOutSpeaker;
pub use network::{Calibration, Uncalibrated};
pub use pipeline::{Trained, train};
pub use recipe::Recipe;
pub use run::{MIXTURES, Progress, TrainingSettings};
pub use simulation::deployment::Utterance;
