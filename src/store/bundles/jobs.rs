//! Training jobs, and which trainer has each.
//!
//! Each start of a job is a new run, and only the latest run may write. A run shows that it is alive by raising
//! a counter, so trainers need no common clock.
//!
//! The types that derive `Serialize` are stored as JSON, so their field names must not change.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::versions;
use crate::bundle::BundleVersion;
use crate::store::audit::entry::{Action, log};
use crate::store::audit::ids::Stamp;
use crate::store::database::columns::{Columns, json, micros, now};
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobRequest {
    /// Under the corpus root. With none, the job adapts the active bundle to the enrolled speakers.
    pub corpus: Option<String>,
    /// An uploaded speaker network to add.
    pub network: Option<String>,
    pub mixtures: Option<usize>,
    pub seed: u64,
    pub credit: String,
    pub keep_inactive: bool,
    pub force: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobProgress {
    pub stage: String,
    pub steps_done: u64,
    pub steps: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobResult {
    pub bundle: Option<BundleVersion>,
    /// The bundle that the candidate was compared with.
    pub baseline: Option<BundleVersion>,
    pub comparisons: Vec<JobComparison>,
    pub is_activated: bool,
    /// Why it failed, or was not activated.
    pub problem: String,
}

/// How the active bundle and the candidate did on one group of held-out speakers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobComparison {
    pub population: String,
    pub speakers: usize,
    pub active: JobMeasurement,
    pub candidate: JobMeasurement,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct JobMeasurement {
    pub equal_error_rate: f64,
    pub impostors_accepted: f64,
    pub genuine_accepted: f64,
    /// The low and high end for each of those in turn. The first release measured none.
    pub intervals: Option<[[f64; 2]; 3]>,
}

#[derive(Debug, Clone)]
pub struct Job {
    pub id: String,
    pub created_at: SystemTime,
    pub request: JobRequest,
    pub state: JobState,
    pub run: i64,
    pub lost_runs: i64,
    pub heartbeat: i64,
    pub progress: JobProgress,
    pub ended_at: Option<SystemTime>,
    pub ending: JobResult,
}

/// The right to work on a job.
#[derive(Clone)]
pub struct JobRun {
    id: String,
    run: i64,
}

impl Store {
    pub async fn create_job(&self, request: &JobRequest) -> Result<Job, StoreError> {
        let (mut transaction, Stamp { id, at }) = (self.database.begin_exclusive().await?, Stamp::now());
        let insert =
            sqlx::query("INSERT INTO jobs VALUES ($1, $2, $3, 'queued', 0, 0, 0, '{}', NULL, '{}') RETURNING *");
        let row = insert.bind(&id).bind(micros(at)).bind(json(request)).fetch_one(&mut *transaction).await?;
        log(&mut transaction, Action::CreateJob, None, &format!("{id}: {}", json(request))).await?;
        transaction.commit().await?;
        job(&row)
    }

    pub async fn job(&self, id: &str) -> Result<Job, StoreError> {
        let row = self.database.optional(sqlx::query("SELECT * FROM jobs WHERE id = $1").bind(id)).await?;
        job(&row.ok_or(Refusal::NoSuchJob)?)
    }

    /// Up to `most` jobs that came after the job `after`, oldest first.
    pub async fn jobs(&self, after: &str, most: u32) -> Result<Vec<Job>, StoreError> {
        let query = sqlx::query("SELECT * FROM jobs WHERE id > $1 ORDER BY id LIMIT $2");
        self.database.all(query.bind(after).bind(i64::from(most))).await?.iter().map(job).collect()
    }

    pub async fn open_jobs(&self) -> Result<Vec<Job>, StoreError> {
        let query = sqlx::query("SELECT * FROM jobs WHERE state IN ('queued', 'running') ORDER BY id");
        self.database.all(query).await?.iter().map(job).collect()
    }

    /// Takes a job, unless anything has happened to it since it was `seen`.
    pub async fn start_job(&self, seen: &Job) -> Result<Option<JobRun>, StoreError> {
        let update = sqlx::query(
            "UPDATE jobs SET state = 'running', run = run + 1, lost_runs = lost_runs + $5, progress = '{}'
             WHERE id = $1 AND run = $2 AND heartbeat = $3 AND state = $4",
        );
        let update = update.bind(&seen.id).bind(seen.run).bind(seen.heartbeat).bind(<&str>::from(seen.state));
        let is_taken = self.database.execute(update.bind(i64::from(seen.state == JobState::Running))).await? > 0;
        Ok(is_taken.then(|| JobRun { id: seen.id.clone(), run: seen.run + 1 }))
    }

    /// Returns false once the job has been cancelled, or taken by another trainer.
    pub async fn keep_job(&self, run: &JobRun, progress: &JobProgress) -> Result<bool, StoreError> {
        let update = sqlx::query(
            "UPDATE jobs SET heartbeat = heartbeat + 1, progress = $3 WHERE id = $1 AND run = $2 AND state = 'running'",
        );
        Ok(self.database.execute(update.bind(&run.id).bind(run.run).bind(json(progress))).await? > 0)
    }

    /// Puts a job back in the queue.
    pub async fn release_job(&self, run: &JobRun) -> Result<(), StoreError> {
        let update =
            "UPDATE jobs SET state = 'queued', progress = '{}' WHERE id = $1 AND run = $2 AND state = 'running'";
        self.database.execute(sqlx::query(update).bind(&run.id).bind(run.run)).await.map(drop)
    }

    /// Ends a job, and where `ending` asks, activates its bundle in the same step. That is left out if the bundle
    /// that it was compared with is no longer the active one.
    pub async fn finish_job(&self, run: &JobRun, mut ending: JobResult, force: bool) -> Result<(), StoreError> {
        let mut transaction = self.database.begin_exclusive().await?;
        if ending.is_activated && !force && versions::active(&mut transaction).await? != ending.baseline {
            (ending.is_activated, ending.problem) = (false, "the active bundle changed during the job".into());
        }
        if let Some(bundle) = ending.bundle.as_ref().filter(|_| ending.is_activated) {
            // This job's own measurement has allowed it, whatever an earlier one found.
            versions::activate(&mut transaction, bundle, true).await?;
        }
        let state = if ending.bundle.is_some() { JobState::Succeeded } else { JobState::Failed };
        end(&mut transaction, &run.id, Some(run.run), state, &ending).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn cancel_job(&self, id: &str) -> Result<Job, StoreError> {
        self.job(id).await?;
        let mut transaction = self.database.begin_exclusive().await?;
        let cancelled = end(&mut transaction, id, None, JobState::Cancelled, &JobResult::default()).await?;
        transaction.commit().await?;
        Ok(cancelled)
    }
}

/// Ends an open job. If `run` is given, only that run may end it.
async fn end(
    connection: &mut AnyConnection,
    id: &str,
    run: Option<i64>,
    state: JobState,
    ending: &JobResult,
) -> Result<Job, StoreError> {
    let update = sqlx::query(
        "UPDATE jobs SET state = $3, ended_at = $4, ending = $5
         WHERE id = $1 AND run = COALESCE($2, run) AND state IN ('queued', 'running') RETURNING *",
    );
    let update = update.bind(id).bind(run).bind(<&str>::from(state)).bind(now()).bind(json(ending));
    let row = update.fetch_optional(&mut *connection).await?.ok_or(Refusal::JobEnded)?;
    log(connection, Action::EndJob, None, &format!("{id}: {}", <&str>::from(state))).await?;
    job(&row)
}

fn job(row: &AnyRow) -> Result<Job, StoreError> {
    Ok(Job {
        id: row.try_get("id")?,
        created_at: row.time("created_at")?,
        request: row.json("request")?,
        state: row.parsed("state")?,
        run: row.try_get("run")?,
        lost_runs: row.try_get("lost_runs")?,
        heartbeat: row.try_get("heartbeat")?,
        progress: row.json("progress")?,
        ended_at: row.optional_time("ended_at")?,
        ending: row.json("ending")?,
    })
}
