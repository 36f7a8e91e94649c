//! Queues training jobs, and reports on them.

use std::path::{Component, Path};

use bytes::Bytes;

use super::candidate::CorpusFolder;
use super::comparisons;
use super::state::{Reply, TrainerService};
use super::uploads::Upload;
use crate::engine::network::{LARGEST_NETWORK_BYTES, Network};
use crate::server::api;
use crate::server::compute::compute_heavy;
use crate::server::error::invalid;
use crate::server::messages::paging::{Page, key};
use crate::store::{Job, JobRequest, JobState};
use crate::training::MIXTURES;

const LONGEST_CREDIT_BYTES: usize = 4096;

impl TrainerService {
    pub(super) async fn upload_network(
        &self,
        chunks: &mut Upload<'_, api::UploadNetworkRequest>,
    ) -> Reply<api::UploadNetworkResponse> {
        let onnx = chunks.file(|message| message.chunk, LARGEST_NETWORK_BYTES).await?;
        let onnx: Bytes = compute_heavy(|| Network::try_from(onnx)).await??.into();
        chunks.grant.confirm().await?;
        Ok(api::UploadNetworkResponse { network_id: self.store.add_network(&onnx).await? })
    }

    pub(super) async fn create_job(&self, request: api::CreateJobRequest) -> Reply<api::CreateJobResponse> {
        let api::JobSpec { corpus, mixtures, seed, credit, keep_inactive, force, network_id } =
            request.spec.unwrap_or_default();
        let (corpus, mixtures) = ((!corpus.is_empty()).then_some(corpus), (mixtures > 0).then_some(mixtures as usize));
        corpus.as_deref().map(|corpus| self.corpus_folder(corpus)).transpose()?;
        if mixtures.is_some_and(|mixtures| corpus.is_none() || !MIXTURES.contains(&mixtures)) {
            return Err(invalid("spec.mixtures")(format!("it goes with a corpus, and lies in {MIXTURES:?}")));
        }
        if credit.len() > LONGEST_CREDIT_BYTES {
            return Err(invalid("spec.credit")(format!("it has over {LONGEST_CREDIT_BYTES} bytes")));
        }
        let network = Some(key("spec.network_id", network_id)?).filter(|id| !id.is_empty());
        let job = self
            .store
            .create_job(&JobRequest { corpus, network, mixtures, seed, credit, keep_inactive, force })
            .await?;
        Ok(api::CreateJobResponse { job: Some(job.into()) })
    }

    /// Finds a job's folder under the corpus root. The refusal never tells what exists outside the root.
    pub(super) fn corpus_folder(&self, corpus: &str) -> Reply<CorpusFolder> {
        let refuse = invalid("spec.corpus");
        let root = self.corpus_root.clone().ok_or_else(|| refuse("this trainer was started without --corpus-root"))?;
        let climbs = Path::new(corpus).components().any(|part| part == Component::ParentDir);
        let folder = root.join(corpus).canonicalize().ok();
        let folder = folder.filter(|folder| !climbs && folder.starts_with(&root) && folder.is_dir());
        let folder = folder.ok_or_else(|| refuse("it is not a folder under the trainer's corpus root"))?;
        Ok(CorpusFolder { root, folder })
    }

    pub(super) async fn get_job(&self, request: api::GetJobRequest) -> Reply<api::GetJobResponse> {
        Ok(api::GetJobResponse { job: Some(self.store.job(&key("job_id", request.job_id)?).await?.into()) })
    }

    pub(super) async fn list_jobs(&self, request: api::ListJobsRequest) -> Reply<api::ListJobsResponse> {
        let page = Page::new(request.page_size, request.page_token)?;
        let records = self.store.jobs(&page.after, page.size).await?;
        let (jobs, next_page_token) = page.messages(records, |job: &api::Job| &job.job_id);
        Ok(api::ListJobsResponse { jobs, next_page_token })
    }

    pub(super) async fn cancel_job(&self, request: api::CancelJobRequest) -> Reply<api::CancelJobResponse> {
        Ok(api::CancelJobResponse { job: Some(self.store.cancel_job(&key("job_id", request.job_id)?).await?.into()) })
    }
}

impl From<Job> for api::Job {
    fn from(Job { id, created_at, request, state, progress, ended_at, ending, .. }: Job) -> Self {
        let JobRequest { corpus, network, mixtures, seed, credit, keep_inactive, force } = request;
        let (corpus, mixtures) = (corpus.unwrap_or_default(), mixtures.unwrap_or(0) as u32);
        let state = match state {
            JobState::Queued => api::JobState::Queued,
            JobState::Running => api::JobState::Running,
            JobState::Succeeded => api::JobState::Succeeded,
            JobState::Failed => api::JobState::Failed,
            JobState::Cancelled => api::JobState::Cancelled,
        };
        Self {
            job_id: id,
            spec: Some(api::JobSpec {
                corpus,
                mixtures,
                seed,
                credit,
                keep_inactive,
                force,
                network_id: network.unwrap_or_default(),
            }),
            state: state.into(),
            stage: progress.stage,
            steps_done: progress.steps_done,
            steps: progress.steps,
            create_time: Some(created_at.into()),
            end_time: ended_at.map(Into::into),
            bundle_version: ending.bundle.map(|version| version.0).unwrap_or_default(),
            comparisons: ending.comparisons.into_iter().map(|stored| comparisons::restored(stored).into()).collect(),
            activated: ending.is_activated,
            problem: ending.problem,
        }
    }
}
