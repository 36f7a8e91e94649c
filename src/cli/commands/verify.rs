//! `voicegate verify`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;

use crate::cli::client::connection::Server;
use crate::cli::client::recording::{Pace, Recording};
use crate::cli::output::printer::Output;
use crate::decision::FalseAcceptRate;
use crate::ids::SpeakerId;
use crate::server::api::verify_response::Event;
use crate::server::api::{self, Outcome};

#[derive(clap::Args)]
pub struct Args {
    /// Who the caller claims to be
    speaker: SpeakerId,
    /// A recording, in any common format or one of Asterisk's
    file: PathBuf,
    /// The caller's channel, from 0
    #[arg(long, value_name = "N")]
    channel: Option<u32>,
    /// Milliseconds of audio in each message
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    chunk_ms: u64,
    /// Send at the pace of a live call
    #[arg(long)]
    realtime: bool,
    /// The id to record the decision under
    #[arg(long, value_name = "ID")]
    call_id: Option<String>,
    /// With --json, add each model's log-likelihood to the scores
    #[arg(long)]
    log_likelihoods: bool,
    #[command(flatten)]
    options: Options,
}

/// What any call may ask for.
#[derive(clap::Args)]
pub struct Options {
    /// Go on scoring after the decision, and report a change of speaker
    #[arg(long)]
    continuous: bool,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    others: OtherSpeakers,
    /// Keep the speech for a short time, for `enroll --from-call`
    #[arg(long)]
    hold_speech: bool,
}

impl Options {
    pub fn start(self) -> anyhow::Result<api::Start> {
        let Self { continuous, policy, others, hold_speech } = self;
        Ok(api::Start {
            policy: policy.message()?,
            or_speaker_ids: others.ids,
            continuous,
            hold_speech,
            ..Default::default()
        })
    }
}

#[derive(clap::Args)]
pub struct OtherSpeakers {
    /// For a joint account: another speaker who the caller may be. Give it up to three times
    #[arg(long = "or", value_name = "SPEAKER", requires = "speaker")]
    pub ids: Vec<String>,
}

#[derive(clap::Args)]
pub struct PolicyArgs {
    /// One of the policies that the daemon's settings name
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    policy: Option<String>,
    /// The share of impostors that may be accepted, where it is less than the daemon's
    #[arg(long, value_name = "RATE")]
    false_accept_rate: Option<f64>,
}

impl PolicyArgs {
    pub fn message(self) -> anyhow::Result<Option<api::Policy>> {
        // The API reads zero as the default, which is not what someone who types it means.
        let rate = self.false_accept_rate.map(FalseAcceptRate::new).transpose()?;
        let (name, false_accept_rate) = (self.policy.unwrap_or_default(), rate.map_or(0.0, FalseAcceptRate::fraction));
        Ok(Some(api::Policy { name, false_accept_rate, ..Default::default() }))
    }
}

pub async fn run(args: Args, server: &Server, output: Output) -> anyhow::Result<ExitCode> {
    let start = api::Start {
        call_id: args.call_id.unwrap_or_default(),
        speaker_id: args.speaker.as_str().into(),
        include_log_likelihoods: args.log_likelihoods,
        ..args.options.start()?
    };
    let pace = Pace { chunk: Duration::from_millis(args.chunk_ms), speed: args.realtime.then_some(1) };
    Ok(exit_code(print_call(server, start, Recording::open(&args.file, args.channel)?, pace, output).await?))
}

pub fn exit_code(outcome: Outcome) -> ExitCode {
    ExitCode::from(match outcome {
        Outcome::Accept => 0,
        Outcome::Reject => 1,
        Outcome::Inconclusive | Outcome::Unspecified => 3,
    })
}

/// Prints every event of a call, with the decision last.
pub async fn print_call(
    server: &Server,
    start: api::Start,
    recording: Recording,
    pace: Pace,
    output: Output,
) -> anyhow::Result<Outcome> {
    let mut decision = None;
    let each = |event| {
        match event {
            Event::Decision(made) => decision = Some(made),
            other => output.event(&other)?,
        }
        Ok(())
    };
    server.verify(start, recording, pace, each).await?;
    let decision = decision.context("the daemon ended the call without a decision")?;
    output.decision(&decision)?;
    Ok(decision.outcome())
}
