//! Decisions in the audit log, and what operators later find out about them.

use std::time::{Duration, SystemTime};

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Connection, Row};

use super::attempts;
use super::context::DecisionContext;
use crate::bundle::BundleVersion;
use crate::call::Decision;
use crate::decision::{Reason, Scores};
use crate::features::Fingerprint;
use crate::ids::{CallId, FraudsterId, SpeakerId};
use crate::store::audit::actor::Actor;
use crate::store::audit::entry::{Action, Entry, entry};
use crate::store::audit::ids::{Period, Stamp};
use crate::store::database::columns::{Columns, ago, now};
use crate::store::database::connections::with_timeout;
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;
use crate::store::speakers::enrolled::Enrolled;
use crate::store::speakers::fingerprints::ReplaySearch;
use crate::store::speakers::records::SpeakerState;

/// Who the caller proved to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Mark {
    Genuine,
    Fraud,
}

#[derive(Debug, Clone)]
pub struct DecisionRecord {
    pub id: String,
    pub call: CallId,
    pub speaker: Option<SpeakerId>,
    pub decided_at: SystemTime,
    pub decision: Decision,
    pub bundle: BundleVersion,
    pub pool_version: u64,
    pub mark: Option<Mark>,
    /// The watchlist entry that the caller matched, if any.
    pub fraudster: Option<FraudsterId>,
    pub actor: String,
    /// Absent in the decisions of schema 1.
    pub context: Option<DecisionContext>,
}

impl DecisionRecord {
    pub fn new(
        call: CallId,
        speaker: Option<SpeakerId>,
        decision: Decision,
        bundle: BundleVersion,
        pool_version: u64,
    ) -> Self {
        let Stamp { id, at: decided_at } = Stamp::now();
        let (actor, (mark, fraudster, context)) = (Actor::current().name.clone(), Default::default());
        Self { id, call, speaker, decided_at, decision, bundle, pool_version, mark, fraudster, actor, context }
    }
}

pub struct MarkedCount {
    pub bundle: BundleVersion,
    pub mark: Mark,
    pub reason: Reason,
    pub decisions: u64,
}

impl Store {
    /// Logs a decision that is not an accept.
    pub async fn record_decision(&self, record: &DecisionRecord) -> Result<(), StoreError> {
        with_timeout(async {
            let mut connection = self.database.writer().await?;
            let mut transaction = connection.begin().await?;
            insert(&mut transaction, record).await?;
            Ok(transaction.commit().await?)
        })
        .await
    }

    /// Logs an accept, clears the speaker's attempts and keeps the call's `fingerprint`. It does nothing, and the inner
    /// error says why, if the `claimed` speaker was locked, erased, replaced or expired during the call, or if another call
    /// was accepted on the same audio.
    pub async fn record_accept(
        &self,
        record: &DecisionRecord,
        claimed: &Enrolled,
        fingerprint: Option<&Fingerprint>,
    ) -> Result<Result<(), Reason>, StoreError> {
        with_timeout(async {
            // The search is too slow to make under the write lock, so it is repeated if another accept overtakes it.
            loop {
                let search = match fingerprint {
                    Some(fingerprint) => Some(self.search_calls(claimed, fingerprint).await?),
                    None => None,
                };
                let mut connection = self.database.writer().await?;
                let mut transaction = connection.begin().await?;
                match self.confirm_accept(&mut transaction, claimed, search).await? {
                    None => transaction.rollback().await?,
                    Some(Reason::Match) => {
                        insert(&mut transaction, record).await?;
                        return Ok(Ok(transaction.commit().await?));
                    }
                    Some(reason) => return Ok(transaction.rollback().await.map(|()| Err(reason))?),
                }
            }
        })
        .await
    }

    /// Locks the speaker's row, and returns the decision's final reason, or `None` if `search` is out of date.
    async fn confirm_accept(
        &self,
        connection: &mut AnyConnection,
        Enrolled { speaker, enrolled_at, .. }: &Enrolled,
        search: Option<ReplaySearch>,
    ) -> Result<Option<Reason>, StoreError> {
        let used = sqlx::query(
            "UPDATE speakers SET used_at = $1
             WHERE id = $2 AND enrolled_at = $3 AND locked_at IS NULL AND used_at >= $4 RETURNING *",
        );
        let used = used.bind(now()).bind(speaker.as_str()).bind(enrolled_at).bind(ago(self.expiry));
        let Some(row) = used.fetch_optional(&mut *connection).await? else {
            let state = self.speaker_in(connection, speaker).await?.map(|record| record.state);
            return Ok(Some(SpeakerState::refusal_reason(state).unwrap_or(Reason::NotEnrolled)));
        };
        if let Some(search) = search {
            if search.is_replay {
                return Ok(Some(Reason::Replay));
            }
            if !search.store_if_current(connection, speaker, &self.speaker_key(&row)?).await? {
                return Ok(None);
            }
        }
        attempts::clear(connection, speaker).await.map(|()| Some(Reason::Match))
    }

