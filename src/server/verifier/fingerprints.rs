//! Stores the fingerprints of calls as they go. One task writes for all calls, many pieces to a commit.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};

use crate::server::compute::on_store_runtime;
use crate::server::telemetry;
use crate::store::{CallPart, FingerprintPiece, Store};

/// Room for a minute of a thousand calls, at 400 bytes a piece.
const QUEUED_PIECES: usize = 1 << 16;
/// Decisions wait for SQLite's one writer, so a transaction must stay short.
const PIECES_AT_ONCE: usize = 32;
const RETRY: Duration = Duration::from_secs(1);
const RETRIES: usize = 60;
/// How long the end of a call waits for its last piece to be stored.
const LAST_PIECE_TIMEOUT: Duration = Duration::from_secs(5);

/// A piece, and a sender that is dropped once there has been a try at storing it.
type Queued = (FingerprintPiece, Option<oneshot::Sender<()>>);

pub struct FingerprintWriter {
    sender: mpsc::Sender<Queued>,
    queue: Mutex<mpsc::Receiver<Queued>>,
}

impl Default for FingerprintWriter {
    fn default() -> Self {
        let (sender, queue) = mpsc::channel(QUEUED_PIECES);
        Self { sender, queue: queue.into() }
    }
}

impl FingerprintWriter {
    /// Returns at once, unless the piece is its call's last.
    pub async fn add(&self, piece: FingerprintPiece) {
        let (tried, waiting) = (piece.part != CallPart::Middle).then(oneshot::channel).unzip();
        if self.sender.try_send((piece, tried)).is_err() {
            tracing::error!("cannot keep a call's fingerprint, since the store is far behind");
        }
        if let Some(waiting) = waiting {
            let _ = tokio::time::timeout(LAST_PIECE_TIMEOUT, waiting).await;
        }
    }

    /// It never returns.
    pub async fn write(&self, store: &Arc<Store>) {
        let (mut queue, mut batch) = (self.queue.lock().await, Vec::new());
        while queue.recv_many(&mut batch, PIECES_AT_ONCE).await > 0 {
            let (pieces, mut waiting): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
            for _ in 0..RETRIES {
                let (store, pieces) = (Arc::clone(store), pieces.clone());
                let writing = on_store_runtime(async move { store.add_fingerprints(pieces).await });
                let Err(error) = telemetry::timed("add_fingerprint", writing).await else { break };
                tracing::error!(%error, "cannot keep the fingerprints of calls");
                waiting.clear();
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}
