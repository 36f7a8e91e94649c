//! `voicegate jobs`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};

use super::train::mixtures_parser;
use crate::cli::client::connection::{Refused, Server, Trainer, for_each_page, in_chunks, reply};
use crate::cli::files::read_network;
use crate::cli::output::printer::Output;
use crate::cli::output::progress::StageBar;
use crate::cli::output::words::{percent, plain_name, timestamp, whole_seconds};
use crate::server::api::{self, JobState};

const POLL: Duration = Duration::from_millis(500);
/// A trainer that restarts, or a store that falters, is waited for this many times in a row.
const MOST_FAILED_POLLS: usize = 120;
const NOT_ACTIVATED_EXIT: u8 = 1;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Train on a corpus at the trainer, measure the result, and activate it unless it is worse
    Train {
        /// A folder under the trainer's --corpus-root, with a folder for each speaker
        #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
        corpus: String,
        /// The world model's size [default: 256]
        #[arg(long, value_parser = mixtures_parser())]
        mixtures: Option<usize>,
        /// Credit for the training speech, which the bundle carries
        #[arg(long)]
        credit: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Adapt the active bundle to the enrolled speakers, measure the result, and activate it unless it is worse
    Adapt(Options),
    /// List all jobs
    List,
    /// Print a job's progress or result
    Show { job: String },
    /// Follow a job to its end
    Wait { job: String },
    /// Stop a job
    Cancel { job: String },
}

