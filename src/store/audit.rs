//! The log of every decision and change. It holds no audio.

use std::time::{Duration, SystemTime};

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Row};
use uuid::Uuid;

use super::columns::{Columns, ago, micros};
use super::database::{Query, give_way};
use super::decisions::decision_record;
use super::{DecisionRecord, Store, StoreError};
use crate::ids::{CallId, SpeakerId};

const PRUNED_AT_ONCE: i64 = 2000;

/// The store keeps these by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Decision,
    Mark,
    Enrol,
    Replace,
    AddSpeech,
    RefuseEnrolment,
    Consent,
    Lock,
    Unlock,
    Delete,
    OptOut,
    OptIn,
    Expire,
    EraseAgain,
    AddBundle,
    ActivateBundle,
    RollBack,
    DeleteBundle,
    CreateJob,
    EndJob,
    RotateKey,
}

#[derive(Debug, Clone)]
pub struct AuditEvent {
    pub id: String,
    pub at: SystemTime,
    pub action: String,
    pub speaker: Option<SpeakerId>,
    pub call: Option<CallId>,
    pub detail: String,
    pub decision: Option<DecisionRecord>,
}

/// From `since` up to, and not including, `until`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Period {
    pub since: Option<SystemTime>,
    pub until: Option<SystemTime>,
}

#[derive(Debug, Clone, Default)]
pub struct AuditFilter {
    pub call: Option<CallId>,
    pub speaker: Option<SpeakerId>,
    pub action: Option<Action>,
    pub period: Period,
}

/// A new id, and the time in it.
pub fn stamp() -> (String, SystemTime) {
    let id = Uuid::now_v7();
    (id.to_string(), id.get_timestamp().expect("version 7 holds a time").into())
}

/// Sorts before every id from this time on. Ids count whole milliseconds, and so do the log's times.
fn first_id_at(micros: i64) -> String {
    const LAST_MILLISECOND: u64 = (1 << 48) - 1;
    let millisecond = (micros as u64).div_ceil(1000).min(LAST_MILLISECOND);
    uuid::Builder::from_unix_timestamp_millis(millisecond, &[0; 10]).into_uuid().to_string()
}

impl Period {
    /// The two ids that the period lies between.
    pub(super) fn ids(self) -> [String; 2] {
        [self.since.map_or(0, micros), self.until.map_or(i64::MAX, micros)].map(first_id_at)
    }
}

/// Binds the columns that every event has.
pub(super) fn bind_event<'a>(
    query: Query<'a>,
    (id, at): (&str, SystemTime),
    action: Action,
    (speaker, call): (Option<&SpeakerId>, Option<&CallId>),
    detail: &str,
) -> Query<'a> {
    let query = query.bind(id).bind(micros(at)).bind(<&str>::from(action));
    query.bind(speaker.map(SpeakerId::as_str)).bind(call.map(CallId::as_str)).bind(detail)
}

pub(super) fn entry(action: Action, about: (Option<&SpeakerId>, Option<&CallId>), detail: &str) -> Query<'static> {
    let (id, at) = stamp();
    let query = "INSERT INTO audit (id, made_at, action, speaker, call_id, detail) VALUES ($1, $2, $3, $4, $5, $6)";
    // PostgreSQL's text cannot hold a NUL.
    bind_event(sqlx::query(query), (&id, at), action, about, &detail.replace('\0', ""))
}

/// Logs a change in the transaction that makes it.
pub(super) async fn log(
    connection: &mut AnyConnection,
    action: Action,
    speaker: Option<&SpeakerId>,
    detail: &str,
) -> Result<(), StoreError> {
    entry(action, (speaker, None), detail).execute(connection).await?;
    Ok(())
}

impl Store {
    pub async fn log_refused_enrolment(&self, speaker: &SpeakerId, cause: &str) -> Result<(), StoreError> {
        self.database.execute(entry(Action::RefuseEnrolment, (Some(speaker), None), cause)).await.map(drop)
    }

    /// Up to `most` events whose ids come after `after`, oldest first.
    pub async fn audit(&self, filter: &AuditFilter, after: &str, most: u32) -> Result<Vec<AuditEvent>, StoreError> {
        let tests = [
            (" AND call_id = $4", filter.call.as_ref().map(CallId::as_str)),
            (" AND speaker = $5", filter.speaker.as_ref().map(SpeakerId::as_str)),
            (" AND action = $6", filter.action.map(Into::into)),
        ];
        // Only the tests that apply are in the text, so that their indexes are used.
        let applied: String = tests.iter().filter(|(_, value)| value.is_some()).map(|(test, _)| *test).collect();
        let text = format!("SELECT * FROM audit WHERE id > $1 AND id < $2 {applied} ORDER BY id LIMIT $3");
        let [since, until] = filter.period.ids();
        let query = sqlx::query(AssertSqlSafe(text)).bind(after.max(&since)).bind(until).bind(i64::from(most));
        let query = tests.iter().fold(query, |query, (_, value)| query.bind(*value));
        self.database.all(query).await?.iter().map(event).collect()
    }

    pub async fn prune_audit(&self, retention: Duration) -> Result<(), StoreError> {
        let some = "DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE id < $1 ORDER BY id LIMIT $2)";
        while self.database.execute(sqlx::query(some).bind(first_id_at(ago(retention))).bind(PRUNED_AT_ONCE)).await? > 0
        {
            give_way().await;
        }
        Ok(())
    }
}

fn event(row: &AnyRow) -> Result<AuditEvent, StoreError> {
    let action: String = row.try_get("action")?;
    Ok(AuditEvent {
        id: row.try_get("id")?,
        at: row.time("made_at")?,
        speaker: row.optional("speaker")?,
        call: row.optional("call_id")?,
        detail: row.try_get("detail")?,
        decision: (action == <&str>::from(Action::Decision)).then(|| decision_record(row)).transpose()?,
        action,
    })
}
