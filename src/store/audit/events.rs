//! Reads and prunes the audit log.

use std::time::{Duration, SystemTime};

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row};

use super::actor::Actor;
use super::entry::Action;
use super::ids::{Period, first_id_at};
use crate::ids::{CallId, SpeakerId};
use crate::store::calls::decisions::{DecisionRecord, decision_record};
use crate::store::database::columns::Columns;
use crate::store::database::connections::{Query, pause_between_batches};
use crate::store::error::StoreError;
use crate::store::handle::Store;

const PRUNED_AT_ONCE: i64 = 2000;
const COUNTED_AT_ONCE: usize = 128;

#[derive(Debug, Clone)]
pub struct AuditEvent {
    pub id: String,
    pub at: SystemTime,
    pub action: String,
    pub speaker: Option<SpeakerId>,
    pub call: Option<CallId>,
    pub detail: String,
    pub actor: Actor,
    pub decision: Option<DecisionRecord>,
    /// How far into the call it was, where that is known.
    pub audio: Option<Duration>,
}

#[derive(Debug, Clone, Default)]
pub struct AuditFilter {
    pub call: Option<CallId>,
    pub speaker: Option<SpeakerId>,
    pub action: Option<Action>,
    /// Whether to give only decisions and alerts.
    pub is_results_only: bool,
    pub period: Period,
    pub is_newest_first: bool,
}

impl Store {
    /// Counts the events of each call that has any. A new event always raises the count, whereas its id may sort
    /// before older ones if its writer's clock is behind.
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
        let mut applied: String = tests.iter().filter(|(_, value)| value.is_some()).map(|(test, _)| *test).collect();
        if filter.is_results_only {
            applied += &format!(" AND action IN ('{}')", Action::RESULTS.map(<&str>::from).join("', '"));
        }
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

    pub(in crate::store) async fn prune_audit(&self, before: i64) -> Result<(), StoreError> {
        let some = "DELETE FROM audit WHERE id IN (SELECT id FROM audit WHERE id < $1 ORDER BY id LIMIT $2)";
        while self.database.execute(sqlx::query(some).bind(first_id_at(before)).bind(PRUNED_AT_ONCE)).await? > 0 {
            pause_between_batches().await;
        }
        Ok(())
    }
}

pub(super) fn event(row: &AnyRow) -> Result<AuditEvent, StoreError> {
    let action: String = row.try_get("action")?;
    Ok(AuditEvent {
        id: row.try_get("id")?,
        at: row.time("made_at")?,
        speaker: row.optional("speaker")?,
        call: row.optional("call_id")?,
        detail: row.try_get("detail")?,
        actor: Actor {
            name: row.optional("actor")?.unwrap_or_default(),
            certificate: row.try_get("certificate")?,
            note: row.try_get("note")?,
        },
        decision: (action == <&str>::from(Action::Decision)).then(|| decision_record(row)).transpose()?,
        audio: row.try_get::<Option<i64>, _>("audio_micros")?.map(|micros| Duration::from_micros(micros as u64)),
        action,
    })
}
