//! Erases voiceprints and audit events that have outlived their time, with a brake.
//!
//! What is due rests on the clock and the settings, and a fault in either would erase everything for good.

use std::time::{Duration, SystemTime};

use sqlx::Row;

use super::audit::entry::{Action, entry};
use super::audit::ids::first_id_at;
use super::database::columns::{before, now, time};
use super::database::connections::Query;
use super::error::StoreError;
use super::handle::Store;

/// A longer time between two sweeps is taken for a leap of the clock.
const LONGEST_GAP: Duration = Duration::from_secs(7 * 24 * 3600);
/// One sweep may erase one in this many, or else only a handful.
const USUAL_ONE_IN: i64 = 10;
const HANDFUL_OF_SPEAKERS: i64 = 3;
const HANDFUL_OF_EVENTS: i64 = 100;

/// Why a sweep waits for an operator.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Hold {
    #[error("the clock is over a week past the last sweep")]
    ClockLeap,
    #[error("over a tenth of the voiceprints or of the audit log would be erased at once")]
    UnusualShare,
}

/// What a sweep would erase. It is as of one moment, so a leap of the clock during the sweep adds nothing to it.
pub struct Sweep {
    pub speakers: u64,
    pub audit_events: u64,
    pub hold: Option<Hold>,
    pub last_swept_at: Option<SystemTime>,
    at: i64,
    audit_retention: Duration,
}

impl std::fmt::Display for Sweep {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} voiceprints and {} audit events are due", self.speakers, self.audit_events)?;
        self.hold.map_or(Ok(()), |hold| write!(formatter, ", and {hold}"))
    }
}

impl Store {
    pub async fn plan_sweep(&self, audit_retention: Duration) -> Result<Sweep, StoreError> {
        let at = now();
        let last = self.database.optional(sqlx::query("SELECT swept_at FROM sweeps")).await?;
        let last: Option<i64> = last.map(|row| row.try_get(0)).transpose()?;
        let unused = sqlx::query("SELECT COUNT(*) FROM speakers WHERE used_at < $1").bind(before(at, self.expiry));
        let old =
            sqlx::query("SELECT COUNT(*) FROM audit WHERE id < $1").bind(first_id_at(before(at, audit_retention)));
        let (speakers, events) = (self.count(unused).await?, self.count(old).await?);

        let mut hold = last.is_some_and(|last| last < before(at, LONGEST_GAP)).then_some(Hold::ClockLeap);
        // Counting stops once there are enough, since the tables may be very large.
        for (due, handful, rows) in [
            (speakers, HANDFUL_OF_SPEAKERS, "SELECT COUNT(*) FROM (SELECT 1 FROM speakers LIMIT $1) AS found"),
            (events, HANDFUL_OF_EVENTS, "SELECT COUNT(*) FROM (SELECT 1 FROM audit LIMIT $1) AS found"),
        ] {
            let enough = USUAL_ONE_IN * due;
            if hold.is_none() && due > handful && self.count(sqlx::query(rows).bind(enough)).await? < enough {
                hold = Some(Hold::UnusualShare);
            }
        }
        let (speakers, audit_events, last_swept_at) = (speakers as u64, events as u64, last.map(time));
        Ok(Sweep { speakers, audit_events, hold, last_swept_at, at, audit_retention })
    }

    /// No call waits on this, so it has no timeout.
    async fn count(&self, query: Query<'_>) -> Result<i64, StoreError> {
        Ok(query.fetch_one(&mut *self.database.reader().await?).await?.try_get(0)?)
    }

    pub async fn log_hold(&self, sweep: &Sweep) -> Result<(), StoreError> {
        self.database.execute(entry(Action::HoldRetention, None, None, &sweep.to_string())).await.map(drop)
    }

    /// Erases what is due, even if the sweep is held. Returns how many speakers expired.
    pub async fn sweep(&self, sweep: &Sweep) -> Result<u64, StoreError> {
        if sweep.hold.is_some() {
            self.database.execute(entry(Action::ReleaseRetention, None, None, &sweep.to_string())).await?;
        }
        let expired = self.expire_unused(before(sweep.at, self.expiry)).await?;
        self.prune_audit(before(sweep.at, sweep.audit_retention)).await?;
        self.prune_attempts(sweep.at).await?;
        let swept = sqlx::query("INSERT INTO sweeps VALUES (1, $1) ON CONFLICT (only_row) DO UPDATE SET swept_at = $1");
        self.database.execute(swept.bind(sweep.at)).await.map(|_| expired)
    }
}