#[derive(clap::Args)]
pub struct Options {
    /// An ONNX speaker model, whose evidence the bundle adds to its own
    #[arg(long, value_name = "MODEL.onnx")]
    embedder: Option<PathBuf>,
    /// The same seed and speech give the same bundle
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Store and measure the candidate, but do not activate it
    #[arg(long, conflicts_with = "force")]
    keep_inactive: bool,
    /// Activate the candidate even if it measures worse
    #[arg(long)]
    force: bool,
    /// Return once the job is queued
    #[arg(long)]
    no_wait: bool,
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<ExitCode> {
        let mut trainer = server.trainer().await?;
        match self {
            Self::Train { corpus, mixtures, credit, options } => {
                let (mixtures, credit) = (mixtures.unwrap_or(0) as u32, credit.unwrap_or_default());
                return start(
                    api::JobSpec { corpus, mixtures, credit, ..Default::default() },
                    options,
                    trainer,
                    output,
                )
                .await;
            }
            Self::Adapt(options) => return start(api::JobSpec::default(), options, trainer, output).await,
            Self::Wait { job } => return follow(job, trainer, output).await,
            Self::List => {
                let page = async |page_token| {
                    let page = reply(trainer.list_jobs(api::ListJobsRequest { page_size: 0, page_token }).await)?;
                    Ok((page.jobs, page.next_page_token))
                };
                for_each_page(page, |job| output.job(&job)).await.map(drop)
            }
            Self::Show { job: job_id } => {
                output.job(&reply(trainer.get_job(api::GetJobRequest { job_id }).await)?.job.unwrap_or_default())
            }
            Self::Cancel { job: job_id } => {
                output.job(&reply(trainer.cancel_job(api::CancelJobRequest { job_id }).await)?.job.unwrap_or_default())
            }
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn start(spec: api::JobSpec, options: Options, mut trainer: Trainer, output: Output) -> anyhow::Result<ExitCode> {
    let Options { embedder, seed, keep_inactive, force, no_wait } = options;
    let job = create(api::JobSpec { seed, keep_inactive, force, ..spec }, embedder.as_deref(), &mut trainer).await?;
    output.job(&job)?;
    if no_wait { Ok(ExitCode::SUCCESS) } else { follow(job.job_id, trainer, output).await }
}

/// Returns the version of the bundle that has the network, once it is active.
pub async fn add_network(file: &Path, mut trainer: Trainer) -> anyhow::Result<String> {
    let job = create(api::JobSpec::default(), Some(file), &mut trainer).await?;
    let job = until_ended(job.job_id, trainer).await?;
    let why = if job.problem.is_empty() { "its job was cancelled" } else { &job.problem };
    anyhow::ensure!(job.activated, "the network was not added: {why}");
    Ok(job.bundle_version)
}

async fn create(mut spec: api::JobSpec, network: Option<&Path>, trainer: &mut Trainer) -> anyhow::Result<api::Job> {
    if let Some(path) = network {
        let chunks = in_chunks(&read_network(path)?.into(), |chunk| api::UploadNetworkRequest { chunk });
        spec.network_id = reply(trainer.upload_network(chunks).await)?.network_id;
    }
    Ok(reply(trainer.create_job(api::CreateJobRequest { spec: Some(spec) }).await)?.job.unwrap_or_default())
}

async fn until_ended(job_id: String, mut trainer: Trainer) -> anyhow::Result<api::Job> {
    let (bar, mut failures) = (StageBar::new(), 0);
    loop {
        match trainer.get_job(api::GetJobRequest { job_id: job_id.clone() }).await {
            Err(status) if status.code() == tonic::Code::Unavailable && failures < MOST_FAILED_POLLS => failures += 1,
            response => {
                let job = response.map_err(Refused)?.into_inner().job.unwrap_or_default();
                if job.end_time.is_some() {
                    return Ok(job);
                }
                bar.show(&job.stage, job.steps_done, job.steps);
                failures = 0;
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn follow(job_id: String, trainer: Trainer, output: Output) -> anyhow::Result<ExitCode> {
    let job = until_ended(job_id, trainer).await?;
    output.job(&job)?;
    anyhow::ensure!(job.state() != JobState::Failed, "the job failed: {}", job.problem);
    let is_as_asked = job.activated || (job.state() == JobState::Succeeded && job.problem.is_empty());
    Ok(if is_as_asked { ExitCode::SUCCESS } else { NOT_ACTIVATED_EXIT.into() })
}

impl Output {
    fn job(self, job: &api::Job) -> anyhow::Result<()> {
        let api::Job { job_id, stage, steps_done, steps, bundle_version, activated, problem, .. } = job;
        let (state, corpus) =
            (plain_name(job.state()), job.spec.as_ref().map(|spec| &spec.corpus).filter(|c| !c.is_empty()));
        let task = corpus.map_or("adapt".into(), |corpus| format!("train on {corpus}"));
        let mut text = format!("{job_id}\t{}\t{task}\t{state}", whole_seconds(job.create_time));
        match job.state() {
            JobState::Running => text += &format!(": {stage}, {steps_done} of {steps}"),
            JobState::Succeeded if *activated => text += &format!(": bundle {bundle_version} is active"),
            JobState::Succeeded => text += &format!(": bundle {bundle_version} was not activated"),
            _ => {}
        }
        text.extend((!problem.is_empty()).then(|| format!("\n  {}", crate::text::escaped(problem))));
        let mut comparisons = Vec::new();
        for api::Comparison { population, speakers, active, candidate, worse_because } in &job.comparisons {
            text += &format!("\n  on {speakers} held-out {population} speakers, with 95% intervals:");
            let mut object = json!({"population": population, "speakers": speakers, "worse_because": worse_because});
            for (name, figures) in [("active", active), ("candidate", candidate)] {
                let (line, figures) = describe_measurement(figures.unwrap_or_default());
                text += &format!("\n    {name:10} {line}");
                object[name] = figures;
            }
            comparisons.push(object);
        }
        let object = json!({
            "job_id": job_id,
            "corpus": corpus,
            "state": state,
            "stage": stage,
            "steps_done": steps_done,
            "steps": steps,
            "create_time": timestamp(job.create_time),
            "end_time": timestamp(job.end_time),
            "bundle_version": bundle_version,
            "activated": activated,
            "problem": problem,
            "comparisons": comparisons,
        });
        self.print_lines(object, &text)
    }
}

fn describe_measurement(figures: api::Measurement) -> (String, Value) {
    let (mut parts, mut object) = (Vec::new(), json!({}));
    for (words, name, value, interval) in [
        ("EER", "equal_error_rate", figures.equal_error_rate, figures.equal_error_rate_interval),
        ("impostors accepted", "impostors_accepted", figures.impostors_accepted, figures.impostors_accepted_interval),
        ("genuine accepted", "genuine_accepted", figures.genuine_accepted, figures.genuine_accepted_interval),
    ] {
        let range = interval.map(|api::Interval { low, high }| format!(" ({} to {})", percent(low), percent(high)));
        parts.push(format!("{words} {}{}", percent(value), range.unwrap_or_default()));
        object[name] = value.into();
        object[format!("{name}_interval")] =
            interval.map(|api::Interval { low, high }| json!({"low": low, "high": high})).into();
    }
    (parts.join(", "), object)
}
