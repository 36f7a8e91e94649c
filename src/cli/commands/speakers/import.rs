//! `voicegate speakers import`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};
use futures_util::StreamExt;
use prost_types::Timestamp;
use serde_json::json;
use tonic::Code;
use tonic_types::StatusExt;

use crate::cli::archive::{Archive, Call, Entry};
use crate::cli::call_table::text_cell;
use crate::cli::client::connection::{Refused, Trainer};
use crate::cli::client::recording::{Recording, enrol};
use crate::cli::output::printer::Output;
use crate::cli::output::progress::StageBar;
use crate::cli::output::staged_file::StagedFile;
use crate::cli::output::words::parse_time;
use crate::server::api;
use crate::server::api::enroll_request::Input;
use crate::store::Refusal;
use crate::training::Progress;

const SOME_REFUSED_EXIT: u8 = 1;
/// Well within what a daemon takes.
const MOST_AT_ONCE: usize = 16;
const RESULT_COLUMNS: [&str; 5] = ["speaker_id", "result", "reason", "message", "speech_seconds"];

#[derive(clap::Args)]
pub struct Args {
    /// A CSV file with the columns speaker_id and file, or a folder that has a folder of recordings for each speaker
    source: PathBuf,
    /// The speakers' channel, from 0, where the table gives none
    #[arg(long, value_name = "N")]
    channel: Option<u32>,
    /// When they agreed, where the table does not say: a date or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    consent_time: Option<Timestamp>,
    /// Also save the results in this CSV file
    #[arg(long, value_name = "FILE")]
    results: Option<PathBuf>,
}

/// Enrols one speaker from those of their files that can be opened. Why each other one cannot goes to `left_out`.
async fn import(
    entry: &Entry,
    args: &Args,
    trainer: Trainer,
    left_out: &mut Vec<String>,
) -> anyhow::Result<api::EnrollResponse> {
    let start = api::EnrollStart {
        speaker_id: entry.speaker()?.as_str().into(),
        mode: api::EnrollMode::Import.into(),
        consent_time: entry.consent_time().or(args.consent_time),
        ..Default::default()
    };
    let (mut calls, usual_channel) = (entry.calls()?, args.channel);
    let open = move |call: &Call| Recording::open(&call.file, call.channel.or(usual_channel));
    calls.retain(|call| open(call).map_err(|problem| left_out.push(format!("{problem:#}"))).is_ok());
    if calls.is_empty() {
        bail!(left_out.pop().unwrap_or_else(|| "the folder holds no audio file".into()));
    }
    loop {
        let moment =
            |(recording, call): (u32, &Call)| Some(api::Moment { recording, seconds: call.voice_at?.as_secs_f64() });
        let commit = api::Commit { voice_at: (1..).zip(&calls).find_map(moment) };
        let (first, recordings) =
            (vec![Input::Start(start.clone())], calls.clone().into_iter().map(move |call| open(&call)));
        match enrol(trainer.clone(), first, commit, recordings).await {
            // A customer of long standing has more calls than one enrolment takes, and the first are enough.
            Err(error) if calls.len() > 1 && is_over_limit(&error) => {
                left_out.extend(
                    calls.drain(calls.len().div_ceil(2)..).map(|call| format!("{}: {error}", call.file.display())),
                );
            }
            result => return result,
        }
    }
}

fn is_over_limit(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|Refused(status)| status.code() == Code::OutOfRange)
}

/// Prints each result, and counts and keeps it.
struct Results {
    output: Output,
    rows: Vec<[String; RESULT_COLUMNS.len()]>,
}

impl Results {
    fn count(&self, event: &str) -> usize {
        self.rows.iter().filter(|row| row[1] == event).count()
    }

    fn keep(&mut self, speaker: &str, event: &str, reason: Option<&str>, message: &str) {
        self.rows.push([speaker, event, reason.unwrap_or_default(), message, ""].map(text_cell));
    }

    fn bad_line(&mut self, number: u64, problem: &anyhow::Error) -> anyhow::Result<()> {
        let text = format!("line {number}: {problem:#}");
        self.keep("", "bad_line", None, &text);
        self.output.print(json!({"event": "bad_line", "line": number, "message": format!("{problem:#}")}), text)
    }

    fn enrolled(&mut self, response: api::EnrollResponse) -> anyhow::Result<()> {
        let api::Speaker { speaker_id, speech_seconds, .. } = response.speaker.clone().unwrap_or_default();
        let other = &response.same_voice_speaker_id;
        self.rows.push([
            text_cell(&speaker_id),
            "enrolled".into(),
            String::new(),
            if other.is_empty() { String::new() } else { format!("the same voice as {other}") },
            format!("{speech_seconds:.1}"),
        ]);
        self.output.enrolled(response)
    }

