//! Measures a bundle on a trial list, on past calls or on a deployment's own speakers, with the same pieces that a live call uses.

mod comparison;
mod lists;
mod own_calls;
mod own_rate;
pub mod paper;
mod pilot;
mod plots;
mod report;
mod resampling;
mod run;
mod strangers;
mod summary;

use std::path::PathBuf;

pub use comparison::{Comparison, Measurement};
pub use lists::{Audio, TrialList, TrialPaths};
pub use own_calls::{FEWEST_PEOPLE, OwnSpeaker, play_impostors, speech_for_a_call};
pub use own_rate::{ImpostorTrial, ImpostorTrials};
pub use pilot::{PastCall, Person, enrol_agents, pilot};
pub use report::{Run, report};
pub use resampling::Estimate;
pub use run::{FailureToEnrol, Results, Setting, TrialResult, evaluate};
pub use strangers::{Stranger, strangers};
pub use summary::{CallSummary, Summary, SystemScores, SystemSummary};

use crate::audio::FileError;

#[derive(Debug, thiserror::Error)]
pub enum EvaluationError {
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}, line {line}: {problem}", path.display())]
    Line { path: PathBuf, line: usize, problem: String },
    #[error("{} holds no trials", .0.display())]
    NoTrials(PathBuf),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0} holds no speech to train a model on")]
    NoSpeech(String),
    #[error("there is no system called {name}; the bundle has {known}")]
    UnknownSystem { name: String, known: String },
}
