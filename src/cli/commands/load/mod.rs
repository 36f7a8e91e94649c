//! `voicegate load`.

mod line;
mod speakers;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::value_parser;
use line::{Plan, PlannedCall, Totals};
use serde_json::json;
use speakers::Speaker;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::cli::client::connection::Server;
use crate::cli::output::printer::Output;
use crate::cli::output::words::plain_name;

/// Calls in flight count as attempts, and five would lock a speaker.
const CALLS_PER_SPEAKER: u32 = 4;
const CALLS_PER_CONNECTION: u32 = 10;
/// How long after the run's end a call may still take.
const GRACE: Duration = Duration::from_secs(30);
const SOME_FAILED_EXIT: u8 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// Calls at once. They begin evenly over the first quarter of the time, and end over the last
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=100_000))]
    calls: u32,
    /// How long to go on
    #[arg(long, value_name = "N", default_value_t = 15, value_parser = value_parser!(u64).range(1..=86_400))]
    seconds: u64,
    /// The audio in one call, after which another takes its place
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = value_parser!(u64).range(1..=3600))]
    call_seconds: u64,
    /// Milliseconds of audio in each message
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u64).range(10..=5000))]
    chunk_ms: u64,
    /// Send as fast as the daemon takes it, to measure throughput
    #[arg(long)]
    unpaced: bool,
    /// 8000 sends mu-law, and any other rate 16-bit PCM
    #[arg(long, value_name = "HZ", default_value_t = 8000)]
    sample_rate: u32,
    /// [default: one for every 10 calls]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    connections: Option<u32>,
    /// How many to enrol for the test, and erase after it [default: one for every 4 calls]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    speakers: Option<u32>,
    /// Take speech from a folder for each speaker, not from the four built-in voices
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
}

pub async fn run(args: Args, server: &Server, output: Output) -> anyhow::Result<ExitCode> {
    let format = speakers::format_at(args.sample_rate)?;
    let plan = Plan { format, chunk: Duration::from_millis(args.chunk_ms), is_paced: !args.unpaced };
    let count = args.speakers.unwrap_or(args.calls.div_ceil(CALLS_PER_SPEAKER)) as usize;
    let (trainer, run) = (server.trainer().await?, uuid::Uuid::new_v4().as_fields().0);
    let speech = speakers::read_speech(args.corpus.as_deref(), count, args.sample_rate)?.into_iter().cycle();
    let speakers: Arc<[Speaker]> = (0..count)
        .zip(speech)
        .map(|(place, speech)| Speaker { id: format!("load-{run:08x}-{place}"), speech })
        .collect();

    let test = async {
        let enrolled = speakers::enrol(&trainer, &speakers).await?;
        anyhow::ensure!(!enrolled.is_empty(), "the daemon would enrol none of the speech");
        output.print(
            json!({"event": "calling", "speakers": enrolled.len()}),
            format_args!("calling as {} speakers", enrolled.len()),
        )?;
        let began = Instant::now();
        let totals = drive(&args, plan, server, &speakers, enrolled.into()).await?;
        report(totals, began.elapsed(), output)
    };
    let ending = tokio::select! {
        ending = test => ending,
        _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
    };
    let erased = speakers::erase(&trainer, &speakers).await;
    ending.and_then(|code| erased.map(|()| code))
}

async fn drive(
    args: &Args,
    plan: Plan,
    server: &Server,
    speakers: &Arc<[Speaker]>,
    enrolled: Arc<[usize]>,
) -> anyhow::Result<Totals> {
    let mut connections = Vec::new();
    for _ in 0..args.connections.unwrap_or(args.calls.div_ceil(CALLS_PER_CONNECTION)).min(args.calls) {
        connections.push(server.verifier().await?);
    }
    let (span, longest, calls) =
        (Duration::from_secs(args.seconds), Duration::from_secs(args.call_seconds), args.calls);
    let ramp = if plan.is_paced { span / 4 } else { Duration::ZERO };
    let (start, mut lines) = (Instant::now(), JoinSet::new());
    for (line, mut verifier) in (0..calls).zip(connections.into_iter().cycle()) {
        let (speakers, enrolled) = (Arc::clone(speakers), Arc::clone(&enrolled));
        let mut began = start + ramp * line / calls;
        let end = began + span - ramp;
        lines.spawn(async move {
            let mut totals = Totals::default();
            sleep_until(began).await;
            for turn in (line as usize..).step_by(calls as usize) {
                // Steps of the golden ratio keep one speaker's calls apart in their audio.
                let (speaker, phase) =
                    (&speakers[enrolled[turn % enrolled.len()]], (turn / enrolled.len()) as f64 * 0.618);
                let length = if plan.is_paced { longest.min(end - began) } else { longest };
                let planned = PlannedCall { speaker, phase: phase.fract(), began, length };
                let call = plan.call(&mut verifier, planned, &mut totals);
                let ending = timeout_at(end + GRACE, call).await.unwrap_or(Err(tonic::Status::deadline_exceeded("")));
                began = Instant::now();
                if let Err(status) = ending {
                    *totals.errors.entry(plain_name(status.code())).or_default() += 1;
                    break;
                }
                if began + plan.chunk * u32::from(plan.is_paced) >= end {
                    break;
                }
            }
            totals
        });
    }
    Ok(lines.join_all().await.into_iter().fold(Totals::default(), Totals::add))
}

fn report(mut totals: Totals, took: Duration, output: Output) -> anyhow::Result<ExitCode> {
    totals.lags.sort();
    let Totals { reasons, errors, audio, speech, lags } = totals;
    let [median, p99, longest] = [0.5, 0.99, 1.0].map(|share| {
        let lag = lags.get(((share * lags.len() as f64) as usize).min(lags.len().saturating_sub(1)));
        lag.map(|lag| lag.as_micros() as f64 / 1000.0)
    });
    let [took, audio, speech] = [took, audio, speech].map(|span| span.as_secs_f64());
    let list = |counts: &std::collections::BTreeMap<String, usize>| match counts.is_empty() {
        true => "none".into(),
        false => counts.iter().map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", "),
    };
    let mut text = format!("{audio:.0} s of audio in {took:.1} s, of which {speech:.0} s was scored as speech\n");
    if let (Some(median), Some(p99), Some(longest)) = (median, p99, longest) {
        text +=
            &format!("lag of {} scores: median {median:.1} ms, p99 {p99:.1} ms, longest {longest:.1} ms\n", lags.len());
    }
    text += &format!("decisions: {}\nerrors: {}", list(&reasons), list(&errors));
    let object = json!({
        "event": "load",
        "seconds": took,
        "audio_seconds": audio,
        "speech_seconds": speech,
        "scores_timed": lags.len(),
        "median_lag_ms": median,
        "p99_lag_ms": p99,
        "longest_lag_ms": longest,
        "decisions": reasons,
        "errors": errors,
    });
    output.print_lines(object, &text)?;
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { SOME_FAILED_EXIT.into() })
}
