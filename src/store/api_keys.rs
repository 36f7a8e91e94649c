//! The keys that clients present. Only their digests are kept.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::any::AnyRow;

use super::audit::entry::{Action, log};
use super::crypto::key::new_key_text;
use super::database::columns::{Columns, json, micros, now};
use super::error::{Refusal, StoreError};
use super::handle::Store;
use crate::ids::KeyName;

/// Lets people and secret scanners tell a key when they see one.
const PREFIX: &str = "vg_";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum KeyRole {
    Verify,
    #[strum(to_string = "enrol", serialize = "enroll")]
    Enrol,
    /// For a fraud desk: it reads, marks, locks and keeps the watchlist.
    Review,
    /// Allows everything that the other roles do, and more.
    Admin,
}

pub struct ApiKey {
    pub name: KeyName,
    pub roles: Vec<KeyRole>,
    pub created_at: SystemTime,
    pub revoked_at: Option<SystemTime>,
}

/// A key's revocation, which a restored store may have missed.
pub struct Revocation {
    pub name: KeyName,
    pub revoked_at: SystemTime,
}

/// A key has 256 random bits, so a quick hash cannot be searched.
fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

impl Store {
    /// Returns the secret, which cannot be had again.
    pub async fn create_api_key(&self, name: &KeyName, roles: &[KeyRole]) -> Result<String, StoreError> {
        let (mut transaction, secret) = (self.database.begin_exclusive().await?, format!("{PREFIX}{}", new_key_text()));
        let insert = sqlx::query("INSERT INTO api_keys VALUES ($1, $2, $3, $4, NULL) ON CONFLICT DO NOTHING");
        let insert = insert.bind(name.as_str()).bind(digest(&secret)).bind(json(&roles)).bind(now());
        if insert.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(Refusal::NameTaken.into());
        }
        log(&mut transaction, Action::CreateApiKey, None, name.as_str()).await?;
        transaction.commit().await?;
        Ok(secret)
    }

    /// The row stays, so that revoking the last key does not open the API to all.
    pub async fn revoke_api_key(&self, name: &KeyName) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        // The revocation must not sort before the key, even if the clock that made the key was ahead.
        let update = sqlx::query(
            "UPDATE api_keys SET revoked_at = COALESCE(revoked_at, CASE WHEN created_at > $2 THEN created_at ELSE $2 END)
             WHERE name = $1",
        );
        if update.bind(name.as_str()).bind(now()).execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(Refusal::NoSuchKey.into());
        }
        log(&mut transaction, Action::RevokeApiKey, None, name.as_str()).await?;
        Ok(transaction.commit().await?)
    }

    /// Revokes the keys again, unless their names have since gone to new ones. Returns how many were still active.
    pub async fn apply_revocations(&self, revocations: &[Revocation]) -> Result<u64, StoreError> {
        let (mut transaction, mut missed) = (self.database.begin_exclusive().await?, 0);
        for Revocation { name, revoked_at } in revocations {
            let update =
                "UPDATE api_keys SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL AND created_at <= $2";
            let update = sqlx::query(update).bind(name.as_str()).bind(micros(*revoked_at));
            if update.execute(&mut *transaction).await?.rows_affected() > 0 {
                log(&mut transaction, Action::RevokeApiKey, None, name.as_str()).await?;
                missed += 1;
            }
        }
        transaction.commit().await?;
        Ok(missed)
    }

    pub async fn api_keys(&self) -> Result<Vec<ApiKey>, StoreError> {
        self.database.all(sqlx::query("SELECT * FROM api_keys ORDER BY name")).await?.iter().map(api_key).collect()
    }

    pub async fn has_had_api_keys(&self) -> Result<bool, StoreError> {
        Ok(self.database.optional(sqlx::query("SELECT 1 FROM api_keys LIMIT 1")).await?.is_some())
    }

    /// `None` for a key that is unknown or revoked.
    pub async fn active_key(&self, secret: &str) -> Result<Option<ApiKey>, StoreError> {
        let query = sqlx::query("SELECT * FROM api_keys WHERE digest = $1 AND revoked_at IS NULL");
        self.database.optional(query.bind(digest(secret))).await?.as_ref().map(api_key).transpose()
    }
}

fn api_key(row: &AnyRow) -> Result<ApiKey, StoreError> {
    Ok(ApiKey {
        name: row.parsed("name")?,
        roles: row.json("roles")?,
        created_at: row.time("created_at")?,
        revoked_at: row.optional_time("revoked_at")?,
    })
}
