//! What the trainer's methods and background tasks share.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::server::config::Config;
use crate::server::error::ServerError;
use crate::server::models::active::Models;
use crate::store::Store;

/// Uploads at once are limited, since each may hold half an hour of audio, or a bundle.
pub const MOST_UPLOADS: u32 = 64;

pub type Reply<T> = Result<T, ServerError>;

pub struct TrainerService {
    pub(super) store: Arc<Store>,
    pub(super) models: Arc<Models>,
    pub(super) config: Config,
    /// The configured root, made canonical so that a job's folder can be checked against it.
    pub(super) corpus_root: Option<PathBuf>,
    pub(super) uploads: Semaphore,
}

impl TrainerService {
    pub fn new(store: Arc<Store>, models: Arc<Models>, config: Config) -> Result<Self, ServerError> {
        let canonical =
            |path: &PathBuf| path.canonicalize().map_err(|cause| ServerError::CorpusRoot { path: path.clone(), cause });
        let corpus_root = config.corpus_root.as_ref().map(canonical).transpose()?;
        Ok(Self { store, models, config, corpus_root, uploads: Semaphore::new(MOST_UPLOADS as usize) })
    }
}
