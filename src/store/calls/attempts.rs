//! Counts a speaker's attempts, since rolling scores would let an impostor practise.
//!
//! An attempt counts from the moment that it is reserved, so neither parallel calls nor a dropped one escape.

use std::time::{Duration, SystemTime};

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::ids::{CallId, Holders, SpeakerId};
use crate::store::audit::entry::{Action, entry};
use crate::store::audit::ids::Stamp;
use crate::store::database::columns::{Columns, ago, before, now, time};
use crate::store::database::connections::{Transaction, with_timeout};
use crate::store::error::StoreError;
use crate::store::handle::Store;

const DAY: Duration = Duration::from_secs(24 * 3600);
const LONGEST_LOCK: Duration = Duration::from_secs(30 * 24 * 3600);
const REMEMBERED: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Debug, Clone, Copy)]
pub struct Lockout {
    /// This many attempts in a day without an accept lock the speaker.
    pub attempts: usize,
    /// Another failure within a day of a lock's end locks them for twice as long.
    pub first_lock: Duration,
}

impl Default for Lockout {
    fn default() -> Self {
        Self { attempts: 5, first_lock: Duration::from_secs(3600) }
    }
}

impl Lockout {
    /// Replays failed attempts at these ascending times, and returns when the last lock that they cause ends.
    fn end_after(self, times: &[i64]) -> Option<i64> {
        let [day, first, longest] = [DAY, self.first_lock, LONGEST_LOCK].map(|span| span.as_micros() as i64);
        let mut lock: Option<(i64, i64)> = None;
        for (place, &at) in times.iter().enumerate() {
            let in_a_day = place + 1 - times.partition_point(|&earlier| earlier <= at - day);
            lock = match lock {
                Some((end, length)) if at < end + day => Some((2 * length).min(longest)),
                _ => (in_a_day >= self.attempts).then_some(first),
            }
            .map(|length| (at + length, length));
        }
        lock.map(|(end, _)| end)
    }

    /// What failed attempts at these ascending times leave of a speaker's allowance at the time `now`.
    fn allowance_after(self, times: &[i64], now: i64) -> Allowance {
        let (end, day) = (self.end_after(times), DAY.as_micros() as i64);
        let attempts_left = match end {
            Some(end) if now < end => 0,
            Some(end) if now < end + day => 1,
            _ => self.attempts.saturating_sub(times.iter().filter(|&&at| at > now - day).count()).max(1),
        };
        Allowance { attempts_left: attempts_left as u32, locked_until: end.filter(|&end| now < end).map(time) }
    }
}

/// How near a speaker is to a lock.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Allowance {
    pub attempts_left: u32,
    pub locked_until: Option<SystemTime>,
}

/// An attempt since the speaker's last accept.
pub struct PastAttempt {
    pub at: SystemTime,
    pub is_excused: bool,
}

#[derive(Clone)]
pub struct Attempt {
    id: String,
    pub speaker: SpeakerId,
    /// The joint claim that it was made under, if any.
    holders: Option<String>,
    lockout: Lockout,
    /// The speaker has had as many excused attempts as a day allows, so this one shows no score unless it counts.
    pub hides_scores: bool,
    /// Whether this attempt locks the speaker, unless it ends in an accept or is excused.
    pub would_lock: bool,
}

/// How an attempt ended, if not in an accept.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Settlement {
    Failed,
    /// It does not count, but the caller saw scores.
    Excused,
    /// It is forgotten, as if it had never been made.
    Void,
    /// Another holder of its joint claim was accepted. It is forgotten, with the earlier attempts under the same claim.
    Shared,
}

