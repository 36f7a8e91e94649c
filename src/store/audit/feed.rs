//! The feed: every decision and alert of the deployment, in one order that a reader can resume.
//!
//! Ids cannot give that order, since writers commit out of turn and their clocks differ. So events are numbered after
//! they have been committed, by one process at a time. A reader who has seen a number has then seen all below it, and
//! no call waits for the numbering.

use sqlx::Row;

use super::events::{AuditEvent, event};
use crate::store::database::connections::with_timeout;
use crate::store::error::StoreError;
use crate::store::handle::Store;

const NUMBERED_AT_ONCE: i64 = 1000;

/// How far into the feed a reader is. The default is before the first event.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct FeedPosition(i64);

impl Store {
    /// Numbers the events that have been committed since the last time, and returns the end of the feed.
    pub async fn advance_feed(&self) -> Result<FeedPosition, StoreError> {
        let state = "SELECT last_position, (SELECT MIN(id) FROM audit WHERE feed_position = 0) FROM feed";
        let state = self.database.optional(sqlx::query(state)).await?.ok_or(StoreError::Damaged("feed"))?;
        let (mut last, mut has_more) = (state.try_get(0)?, state.try_get::<Option<String>, _>(1)?.is_some());
        while has_more {
            (last, has_more) = with_timeout(self.number_some()).await?;
        }
        Ok(FeedPosition(last))
    }

    /// Returns the last number given, and whether more events may be waiting.
    async fn number_some(&self) -> Result<(i64, bool), StoreError> {
        let mut transaction = self.database.begin().await?;
        let lock = sqlx::query_scalar("UPDATE feed SET last_position = last_position RETURNING last_position");
        let before: i64 = lock.fetch_one(&mut *transaction).await?;
        let number = sqlx::query_scalar(
            "UPDATE audit SET feed_position = $1 + numbered.place
             FROM (SELECT id, ROW_NUMBER() OVER (ORDER BY id) AS place
                   FROM (SELECT id FROM audit WHERE feed_position = 0 ORDER BY id LIMIT $2) AS waiting) AS numbered
             WHERE audit.id = numbered.id RETURNING feed_position",
        );
        let given: Vec<i64> = number.bind(before).bind(NUMBERED_AT_ONCE).fetch_all(&mut *transaction).await?;
        let last = given.into_iter().max().unwrap_or(before);
        sqlx::query("UPDATE feed SET last_position = $1").bind(last).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok((last, last - before == NUMBERED_AT_ONCE))
    }

    /// The id of the last event at or before `position`, if any is kept.
    pub async fn feed_event_at(&self, position: FeedPosition) -> Result<Option<String>, StoreError> {
        let last =
            "SELECT id FROM audit WHERE feed_position > 0 AND feed_position <= $1 ORDER BY feed_position DESC LIMIT 1";
        Ok(self.database.optional(sqlx::query(last).bind(position.0)).await?.map(|row| row.try_get(0)).transpose()?)
    }

    /// Where a reader is who has seen the event with this `id`. If it has been pruned, or lost in a restore, they go on
    /// from the first event that was made after it.
    pub async fn feed_position_of(&self, id: &str) -> Result<FeedPosition, StoreError> {
        let end = self.advance_feed().await?;
        let find = sqlx::query(
            "SELECT COALESCE((SELECT feed_position FROM audit WHERE id = $1 AND feed_position > 0),
                             (SELECT MIN(feed_position) - 1 FROM audit WHERE id > $1 AND feed_position > 0), $2)",
        );
        let found = self.database.optional(find.bind(id).bind(end.0)).await?;
        Ok(FeedPosition(found.ok_or(StoreError::Damaged("feed"))?.try_get(0)?))
    }

    pub async fn feed(&self, after: FeedPosition, most: u32) -> Result<Vec<(FeedPosition, AuditEvent)>, StoreError> {
        let next = sqlx::query("SELECT * FROM audit WHERE feed_position > $1 ORDER BY feed_position LIMIT $2");
        let rows = self.database.all(next.bind(after.0).bind(i64::from(most))).await?;
        rows.iter().map(|row| Ok((FeedPosition(row.try_get("feed_position")?), event(row)?))).collect()
    }
}
