//! `voicegate events`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;
use tonic::{Code, Streaming};

use crate::cli::client::connection::{Refused, Server, next_watched, reply};
use crate::cli::output::events::{describe_alert, describe_decision};
use crate::cli::output::printer::Output;
use crate::cli::output::staged_file::StagedFile;
use crate::cli::output::words::whole_seconds;
use crate::server::api::watch_events_response::Event;
use crate::server::{api, read_text};

const RECONNECT_AFTER: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Begin after the event with this cursor, or with the oldest if it is "start" [default: now]
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    /// Keep the cursor in this file, and go on from it if it exists
    #[arg(long, value_name = "FILE")]
    cursor_file: Option<PathBuf>,
}

/// Once it has reached the daemon, it connects again after any break, and misses nothing.
pub async fn run(Args { after, cursor_file }: Args, server: &Server, output: Output) -> anyhow::Result<()> {
    let mut cursor = match &cursor_file {
        Some(file) if file.try_exists()? => read_text(file).with_context(|| file.display().to_string())?.trim().into(),
        _ => after.unwrap_or_default(),
    };
    let mut events = open(server, &cursor).await?;
    loop {
        let broken = match next_watched(&mut events).await {
            Ok(Some(response)) => {
                output.feed_event(&response)?;
                cursor = response.cursor;
                cursor_file.iter().try_for_each(|file| save(file, &cursor))?;
                continue;
            }
            ended => ended.err().unwrap_or_else(|| anyhow::anyhow!("the daemon ended the stream")),
        };
        eprintln!("connecting again, since {broken:#}");
        events = loop {
            tokio::time::sleep(RECONNECT_AFTER).await;
            match open(server, &cursor).await {
                Err(error) if !is_lasting(&error) => {}
                opened => break opened?,
            }
        };
    }
}

async fn open(server: &Server, cursor: &str) -> anyhow::Result<Streaming<api::WatchEventsResponse>> {
    reply(server.verifier().await?.watch_events(api::WatchEventsRequest { cursor: cursor.into() }).await)
}

fn is_lasting(error: &anyhow::Error) -> bool {
    let lasting = [Code::Unauthenticated, Code::PermissionDenied, Code::InvalidArgument];
    error.downcast_ref().is_some_and(|Refused(status)| lasting.contains(&status.code()))
}

fn save(path: &Path, cursor: &str) -> anyhow::Result<()> {
    let mut file = StagedFile::create(path)?;
    writeln!(file, "{cursor}")?;
    file.commit()
}

impl Output {
    fn feed_event(self, response: &api::WatchEventsResponse) -> anyhow::Result<()> {
        let ((mut object, words), time, call, speaker) = match &response.event {
            Some(Event::Decision(made)) => (describe_decision(made), made.decide_time, &made.call_id, &made.speaker_id),
            Some(Event::Alert(alert)) => (describe_alert(alert), alert.alert_time, &alert.call_id, &alert.speaker_id),
            Some(Event::Heartbeat(_)) | None => return Ok(()),
        };
        object["cursor"] = Value::from(response.cursor.as_str());
        self.print(object, format_args!("{}\t{speaker}\t{call}\t{words}", whole_seconds(time)))
    }
}
