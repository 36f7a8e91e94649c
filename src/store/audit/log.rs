//! The log of every decision and change. It holds no audio.

use std::time::{Duration, SystemTime};

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Row};
use uuid::Uuid;

use crate::ids::{CallId, SpeakerId};
use crate::store::calls::decisions::decision_record;
use crate::store::database::columns::{Columns, ago, micros};
use crate::store::database::connections::{Query, give_way};
use crate::store::{DecisionRecord, Store, StoreError};

const PRUNED_AT_ONCE: i64 = 2000;
const COUNTED_AT_ONCE: usize = 128;

/// The store keeps these by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Decision,
    Mark,
    Register,
    Claim,
    Pause,
    Resume,
    SpeakerChange,
    FailCall,
    Enrol,
    Replace,
    AddSpeech,
    RefuseEnrolment,
    Consent,
    Lock,
    LockOut,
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
    AddFraudster,
    DeleteFraudster,
    CreateApiKey,
    RevokeApiKey,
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
    /// How far into the call it was, where that is known.
    pub audio: Option<Duration>,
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
    pub is_newest_first: bool,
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
    pub(in crate::store) fn ids(self) -> [String; 2] {
        [self.since.map_or(0, micros), self.until.map_or(i64::MAX, micros)].map(first_id_at)
    }
}

/// Binds the columns that every event has.
pub(in crate::store) fn bind_event<'a>(
    query: Query<'a>,
    (id, at): (&str, SystemTime),
    action: Action,
    (speaker, call): (Option<&SpeakerId>, Option<&CallId>),
    detail: &str,
) -> Query<'a> {
    let query = query.bind(id).bind(micros(at)).bind(<&str>::from(action));
    query.bind(speaker.map(SpeakerId::as_str)).bind(call.map(CallId::as_str)).bind(detail)
}

pub(in crate::store) fn entry(
    action: Action,
    about: (Option<&SpeakerId>, Option<&CallId>),
    detail: &str,
) -> Query<'static> {
    let (id, at) = stamp();
    let query = "INSERT INTO audit (id, made_at, action, speaker, call_id, detail) VALUES ($1, $2, $3, $4, $5, $6)";
    // PostgreSQL's text cannot hold a NUL.
    bind_event(sqlx::query(query), (&id, at), action, about, &detail.replace('\0', ""))
}

/// Logs a change in the transaction that makes it.
pub(in crate::store) async fn log(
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

    /// Logs something other than a decision that befell a call, and returns the event.
    pub async fn log_alert(
        &self,
        action: Action,
        (speaker, call): (Option<&SpeakerId>, &CallId),
        (detail, audio): (&str, Option<Duration>),
    ) -> (AuditEvent, Result<u64, StoreError>) {
        let ((id, at), detail) = (stamp(), detail.replace('\0', ""));
        let query = "INSERT INTO audit (id, made_at, action, speaker, call_id, detail, audio_micros)
                     VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let query = bind_event(sqlx::query(query), (&id, at), action, (speaker, Some(call)), &detail);
        let stored = self.database.execute(query.bind(audio.map(|audio| audio.as_micros() as i64))).await;
        let (action, speaker, call) = (<&str>::from(action).into(), speaker.cloned(), Some(call.clone()));
        (AuditEvent { id, at, action, speaker, call, detail, decision: None, audio }, stored)
    }

    /// How many events each of these calls has, where it has any. Unlike the newest id, a count shows an event
    /// whatever the clocks of the fleet say.
    pub async fn count_events(&self, calls: &[CallId]) -> Result<Vec<(CallId, u64)>, StoreError> {
        let mut counts = Vec::new();
        for some in calls.chunks(COUNTED_AT_ONCE) {
            // Few sizes, so that the statements stay prepared.
            let size = some.len().next_power_of_two();
            let places: Vec<String> = (1..=size).map(|place| format!("${place}")).collect();
            let text = format!(
                "SELECT call_id, COUNT(*) FROM audit WHERE call_id IN ({}) GROUP BY call_id",
                places.join(", ")
            );
            let ids = some.iter().cycle().take(size).map(CallId::as_str);
            for row in self.database.all(ids.fold(sqlx::query(AssertSqlSafe(text)), Query::bind)).await? {
                counts.push((row.parsed("call_id")?, row.try_get::<i64, _>(1)? as u64));
            }
        }
        Ok(counts)
    }

    /// Up to `most` events that come after the one with the id `after`.
    pub async fn audit(&self, filter: &AuditFilter, after: &str, most: u32) -> Result<Vec<AuditEvent>, StoreError> {
        let tests = [
            (" AND call_id = $4", filter.call.as_ref().map(CallId::as_str)),
            (" AND speaker = $5", filter.speaker.as_ref().map(SpeakerId::as_str)),
            (" AND action = $6", filter.action.map(Into::into)),
        ];
        // Only the tests that apply are in the text, so that their indexes are used.
        let applied: String = tests.iter().filter(|(_, value)| value.is_some()).map(|(test, _)| *test).collect();
        let [since, until] = filter.period.ids();
        let (order, since, until) = match filter.is_newest_first {
            true if after.is_empty() => ("DESC", &*since, &*until),
            true => ("DESC", &*since, after.min(&until)),
            false => ("ASC", after.max(&since), &*until),
        };
        let text = format!("SELECT * FROM audit WHERE id > $1 AND id < $2 {applied} ORDER BY id {order} LIMIT $3");
        let query = sqlx::query(AssertSqlSafe(text)).bind(since).bind(until).bind(i64::from(most));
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
        audio: row.try_get::<Option<i64>, _>("audio_micros")?.map(|micros| Duration::from_micros(micros as u64)),
        action,
    })
}
