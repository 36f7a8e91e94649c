//! Stored bundles, and which one is active.

use std::time::SystemTime;

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::own_rates::OwnRate;
use crate::bundle::{BundleFile, BundleVersion};
use crate::store::audit::entry::{Action, log};
use crate::store::database::columns::{Columns, json, now};
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

#[derive(Debug, Clone)]
pub struct BundleRecord {
    pub version: BundleVersion,
    pub is_active: bool,
    pub is_worse: bool,
    pub added_at: SystemTime,
    pub bytes: u64,
    pub provenance: BundleSummary,
    pub own_rate: Option<OwnRate>,
}

/// What a listing shows of a bundle's stored provenance. Missing fields are tolerated, since any version may have
/// written it.
#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(default)]
pub struct BundleSummary {
    pub recipe: String,
    pub speakers: usize,
    pub adaptation_speakers: usize,
    pub has_network: bool,
}

#[derive(Debug, PartialEq)]
pub struct Activation {
    /// Rises with each activation, so that activating a bundle again can be told from its first time.
    pub number: i64,
    pub version: BundleVersion,
}

impl Store {
    /// Stores a bundle without making it active. Adding it again mends a damaged copy, and never clears `is_worse`.
    pub async fn add_bundle(&self, bundle: &BundleFile, is_worse: bool) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        add(&mut transaction, bundle, is_worse).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn activate_bundle(&self, version: &BundleVersion, force: bool) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        activate(&mut transaction, version, force).await?;
        Ok(transaction.commit().await?)
    }

    /// Retires the bundle `from`, so that the one before it is active again.
    pub async fn roll_back(&self, from: &BundleVersion) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        active(&mut transaction).await?.filter(|active| active == from).ok_or(Refusal::ChangedMeanwhile)?;
        let retire = sqlx::query("UPDATE bundles SET activation = NULL WHERE version = $1").bind(&from.0);
        retire.execute(&mut *transaction).await?;
        let to = active(&mut transaction).await?.ok_or(Refusal::NoEarlierBundle)?;
        log(&mut transaction, Action::RollBack, None, &format!("{from} to {to}")).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn delete_bundle(&self, version: &BundleVersion) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        if active(&mut transaction).await?.as_ref() == Some(version) {
            return Err(Refusal::BundleActive.into());
        }
        let delete = sqlx::query("DELETE FROM bundles WHERE version = $1 RETURNING version").bind(&version.0);
        delete.fetch_optional(&mut *transaction).await?.ok_or(Refusal::NoSuchBundle)?;
        log(&mut transaction, Action::DeleteBundle, None, &version.0).await?;
        Ok(transaction.commit().await?)
    }

    /// The last `most` bundles to have been active. The active one is first.
    pub async fn activations(&self, most: u32) -> Result<Vec<Activation>, StoreError> {
        let rows = self.database.all(sqlx::query(ACTIVATIONS).bind(i64::from(most))).await?;
        rows.iter()
            .map(|row| {
                Ok(Activation { number: row.try_get("activation")?, version: BundleVersion(row.try_get("version")?) })
            })
            .collect()
    }

    /// Up to `most` bundles that were added after the bundle `after`, oldest first.
    pub async fn bundles(&self, after: &str, most: u32) -> Result<Vec<BundleRecord>, StoreError> {
        let query = sqlx::query(
            "SELECT *, (SELECT MAX(activation) FROM bundles) AS latest
             FROM bundles LEFT JOIN own_rates ON bundle = version
             WHERE (added_at, version) > (COALESCE((SELECT added_at FROM bundles WHERE version = $1), 0), $1)
             ORDER BY added_at, version LIMIT $2",
        );
        let record = |row: &AnyRow| {
            let activation: Option<i64> = row.try_get("activation")?;
            let is_measured = row.try_get::<Option<String>, _>("own_rate")?.is_some();
            Ok(BundleRecord {
                version: BundleVersion(row.try_get("version")?),
                is_active: activation.is_some() && activation == row.try_get("latest")?,
                is_worse: row.try_get::<i64, _>("is_worse")? != 0,
                added_at: row.time("added_at")?,
                bytes: row.try_get::<i64, _>("bytes")? as u64,
                provenance: row.json("provenance")?,
                own_rate: is_measured.then(|| row.json("own_rate")).transpose()?,
            })
        };
        self.database.all(query.bind(after).bind(i64::from(most))).await?.iter().map(record).collect()
    }

    pub async fn bundle_bytes(&self, version: &BundleVersion) -> Result<Vec<u8>, StoreError> {
        let query = sqlx::query_scalar("SELECT file FROM bundle_files WHERE version = $1").bind(&version.0);
        Ok(query.fetch_optional(&mut *self.database.reader().await?).await?.ok_or(Refusal::NoSuchBundle)?)
    }
}

const ACTIVATIONS: &str =
    "SELECT version, activation FROM bundles WHERE activation IS NOT NULL ORDER BY activation DESC LIMIT $1";

pub async fn add(connection: &mut AnyConnection, bundle: &BundleFile, is_worse: bool) -> Result<(), StoreError> {
    let version = &bundle.version().0;
    sqlx::query(
        "INSERT INTO bundles VALUES ($1, NULL, $2, $3, $4, $5)
             ON CONFLICT (version) DO UPDATE SET is_worse = bundles.is_worse | $3",
    )
    .bind(version)
    .bind(now())
    .bind(i64::from(is_worse))
    .bind(bundle.bytes().len() as i64)
    .bind(json(&bundle.provenance))
    .execute(&mut *connection)
    .await?;
    let file = "INSERT INTO bundle_files VALUES ($1, $2)
                    ON CONFLICT (version) DO UPDATE SET file = $2 WHERE bundle_files.file <> $2";
    let file = sqlx::query(file).bind(version).bind(&bundle.bytes()[..]);
    if file.execute(&mut *connection).await?.rows_affected() > 0 {
        log(connection, Action::AddBundle, None, version).await?;
    }
    Ok(())
}

pub async fn active(connection: &mut AnyConnection) -> Result<Option<BundleVersion>, StoreError> {
    Ok(sqlx::query_scalar(ACTIVATIONS).bind(1i64).fetch_optional(connection).await?.map(BundleVersion))
}

pub async fn activate(connection: &mut AnyConnection, version: &BundleVersion, force: bool) -> Result<(), StoreError> {
    let update = sqlx::query_scalar::<_, i64>(
        "UPDATE bundles SET activation = (SELECT COALESCE(MAX(activation), 0) + 1 FROM bundles)
         WHERE version = $1 RETURNING is_worse",
    );
    let is_worse = update.bind(&version.0).fetch_optional(&mut *connection).await?.ok_or(Refusal::NoSuchBundle)? != 0;
    if is_worse && !force {
        return Err(Refusal::WorseBundle.into());
    }
    log(connection, Action::ActivateBundle, None, &format!("{version}{}", if is_worse { ", forced" } else { "" })).await
}
