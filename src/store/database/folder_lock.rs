//! Lets processes that share a data folder migrate it and make keys one at a time.

use std::fs::File;
use std::path::Path;

use crate::store::error::{StoreError, file_error};

/// Waits for the folder's exclusive lock, which is held until the returned file is dropped.
pub async fn lock_folder(folder: &Path) -> Result<File, StoreError> {
    let file = File::open(folder).map_err(file_error(folder))?;
    let locking = tokio::task::spawn_blocking(move || file.lock().map(|()| file));
    locking.await.expect("locking does not panic").map_err(file_error(folder))
}