impl Store {
    /// Returns `None` where the speaker is locked out, or gone. They are one of the `claim`.
    pub async fn reserve_attempt(
        &self,
        speaker: &SpeakerId,
        claim: &Holders,
        lockout: Lockout,
    ) -> Result<Option<Attempt>, StoreError> {
        with_timeout(async {
            let (mut transaction, is_open) = self.lock_speaker_row(speaker).await?;
            if !is_open {
                return Ok(None);
            }
            let (id, name) = (Stamp::now().id, speaker.as_str());
            let insert =
                sqlx::query("INSERT INTO attempts VALUES ($1, $2, $3, 0, $4)").bind(name).bind(&id).bind(now());
            let holders = claim.sole().is_none().then(|| claim.sorted().to_string());
            insert.bind(&holders).execute(&mut *transaction).await?;
            let (would_lock, excused) = update_lock(&mut transaction, speaker, lockout).await?;
            transaction.commit().await?;
            let hides_scores = excused >= lockout.attempts;
            Ok(Some(Attempt { id, speaker: speaker.clone(), holders, lockout, hides_scores, would_lock }))
        })
        .await
    }

    /// Returns whether it has locked the speaker out.
    pub async fn settle_attempt(
        &self,
        attempt: &Attempt,
        how: Settlement,
        call: Option<&CallId>,
    ) -> Result<bool, StoreError> {
        let Attempt { id, speaker, holders, lockout, .. } = attempt;
        let (change, key) = match how {
            Settlement::Failed if attempt.would_lock => return self.log_lockout(speaker, call).await,
            Settlement::Failed => return Ok(false),
            Settlement::Excused => ("UPDATE attempts SET is_excused = 1 WHERE speaker = $1 AND id = $2", Some(id)),
            Settlement::Void => ("DELETE FROM attempts WHERE speaker = $1 AND id = $2", Some(id)),
            Settlement::Shared => ("DELETE FROM attempts WHERE speaker = $1 AND holders = $2", holders.as_ref()),
        };
        with_timeout(async {
            let (mut transaction, _) = self.lock_speaker_row(speaker).await?;
            sqlx::query(change).bind(speaker.as_str()).bind(key).execute(&mut *transaction).await?;
            update_lock(&mut transaction, speaker, *lockout).await?;
            transaction.commit().await?;
            Ok(false)
        })
        .await
    }

    /// The speaker's allowance, as it will be once the `uncounted` attempts have been taken back. It is absent for
    /// someone with no voiceprint.
    pub async fn allowance(
        &self,
        speaker: &SpeakerId,
        lockout: Lockout,
        uncounted: &[Attempt],
    ) -> Result<Option<Allowance>, StoreError> {
        let query = sqlx::query(
            "SELECT locked_at, attempts.id, made_at FROM speakers
             LEFT JOIN attempts ON speaker = speakers.id AND is_excused = 0 WHERE speakers.id = $1 ORDER BY made_at",
        );
        let (rows, mut times) = (self.database.all(query.bind(speaker.as_str())).await?, Vec::new());
        for row in &rows {
            if row.optional_time("locked_at")?.is_some() {
                return Ok(Some(Allowance { attempts_left: 0, locked_until: None }));
            }
            if row.optional::<String>("id")?.is_some_and(|id| uncounted.iter().all(|attempt| attempt.id != id)) {
                times.push(row.try_get("made_at")?);
            }
        }
        Ok((!rows.is_empty()).then(|| lockout.allowance_after(&times, now())))
    }

    pub(in crate::store) async fn past_attempts(&self, speaker: &SpeakerId) -> Result<Vec<PastAttempt>, StoreError> {
        let all = sqlx::query("SELECT * FROM attempts WHERE speaker = $1 ORDER BY made_at").bind(speaker.as_str());
        let attempt = |row: AnyRow| {
            Ok(PastAttempt { at: row.time("made_at")?, is_excused: row.try_get::<i64, _>("is_excused")? != 0 })
        };
        self.database.all(all).await?.into_iter().map(attempt).collect()
    }

    pub(in crate::store) async fn prune_attempts(&self, now: i64) -> Result<(), StoreError> {
        let old = sqlx::query("DELETE FROM attempts WHERE made_at < $1").bind(before(now, REMEMBERED));
        self.database.execute(old).await.map(drop)
    }

