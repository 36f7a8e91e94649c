//! The bounded sample of the deployment's own speakers that cohorts are chosen from.

use sqlx::{AnyConnection, Row};

use crate::claim::MOST_OWN_SPEAKERS;
use crate::ids::SpeakerId;
use crate::store::database::columns::Columns;
use crate::store::error::StoreError;
use crate::store::handle::Store;

pub struct PoolMember {
    pub speaker: SpeakerId,
    pub enrolment: String,
}

pub struct PoolSwap {
    pub leaving: SpeakerId,
    pub joining: SpeakerId,
}

impl Store {
    pub async fn pool_version(&self) -> Result<u64, StoreError> {
        let row = self.database.optional(sqlx::query("SELECT pool_version FROM state")).await?;
        Ok(row.ok_or(StoreError::Damaged("state"))?.try_get::<i64, _>(0)? as u64)
    }

    pub async fn pool_members(&self) -> Result<Vec<PoolMember>, StoreError> {
        // Not a join, which a planner could turn into a walk over all speakers.
        let query = "SELECT speaker, (SELECT enrolment FROM speakers WHERE id = speaker) FROM pool ORDER BY speaker";
        let rows = self.database.all(sqlx::query(query)).await?;
        rows.iter().map(|row| Ok(PoolMember { speaker: row.parsed("speaker")?, enrolment: row.try_get(1)? })).collect()
    }

    /// Returns how many swaps it made. It passes over those that an erasure or another trainer has overtaken.
    pub async fn swap_pool_members(&self, swaps: &[PoolSwap]) -> Result<u64, StoreError> {
        let (mut transaction, mut made) = (self.database.begin_exclusive().await?, 0);
        for PoolSwap { leaving, joining } in swaps {
            let swap = sqlx::query(
                "UPDATE pool SET speaker = $2 WHERE speaker = $1 AND $2 NOT IN (SELECT speaker FROM pool)
                 AND EXISTS (SELECT 1 FROM speakers WHERE id = $2 AND is_synthetic = 0)",
            );
            made +=
                swap.bind(leaving.as_str()).bind(joining.as_str()).execute(&mut *transaction).await?.rows_affected();
        }
        if made > 0 {
            advance(&mut transaction).await?;
        }
        transaction.commit().await?;
        Ok(made)
    }
}

/// Makes verifiers reload the pool if `speaker` is in it. Call it when their speech changes, and before it is erased.
pub async fn note_change(connection: &mut AnyConnection, speaker: &SpeakerId) -> Result<(), StoreError> {
    let query = "UPDATE state SET pool_version = pool_version + 1 WHERE EXISTS (SELECT 1 FROM pool WHERE speaker = $1)";
    sqlx::query(query).bind(speaker.as_str()).execute(connection).await?;
    Ok(())
}

/// Gives any free places to the speakers who enrolled last. A trainer may later swap them for others.
pub async fn fill(connection: &mut AnyConnection) -> Result<(), StoreError> {
    let taken: i64 = sqlx::query_scalar("SELECT COUNT(*) FROM pool").fetch_one(&mut *connection).await?;
    let add = sqlx::query(
        "INSERT INTO pool SELECT id FROM speakers WHERE is_synthetic = 0 AND id NOT IN (SELECT speaker FROM pool)
         ORDER BY enrolled_at DESC LIMIT $1",
    );
    let free = MOST_OWN_SPEAKERS as i64 - taken;
    if free > 0 && add.bind(free).execute(&mut *connection).await?.rows_affected() > 0 {
        advance(connection).await?;
    }
    Ok(())
}

/// Makes every verifier read the pool, the watchlist and the rise in thresholds again.
pub async fn advance(connection: &mut AnyConnection) -> Result<(), StoreError> {
    sqlx::query("UPDATE state SET pool_version = pool_version + 1").execute(connection).await?;
    Ok(())
}
