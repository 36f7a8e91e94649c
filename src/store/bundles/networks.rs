//! Speaker networks that have been uploaded for a job.

use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::store::database::columns::{ago, now};
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

/// An older upload is deleted once no job is open. Bundles are unaffected, since each carries its own copy.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

impl Store {
    /// Returns the network's id, which is a digest of the file.
    pub async fn add_network(&self, onnx: &[u8]) -> Result<String, StoreError> {
        let id = hex::encode(&Sha256::digest(onnx)[..8]);
        let insert =
            sqlx::query("INSERT INTO networks VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET added_at = $2");
        insert.bind(&id).bind(now()).bind(onnx).execute(&mut *self.database.writer().await?).await?;
        Ok(id)
    }

    pub async fn network(&self, id: &str) -> Result<Vec<u8>, StoreError> {
        let query = sqlx::query_scalar("SELECT file FROM networks WHERE id = $1").bind(id);
        Ok(query.fetch_optional(&mut *self.database.reader().await?).await?.ok_or(Refusal::NoSuchNetwork)?)
    }

    pub async fn prune_networks(&self) -> Result<(), StoreError> {
        let delete = "DELETE FROM networks WHERE added_at < $1
                      AND NOT EXISTS (SELECT 1 FROM jobs WHERE state IN ('queued', 'running'))";
        self.database.execute(sqlx::query(delete).bind(ago(KEPT_FOR))).await.map(drop)
    }
}
