//! Published bundles, and which one is active.

use super::{Store, StoreError};
use crate::bundle::{BundleFile, BundleVersion};

impl Store {
    /// Stores a bundle without making it active. Adding it again mends a damaged copy.
    pub async fn add_bundle(&self, bundle: &BundleFile) -> Result<(), StoreError> {
        sqlx::query(
            "INSERT INTO bundles (version, file) VALUES ($1, $2) ON CONFLICT (version) DO UPDATE SET file = $2",
        )
        .bind(&bundle.version().0)
        .bind(&bundle.bytes()[..])
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    /// Makes a stored bundle the active one, or with `only_if_first`, only where none has ever been.
    pub async fn activate_bundle(&self, version: &BundleVersion, only_if_first: bool) -> Result<(), StoreError> {
        sqlx::query(
            "UPDATE bundles SET activation = (SELECT COALESCE(MAX(activation), 0) + 1 FROM bundles)
             WHERE version = $1 AND NOT ($2 AND EXISTS (SELECT 1 FROM bundles WHERE activation IS NOT NULL))",
        )
        .bind(&version.0)
        .bind(only_if_first)
        .execute(&self.writer)
        .await?;
        Ok(())
    }

    /// The last `most` bundles to have been active, each with its activation's number. The active one is first.
    pub async fn activations(&self, most: u32) -> Result<Vec<(i64, BundleVersion)>, StoreError> {
        let query =
            "SELECT activation, version FROM bundles WHERE activation IS NOT NULL ORDER BY activation DESC LIMIT $1";
        let rows: Vec<(i64, String)> = sqlx::query_as(query).bind(most).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().map(|(activation, version)| (activation, BundleVersion(version))).collect())
    }

    pub async fn bundle_bytes(&self, version: &BundleVersion) -> Result<Vec<u8>, StoreError> {
        let query = sqlx::query_scalar("SELECT file FROM bundles WHERE version = $1").bind(&version.0);
        Ok(query.fetch_one(&self.readers).await?)
    }
}