    /// Locks the speaker's row, so that verifiers count one at a time. Also returns whether an attempt may be made.
    async fn lock_speaker_row(&self, speaker: &SpeakerId) -> Result<(Transaction, bool), StoreError> {
        let mut transaction = self.database.begin().await?;
        let hold = sqlx::query("UPDATE speakers SET locked_until = locked_until WHERE id = $1 RETURNING locked_until");
        let row = hold.bind(speaker.as_str()).fetch_optional(&mut *transaction).await?;
        let locked_until = row.map(|row| row.try_get::<Option<i64>, _>(0)).transpose()?;
        Ok((transaction, locked_until.is_some_and(|until| until < Some(now()))))
    }

    async fn log_lockout(&self, speaker: &SpeakerId, call: Option<&CallId>) -> Result<bool, StoreError> {
        let lock = sqlx::query("SELECT locked_until FROM speakers WHERE id = $1 AND locked_until IS NOT NULL");
        let Some(row) = self.database.optional(lock.bind(speaker.as_str())).await? else { return Ok(false) };
        let detail = format!("until {}", prost_types::Timestamp::from(time(row.try_get(0)?)));
        self.database.execute(entry(Action::LockOut, Some(speaker), call, &detail)).await.map(|_| true)
    }
}

/// Returns whether the speaker is now locked out, and how many attempts were excused in the last day.
async fn update_lock(
    connection: &mut AnyConnection,
    speaker: &SpeakerId,
    lockout: Lockout,
) -> Result<(bool, usize), StoreError> {
    let all = sqlx::query_as("SELECT made_at, is_excused FROM attempts WHERE speaker = $1 ORDER BY made_at");
    let all: Vec<(i64, i64)> = all.bind(speaker.as_str()).fetch_all(&mut *connection).await?;
    let counted: Vec<i64> = all.iter().filter(|(_, is_excused)| *is_excused == 0).map(|(at, _)| *at).collect();
    let until = lockout.end_after(&counted).filter(|&until| until > now());
    let update = sqlx::query("UPDATE speakers SET locked_until = $2 WHERE id = $1").bind(speaker.as_str());
    update.bind(until).execute(connection).await?;
    Ok((until.is_some(), all.iter().filter(|&&(at, is_excused)| is_excused != 0 && at > ago(DAY)).count()))
}

pub async fn clear(connection: &mut AnyConnection, speaker: &SpeakerId) -> Result<(), StoreError> {
    for change in ["UPDATE speakers SET locked_until = NULL WHERE id = $1", "DELETE FROM attempts WHERE speaker = $1"] {
        sqlx::query(change).bind(speaker.as_str()).execute(&mut *connection).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_in_a_day_lock_and_each_lock_soon_after_another_is_twice_as_long() {
        const HOUR: i64 = 3_600_000_000;
        let end = |hours: &[i64]| {
            Lockout::default().end_after(&hours.iter().map(|hour| hour * HOUR).collect::<Vec<_>>()).map(|at| at / HOUR)
        };
        assert_eq!(end(&[0, 0, 0, 0]), None);
        assert_eq!(end(&[0, 6, 12, 18, 24]), None);
        assert_eq!(end(&[0, 6, 12, 18, 23]), Some(24));
        assert_eq!(end(&[0, 0, 0, 0, 0, 1, 3, 26]), Some(34));
        assert_eq!(end(&[0, 0, 0, 0, 0, 25]), None);
    }

    #[test]
    fn the_attempts_left_are_the_failures_that_would_lock() {
        const HOUR: i64 = 3_600_000_000;
        let (lockout, now) = (Lockout::default(), 100 * HOUR);
        for hours_ago in [&[][..], &[30, 2, 1], &[4, 3, 2, 1], &[6, 6, 6, 6, 6], &[40; 5], &[0; 5]] {
            let mut times: Vec<i64> = hours_ago.iter().map(|hours| now - hours * HOUR).collect();
            let Allowance { attempts_left, locked_until } = lockout.allowance_after(&times, now);
            assert_eq!(locked_until.is_some(), attempts_left == 0);
            for _ in 0..attempts_left {
                assert!(lockout.end_after(&times) <= Some(now), "{hours_ago:?}");
                times.push(now);
            }
            assert!(lockout.end_after(&times) > Some(now), "{hours_ago:?}");
        }
    }
}
