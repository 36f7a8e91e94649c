//! The record of decisions. It holds no audio.

use std::time::{Duration, SystemTime};

use sqlx::Row;
use sqlx::sqlite::SqliteRow;

use super::{Store, StoreError, from_micros, to_micros};
use crate::bundle::BundleVersion;
use crate::call::Decision;
use crate::decision::Scores;
use crate::ids::{CallId, SpeakerId};

#[derive(Debug, Clone)]
pub struct DecisionRecord {
    /// A version 7 UUID, so that ids sort by time.
    pub id: String,
    pub call: CallId,
    pub speaker: Option<SpeakerId>,
    pub decided_at: SystemTime,
    pub decision: Decision,
    pub bundle: BundleVersion,
    pub pool_version: u64,
}

impl Store {
    pub async fn record_decision(&self, record: &DecisionRecord) -> Result<(), StoreError> {
        let Decision { reason, scores, threshold, speech, audio } = record.decision;
        sqlx::query("INSERT INTO decisions VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)")
            .bind(&record.id)
            .bind(record.call.as_str())
            .bind(record.speaker.as_ref().map(SpeakerId::as_str))
            .bind(to_micros(record.decided_at))
            .bind(reason.name())
            .bind(scores.wgc)
            .bind(scores.wac)
            .bind(scores.log_likelihood_ratio)
            .bind(threshold)
            .bind(speech.as_micros() as i64)
            .bind(audio.as_micros() as i64)
            .bind(&record.bundle.0)
            .bind(record.pool_version as i64)
            .execute(&self.writer)
            .await?;
        Ok(())
    }

    /// Up to `most` of a call's decisions whose ids come after `after`, oldest first.
    pub async fn decisions(&self, call: &CallId, after: &str, most: u32) -> Result<Vec<DecisionRecord>, StoreError> {
        let query = sqlx::query("SELECT * FROM decisions WHERE call_id = $1 AND id > $2 ORDER BY id LIMIT $3");
        let rows = query.bind(call.as_str()).bind(after).bind(most).fetch_all(&self.readers).await?;
        rows.iter().map(|row| record(call, row)).collect()
    }
}

fn record(call: &CallId, row: &SqliteRow) -> Result<DecisionRecord, StoreError> {
    let damaged = || StoreError::Damaged("decision");
    let speaker: Option<&str> = row.try_get("speaker")?;
    Ok(DecisionRecord {
        id: row.try_get("id")?,
        call: call.clone(),
        speaker: speaker.map(str::parse).transpose().map_err(|_| damaged())?,
        decided_at: from_micros(row.try_get("decided_at")?),
        decision: Decision {
            reason: row.try_get::<&str, _>("reason")?.parse().map_err(|_| damaged())?,
            scores: Scores {
                wgc: row.try_get("wgc")?,
                wac: row.try_get("wac")?,
                log_likelihood_ratio: row.try_get("log_likelihood_ratio")?,
            },
            threshold: row.try_get("threshold")?,
            speech: Duration::from_micros(row.try_get("speech_micros")?),
            audio: Duration::from_micros(row.try_get("audio_micros")?),
        },
        bundle: BundleVersion(row.try_get("bundle")?),
        pool_version: row.try_get("pool_version")?,
    })
}
