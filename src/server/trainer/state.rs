//! What the trainer's methods and background tasks share.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::server::config::Config;
use crate::server::error::ServerError;
use crate::server::models::active::Models;
use crate::store::Store;

/// Uploads at once are limited, since each holds its audio in memory.
pub const MOST_UPLOADS: u32 = 64;
/// Enrolments with over five minutes of audio take turns, this many at once.
const MOST_LONG_UPLOADS: usize = 4;

pub type Reply<T> = Result<T, ServerError>;

pub struct TrainerService {
    pub(super) store: Arc<Store>,
    pub(super) models: Arc<Models>,
    pub(super) config: Config,
    /// The configured root, made canonical so that a job's folder can be checked against it.
    pub(super) corpus_root: Option<PathBuf>,
    pub(super) uploads: Semaphore,
    pub(super) long_uploads: Semaphore,
    /// Bundles and networks are taken one at a time, since each is in memory several times over.
    pub(super) file_uploads: Semaphore,
    /// A search reads every voiceprint, so they take turns.
    pub(super) searches: Arc<Semaphore>,
}

impl TrainerService {
    pub fn new(store: Arc<Store>, models: Arc<Models>, config: Config) -> Result<Self, ServerError> {
        let canonical =
            |path: &PathBuf| path.canonicalize().map_err(|cause| ServerError::CorpusRoot { path: path.clone(), cause });
        let corpus_root = config.corpus_root.as_ref().map(canonical).transpose()?;
        let [uploads, long_uploads, file_uploads] = [MOST_UPLOADS as usize, MOST_LONG_UPLOADS, 1].map(Semaphore::new);
        Ok(Self {
            store,
            models,
            config,
            corpus_root,
            uploads,
            long_uploads,
            file_uploads,
            searches: Semaphore::new(1).into(),
        })
    }
}
