//! `voicegate speakers export`.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::cli::client::connection::{Refused, Trainer, reply};
use crate::cli::output::printer::Output;
use crate::server::api;

/// An id may hold slashes and dots, which must not choose the folder.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(clap::Args)]
pub struct Args {
    speaker: String,
    /// It must be new or empty [default: export-SPEAKER]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// The folder appears whole or not at all, and only its owner can read it.
pub async fn run(Args { speaker, out }: Args, mut trainer: Trainer, output: Output) -> anyhow::Result<()> {
    let out = out.unwrap_or_else(|| format!("export-{}", utf8_percent_encode(&speaker, ESCAPED)).into());
    let cannot_write = || format!("cannot write {}", out.display());
    let is_free = !out.try_exists()? || out.read_dir().is_ok_and(|mut files| files.next().is_none());
    ensure!(is_free, "{} exists, and is not an empty folder", out.display());
    let parent = std::path::absolute(&out)?.parent().with_context(cannot_write)?.to_owned();
    let staged = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir_in(parent);
    let staged = staged.with_context(cannot_write)?;

    let request = api::ExportSpeakerRequest { speaker_id: speaker.clone() };
    let (mut parts, mut names) = (reply(trainer.export_speaker(request).await)?, BTreeSet::new());
    while let Some(api::ExportSpeakerResponse { file_name, chunk }) = parts.message().await.map_err(Refused)? {
        let path =
            staged.path().join(Path::new(&file_name).file_name().context("the daemon sent a file with no name")?);
        File::options().create(true).append(true).open(path)?.write_all(&chunk)?;
        names.insert(file_name);
    }
    std::fs::rename(staged.path(), &out).with_context(cannot_write)?;
    let (folder, count) = (out.display().to_string(), names.len());
    let object = json!({"event": "exported", "speaker_id": speaker, "folder": folder, "files": names});
    output.print(object, format_args!("{speaker}: exported {count} files to {folder}"))
}
