//! Takes jobs from the store's queue, one at a time, and runs each to its end.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::candidate::{Candidate, CandidateSpec};
use super::comparisons;
use super::state::{Reply, TrainerService};
use crate::server::compute::{compute_heavy, compute_in_background};
use crate::server::error::ServerError;
use crate::server::models::loaded::LoadedBundle;
use crate::server::telemetry;
use crate::store::{Job, JobProgress, JobResult, JobRun, JobState, SampledSpeaker, Store, StoreError};
use crate::training::{Corpus, Progress};

const POLL: Duration = Duration::from_millis(500);
/// A running job whose heartbeat stands still for this long is taken over.
const LEASE: Duration = Duration::from_secs(15);
/// A trainer that cannot reach the store for this long stops its job, well before another may take it.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
/// A job that takes its trainer down, as by running out of memory, must not do so for ever.
const MOST_LOST_RUNS: i64 = 3;
/// Bounds a job's memory and time.
const MOST_ENROLLED_SPEAKERS: usize = 400;

/// One observed value of a job's heartbeat.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Heartbeat {
    job: String,
    run: i64,
    count: i64,
}

/// Passes a job's progress out of its threads, and stops them once nobody listens.
struct Reporter(watch::Sender<JobProgress>);

impl Reporter {
    fn report(&self, change: impl FnOnce(&mut JobProgress)) {
        if self.0.is_closed() {
            std::panic::resume_unwind(Box::new("the job was stopped"));
        }
        self.0.send_modify(change);
    }
}

impl Progress for Reporter {
    fn begin(&self, stage: &'static str, steps: usize) {
        self.report(|progress| *progress = JobProgress { stage: stage.into(), steps_done: 0, steps: steps as u64 });
    }

    fn advance(&self) {
        self.report(|progress| progress.steps_done += 1);
    }
}

impl TrainerService {
    /// Returns once `stop` is cancelled, having put any job that it had back in the queue.
    pub async fn run_jobs(&self, stop: CancellationToken) {
        // When each running job's heartbeat was first seen at its present value.
        let mut last_moved = HashMap::new();
        while stop.run_until_cancelled(sleep(POLL)).await.is_some() {
            if let Err(error) = self.run_next_job(&mut last_moved, &stop).await {
                // Other trainers may have lost the store too, so the time without their heartbeats starts again.
                last_moved.clear();
                tracing::warn!(%error, "cannot run jobs");
            }
        }
    }

    async fn run_next_job(&self, last_moved: &mut HashMap<Heartbeat, Instant>, stop: &CancellationToken) -> Reply<()> {
        let open = self.store.open_jobs().await?;
        let heartbeat_of = |job: &Job| Heartbeat { job: job.id.clone(), run: job.run, count: job.heartbeat };
        *last_moved = open
            .iter()
            .map(heartbeat_of)
            .map(|s| (s.clone(), *last_moved.get(&s).unwrap_or(&Instant::now())))
            .collect();
        let is_free = |job: &Job| job.state == JobState::Queued || last_moved[&heartbeat_of(job)].elapsed() > LEASE;
        let can_run = |job: &Job| job.request.corpus.is_none() || self.corpus_root.is_some();
        let Some(job) = open.into_iter().find(|job| is_free(job) && can_run(job)) else { return Ok(()) };
        let Some(run) = self.store.start_job(&job).await? else { return Ok(()) };
        tracing::info!(job = job.id, "job started");

        let (reporter, progress) = watch::channel(JobProgress::default());
        // The heartbeat has a task of its own, so that it never waits on a connection that the work holds.
        let mut heartbeat = tokio::task::JoinSet::new();
        heartbeat.spawn(keep_alive(Arc::clone(&self.store), run.clone(), progress));
        tokio::select! {
            result = self.run_job(&job, &run, Reporter(reporter)) => result?,
            _ = heartbeat.join_next() => tracing::info!(job = job.id, "job is no longer this trainer's"),
            () = stop.cancelled() => {
                heartbeat.shutdown().await;
                self.store.release_job(&run).await?;
            }
        }
        Ok(())
    }

