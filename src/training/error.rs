//! Why training can fail.

use crate::audio::FileError;
use crate::decision::FitError;
use crate::engine::gmm::InvalidGmm;

#[derive(Debug, thiserror::Error)]
pub enum TrainingError {
    #[error("cannot read the corpus: {0}")]
    Folder(std::io::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}")]
    TooSmall(String),
    #[error("{} holds no copy of the corpus: the layout is CONDITION/SPEAKER/RECORDING, with the corpus's speakers", .0.display())]
    NoCopies(std::path::PathBuf),
    #[error("the speech is too uniform to fit a mixture")]
    Uniform(#[from] InvalidGmm),
    #[error(transparent)]
    Decision(#[from] FitError),
}