    /// Records who the caller proved to be. `None` removes the decision's mark.
    pub async fn mark_decision(&self, id: &str, mark: Option<Mark>) -> Result<DecisionRecord, StoreError> {
        let (mut transaction, mark) = (self.database.begin_exclusive().await?, mark.map(<&str>::from));
        let update = sqlx::query("UPDATE audit SET mark = $1 WHERE id = $2 AND reason IS NOT NULL RETURNING *");
        let row = update.bind(mark).bind(id).fetch_optional(&mut *transaction).await?;
        let record = decision_record(&row.ok_or(Refusal::NoSuchDecision)?)?;
        let detail = format!("{id}: {}", mark.unwrap_or("unmarked"));
        entry(Action::Mark, record.speaker.as_ref(), Some(&record.call), &detail).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(record)
    }

    /// Counts the marked decisions of each kind, sorted by bundle.
    pub async fn count_marked(&self, period: Period) -> Result<Vec<MarkedCount>, StoreError> {
        let [since, until] = period.ids();
        let query = sqlx::query(
            "SELECT bundle, mark, reason, COUNT(*) AS decisions FROM audit
             WHERE mark IS NOT NULL AND id > $1 AND id < $2 GROUP BY bundle, mark, reason ORDER BY bundle",
        );
        let rows = query.bind(since).bind(until).fetch_all(&mut *self.database.reader().await?).await?;
        let count = |row: &AnyRow| {
            Ok(MarkedCount {
                bundle: BundleVersion(row.try_get("bundle")?),
                mark: row.parsed("mark")?,
                reason: row.parsed("reason")?,
                decisions: row.try_get::<i64, _>("decisions")? as u64,
            })
        };
        rows.iter().map(count).collect()
    }
}

async fn insert(connection: &mut AnyConnection, record: &DecisionRecord) -> Result<(), StoreError> {
    let Decision { reason, scores, threshold, speech, audio, .. } = record.decision;
    let columns = [
        "reason",
        "wgc",
        "wac",
        "log_likelihood_ratio",
        "threshold",
        "speech_micros",
        "audio_micros",
        "bundle",
        "pool_version",
        "context",
    ];
    let stamp = Stamp { id: record.id.clone(), at: record.decided_at };
    let fraudster = record.fraudster.as_ref().map_or("", FraudsterId::as_str);
    Entry {
        stamp,
        action: Action::Decision,
        speaker: record.speaker.as_ref(),
        call: Some(&record.call),
        detail: fraudster,
    }
    .insert(&columns)
    .bind(reason.name())
    .bind(f64::from(scores.wgc))
    .bind(f64::from(scores.wac))
    .bind(f64::from(scores.log_likelihood_ratio))
    .bind(f64::from(threshold))
    .bind(speech.as_micros() as i64)
    .bind(audio.as_micros() as i64)
    .bind(&record.bundle.0)
    .bind(record.pool_version as i64)
    .bind(record.context.as_ref().map(|context| context.stored(record.decision.doubt)))
    .execute(&mut *connection)
    .await?;
    // The decision names one speaker, and must be found from the others' histories too.
    let claimed = record.context.iter().flat_map(|context| context.claim.as_deref().unwrap_or_default());
    for other in claimed.filter(|speaker| Some(*speaker) != record.speaker.as_ref()) {
        let detail = format!("{}: {}", record.id, reason.outcome().name());
        entry(Action::JointClaim, Some(other), Some(&record.call), &detail).execute(&mut *connection).await?;
    }
    Ok(())
}

pub fn decision_record(row: &AnyRow) -> Result<DecisionRecord, StoreError> {
    let score = |column| row.try_get::<f64, _>(column).map(|score| score as f32);
    let count = |column| row.try_get::<i64, _>(column).map(|count| count as u64);
    let (context, doubt) = DecisionContext::read(row)?.unzip();
    let speaker: Option<SpeakerId> = row.optional("speaker")?;
    let claim = context.as_ref().and_then(|context| context.claim.as_deref()).unwrap_or_default();
    let holder = claim.iter().position(|holder| Some(holder) == speaker.as_ref()).unwrap_or_default();
    Ok(DecisionRecord {
        id: row.try_get("id")?,
        call: row.parsed("call_id")?,
        speaker,
        decided_at: row.time("made_at")?,
        decision: Decision {
            reason: row.parsed("reason")?,
            holder,
            doubt: doubt.flatten(),
            scores: Scores {
                wgc: score("wgc")?,
                wac: score("wac")?,
                log_likelihood_ratio: score("log_likelihood_ratio")?,
            },
            threshold: score("threshold")?,
            speech: Duration::from_micros(count("speech_micros")?),
            audio: Duration::from_micros(count("audio_micros")?),
        },
        bundle: BundleVersion(row.try_get("bundle")?),
        pool_version: count("pool_version")?,
        mark: row.optional("mark")?,
        fraudster: row.parsed("detail").ok(),
        actor: row.optional("actor")?.unwrap_or_default(),
        context,
    })
}
