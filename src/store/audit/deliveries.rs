//! The webhook's queue. Any process may deliver from it, and an event leaves it only once the receiver has taken it.

use std::time::{Duration, SystemTime};

use sqlx::Row;

use super::events::{AuditEvent, event};
use crate::store::database::columns::{Columns, micros, now};
use crate::store::database::connections::with_timeout;
use crate::store::error::StoreError;
use crate::store::handle::Store;

const QUEUED_AT_ONCE: i64 = 1000;

pub struct Delivery {
    pub event: AuditEvent,
    pub earlier_tries: u32,
}

/// How a try at delivering an event ended.
pub struct DeliveryResult {
    pub event_id: String,
    /// Absent if the receiver took it.
    pub retry_after: Option<Duration>,
}

pub struct Backlog {
    /// When the oldest event that waits was made.
    pub oldest: Option<SystemTime>,
    pub has_due: bool,
}

impl Store {
    /// The first time that a deployment has a webhook, this makes it begin with the next event.
    pub async fn open_deliveries(&self) -> Result<(), StoreError> {
        self.advance_feed().await?;
        let open = sqlx::query("UPDATE feed SET queued_position = last_position WHERE queued_position IS NULL");
        self.database.execute(open).await.map(drop)
    }

    /// Queues some of the feed's new events, and says what now waits.
    pub async fn queue_deliveries(&self) -> Result<Backlog, StoreError> {
        if self
            .database
            .optional(sqlx::query("SELECT 1 FROM feed WHERE queued_position < last_position"))
            .await?
            .is_some()
        {
            with_timeout(self.queue_some()).await?;
        }
        let waiting = sqlx::query(
            "SELECT made_at, (SELECT MIN(due_at) FROM deliveries) AS due_at FROM audit
             WHERE id = (SELECT MIN(event) FROM deliveries)",
        );
        let Some(row) = self.database.optional(waiting).await? else {
            return Ok(Backlog { oldest: None, has_due: false });
        };
        Ok(Backlog { oldest: Some(row.time("made_at")?), has_due: row.time("due_at")? <= SystemTime::now() })
    }

    async fn queue_some(&self) -> Result<(), StoreError> {
        let mut transaction = self.database.begin().await?;
        let lock =
            sqlx::query_as("UPDATE feed SET last_position = last_position RETURNING queued_position, last_position");
        let (queued, last): (i64, i64) = lock.fetch_one(&mut *transaction).await?;
        let until = last.min(queued + QUEUED_AT_ONCE);
        let queue =
            "INSERT INTO deliveries SELECT id, $3, 0 FROM audit WHERE feed_position > $1 AND feed_position <= $2";
        sqlx::query(queue).bind(queued).bind(until).bind(now()).execute(&mut *transaction).await?;
        sqlx::query("UPDATE feed SET queued_position = $1").bind(until).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// Takes up to `most` events that are due. If this process dies, they are due again after `lease`.
    pub async fn take_deliveries(&self, most: u32, lease: Duration) -> Result<Vec<Delivery>, StoreError> {
        let take = sqlx::query(
            "UPDATE deliveries SET due_at = $1, tries = tries + 1 WHERE due_at <= $2
             AND event IN (SELECT event FROM deliveries WHERE due_at <= $2 ORDER BY due_at, event LIMIT $3) RETURNING event",
        );
        let take = take.bind(micros(SystemTime::now() + lease)).bind(now()).bind(i64::from(most));
        let mut deliveries = Vec::new();
        for taken in with_timeout(async { Ok(take.fetch_all(&mut *self.database.writer().await?).await?) }).await? {
            let read = sqlx::query("SELECT audit.*, tries FROM audit JOIN deliveries ON event = id WHERE id = $1");
            if let Some(row) = self.database.optional(read.bind(taken.try_get::<String, _>(0)?)).await? {
                deliveries
                    .push(Delivery { event: event(&row)?, earlier_tries: row.try_get::<i64, _>("tries")? as u32 - 1 });
            }
        }
        Ok(deliveries)
    }

    pub async fn settle_deliveries(&self, results: &[DeliveryResult]) -> Result<(), StoreError> {
        with_timeout(async {
            let mut transaction = self.database.begin().await?;
            for DeliveryResult { event_id, retry_after } in results {
                let change = match *retry_after {
                    None => sqlx::query("DELETE FROM deliveries WHERE event = $1").bind(event_id),
                    Some(wait) => {
                        let postpone = sqlx::query("UPDATE deliveries SET due_at = $2 WHERE event = $1");
                        postpone.bind(event_id).bind(micros(SystemTime::now() + wait))
                    }
                };
                change.execute(&mut *transaction).await?;
            }
            Ok(transaction.commit().await?)
        })
        .await
    }
}