    fn problem(&mut self, speaker: &str, event: &str, reason: Option<&str>, message: &str) -> anyhow::Result<()> {
        self.keep(speaker, event, reason, message);
        let object = json!({"event": event, "speaker_id": speaker, "reason": reason, "message": message});
        self.output.print(object, format_args!("{} {speaker}: {message}", event.replace('_', " ")))
    }

    /// Fails where the fault is not the speaker's own, and so would meet the rest too.
    fn not_enrolled(&mut self, speaker: &str, error: anyhow::Error) -> anyhow::Result<()> {
        let status = error.downcast_ref().map(|Refused(status)| status);
        let reason = status.and_then(StatusExt::get_details_error_info).map(|info| info.reason);
        let event = match (status.map(tonic::Status::code), reason.as_deref().map(str::parse)) {
            (_, Some(Ok(Refusal::AlreadyEnrolled | Refusal::Locked | Refusal::OptedOut | Refusal::Erased))) => {
                "skipped"
            }
            (None | Some(Code::InvalidArgument | Code::OutOfRange), _) => "refused",
            _ => return Err(error.context(format!("stopped at {speaker}; run it again to resume"))),
        };
        self.problem(speaker, event, reason.map(|reason| reason.to_lowercase()).as_deref(), &format!("{error:#}"))
    }

    fn save(&self, mut file: StagedFile) -> anyhow::Result<()> {
        // Without a byte-order mark, Excel does not take the file for UTF-8.
        std::io::Write::write_all(&mut *file, "\u{feff}".as_bytes())?;
        let mut writer = csv::Writer::from_writer(&mut *file);
        writer.write_record(RESULT_COLUMNS)?;
        self.rows.iter().try_for_each(|row| writer.write_record(row))?;
        writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
        file.commit()
    }
}

pub async fn run(args: Args, trainer: Trainer, output: Output) -> anyhow::Result<ExitCode> {
    let Archive { entries, bad_lines } =
        Archive::read(&args.source).with_context(|| args.source.display().to_string())?;
    let is_source = |file: &PathBuf| file.canonicalize().ok() == args.source.canonicalize().ok();
    anyhow::ensure!(!args.results.as_ref().is_some_and(is_source), "the results would overwrite the table");
    let (file, mut results) =
        (args.results.as_deref().map(StagedFile::create).transpose()?, Results { output, rows: Vec::new() });
    bad_lines.iter().try_for_each(|(number, problem)| results.bad_line(*number, problem))?;

    let ending = import_all(&entries, &args, trainer, &mut results).await;
    file.map(|file| results.save(file)).transpose()?;
    ending?;
    let [enrolled, skipped, refused, left_out] =
        ["enrolled", "skipped", "refused", "file_left_out"].map(|event| results.count(event));
    let object = json!({
        "event": "imported",
        "enrolled": enrolled,
        "skipped": skipped,
        "refused": refused,
        "files_left_out": left_out,
        "bad_lines": bad_lines.len(),
    });
    let mut text = format!("{enrolled} enrolled, {skipped} skipped, {refused} refused");
    text.extend((left_out > 0).then(|| format!("; files left out: {left_out}")));
    text.extend((!bad_lines.is_empty()).then(|| format!("; bad lines: {}", bad_lines.len())));
    output.print(object, text)?;
    Ok(if refused + bad_lines.len() > 0 { SOME_REFUSED_EXIT.into() } else { ExitCode::SUCCESS })
}

async fn import_all(entries: &[Entry], args: &Args, trainer: Trainer, results: &mut Results) -> anyhow::Result<()> {
    let bar = StageBar::new();
    bar.begin("enrolling", entries.len());
    let imports = entries.iter().map(async |entry| {
        let mut left_out = Vec::new();
        (entry.name(), import(entry, args, trainer.clone(), &mut left_out).await, left_out)
    });
    let mut imports = futures_util::stream::iter(imports).buffered((2 * crate::server::cores()).min(MOST_AT_ONCE));
    while let Some((speaker, result, left_out)) = imports.next().await {
        bar.suspend(|| {
            left_out.iter().try_for_each(|problem| results.problem(&speaker, "file_left_out", None, problem))?;
            match result {
                Ok(response) => results.enrolled(response),
                Err(error) => results.not_enrolled(&speaker, error),
            }
        })?;
        bar.advance();
    }
    Ok(())
}
