//! `voicegate speakers import`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use futures_util::StreamExt;
use prost_types::Timestamp;
use serde_json::json;
use tonic::Code;
use tonic_types::StatusExt;

use crate::audio::audio_files;
use crate::cli::client::connection::{Refused, Trainer};
use crate::cli::client::recording::{Recording, enrol};
use crate::cli::output::printer::Output;
use crate::cli::output::progress::StageBar;
use crate::cli::output::words::parse_time;
use crate::ids::SpeakerId;
use crate::server::api;
use crate::store::Refusal;
use crate::training::Progress;

const SOME_REFUSED_EXIT: u8 = 1;
/// Well within what a daemon takes.
const MOST_AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// Each folder in it is named for a speaker, and holds their recordings
    folder: PathBuf,
    /// The speakers' channel, from 0
    #[arg(long, value_name = "N")]
    channel: Option<u32>,
    /// When they all agreed: a date or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    consent_time: Option<Timestamp>,
}

pub fn speaker_folders(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut folders = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    // An archive from macOS brings `__MACOSX`.
    folders.retain(|path| path.is_dir() && !name(path).starts_with('.') && name(path) != "__MACOSX");
    folders.sort();
    Ok(folders)
}

fn name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into()
}

async fn import(folder: &Path, args: &Args, trainer: Trainer) -> anyhow::Result<api::EnrollResponse> {
    let id = folder.file_name().and_then(|name| name.to_str()).context("the folder's name is not UTF-8")?;
    let start = api::EnrollStart {
        speaker_id: id.parse::<SpeakerId>()?.as_str().into(),
        mode: api::EnrollMode::Import.into(),
        consent_time: args.consent_time,
    };
    let (files, channel) = (audio_files(folder, None)?, args.channel);
    ensure!(!files.is_empty(), "the folder holds no WAV, FLAC, MP3 or Ogg file");
    enrol(
        trainer,
        vec![api::enroll_request::Input::Start(start)],
        files.into_iter().map(move |path| Recording::open(&path, channel)),
    )
    .await
}

pub async fn run(args: Args, trainer: Trainer, output: Output) -> anyhow::Result<ExitCode> {
    let folders = speaker_folders(&args.folder).with_context(|| args.folder.display().to_string())?;
    ensure!(!folders.is_empty(), "{} holds no folders: put each speaker's files in one", args.folder.display());
    let bar = StageBar::new();
    bar.begin("enrolling", folders.len());
    let imports = folders.iter().map(async |folder| (name(folder), import(folder, &args, trainer.clone()).await));
    let mut results = futures_util::stream::iter(imports).buffered((2 * crate::server::cores()).min(MOST_AT_ONCE));

    let [mut enrolled, mut skipped, mut refused] = [0; 3];
    while let Some((speaker, result)) = results.next().await {
        match result {
            Ok(response) => {
                enrolled += 1;
                bar.suspend(|| output.enrolled(response))?;
            }
            Err(error) => {
                let status = error.downcast_ref().map(|Refused(status)| status);
                let reason = status.and_then(StatusExt::get_details_error_info).map(|info| info.reason);
                let (event, count) = match (status.map(tonic::Status::code), reason.as_deref().map(str::parse)) {
                    (_, Some(Ok(Refusal::AlreadyEnrolled | Refusal::Locked | Refusal::OptedOut | Refusal::Erased))) => {
                        ("skipped", &mut skipped)
                    }
                    (None | Some(Code::InvalidArgument | Code::OutOfRange), _) => ("refused", &mut refused),
                    _ => return Err(error.context(format!("stopped at {speaker}; run it again to resume"))),
                };
                *count += 1;
                let (reason, message) = (reason.map(|reason| reason.to_lowercase()), format!("{error:#}"));
                let object = json!({"event": event, "speaker_id": speaker, "reason": reason, "message": message});
                bar.suspend(|| output.print(object, format_args!("{event} {speaker}: {message}")))?;
            }
        }
        bar.advance();
    }
    drop(bar);
    let object = json!({"event": "imported", "enrolled": enrolled, "skipped": skipped, "refused": refused});
    output.print(object, format_args!("{enrolled} enrolled, {skipped} skipped, {refused} refused"))?;
    Ok(if refused > 0 { SOME_REFUSED_EXIT.into() } else { ExitCode::SUCCESS })
}