    /// A failure of the store leaves the job to be run again. Any other ends it.
    async fn run_job(&self, job: &Job, run: &JobRun, reporter: Reporter) -> Reply<()> {
        let ending = match self.make_candidate(job, reporter).await {
            Err(ServerError::Store(error)) if error.is_outage() => return Err(error.into()),
            Err(error) => JobResult { problem: error.to_string(), ..Default::default() },
            Ok(ending) => ending,
        };
        let has_succeeded = ending.bundle.is_some();
        self.store.finish_job(run, ending, job.request.force).await?;
        telemetry::job_ended(&job.id, has_succeeded);
        Ok(())
    }

    async fn make_candidate(&self, job: &Job, reporter: Reporter) -> Reply<JobResult> {
        if job.state == JobState::Running && job.lost_runs + 1 >= MOST_LOST_RUNS {
            return Err(ServerError::Job(format!("its trainer died or lost the store {MOST_LOST_RUNS} times")));
        }
        let (request, active) = (job.request.clone(), Arc::clone(&self.models.active().bundle));
        let corpus = request.corpus.as_deref().map(|corpus| self.corpus_folder(corpus)).transpose()?;
        let baseline = Some(active.version().clone());
        let mut network = None;
        if let Some(id) = &request.network {
            let onnx = bytes::Bytes::from(self.store.network(id).await?);
            network = Some(compute_heavy(|| onnx.try_into()).await??);
        }
        let spec = CandidateSpec { request, corpus, network, active, enrolled: self.enrolled_corpus().await? };
        let built = compute_in_background(self.config.background_threads(), move || spec.build(&reporter)).await?;
        let Candidate { bundle, comparisons } = built.map_err(|error| ServerError::Job(error.to_string()))?;

        let worse = comparisons.iter().find_map(|comparison| {
            let because = comparison.worse_because()?;
            Some(format!("the candidate is worse on held-out {} speakers: {because}", comparison.population))
        });
        let is_activated = !job.request.keep_inactive && (worse.is_none() || job.request.force);
        let version = bundle.version().clone();
        self.store.add_bundle(&bundle, worse.is_some()).await?;
        if is_activated {
            LoadedBundle::new(&self.store, bundle).await?;
        }
        let problem = worse.filter(|_| !is_activated).unwrap_or_default();
        let comparisons = comparisons.into_iter().map(comparisons::stored).collect();
        Ok(JobResult { bundle: Some(version), baseline, comparisons, is_activated, problem })
    }

    /// A sample of the deployment's own speakers.
    async fn enrolled_corpus(&self) -> Reply<Corpus> {
        let (mut corpus, mut sample) = (Corpus::default(), self.store.draw_speakers(MOST_ENROLLED_SPEAKERS).await?);
        sample.sort_by(|a, b| a.speaker.cmp(&b.speaker));
        for SampledSpeaker { speaker, .. } in sample {
            match self.store.kept_speech(&speaker).await {
                Ok(Some((_, speech))) => corpus.add_enrolled(speaker.as_str(), &speech.recordings),
                Ok(None) | Err(StoreError::Damaged(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(corpus)
    }
}

/// Returns once the run has lost its job, or cannot be sure that it has not.
async fn keep_alive(store: Arc<Store>, run: JobRun, progress: watch::Receiver<JobProgress>) {
    let mut deadline = Instant::now() + HEARTBEAT_TIMEOUT;
    loop {
        let (sent_at, now) = (Instant::now(), progress.borrow().clone());
        match timeout_at(deadline, store.keep_job(&run, &now)).await {
            Ok(Ok(true)) => deadline = sent_at + HEARTBEAT_TIMEOUT,
            Ok(Err(_)) if Instant::now() < deadline => {}
            _ => return,
        }
        sleep(POLL).await;
    }
}
