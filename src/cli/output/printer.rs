//! Where commands put their results.

use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::bundle::BundleFile;

/// Standard output, as text for people or one JSON object a line.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn print(self, object: impl Serialize, text: impl Display) -> anyhow::Result<()> {
        let line = if self.json { serde_json::to_string(&object)? } else { text.to_string() };
        Ok(writeln!(std::io::stdout(), "{line}")?)
    }

    /// Says that something was done to the thing with this field and id.
    pub fn done(self, event: &str, (field, id): (&str, &str)) -> anyhow::Result<()> {
        self.print(json!({"event": event, field: id}), format_args!("{id}: {}", event.replace('_', " ")))
    }

    pub fn bundle(self, bundle: &BundleFile) -> anyhow::Result<()> {
        let (version, bytes, made) = (bundle.version(), bundle.bytes().len(), &bundle.provenance);
        let adapted =
            (made.adaptation_speakers > 0).then(|| format!(", adapted to {} speakers", made.adaptation_speakers));
        let adapted = adapted.unwrap_or_default() + if made.has_network { ", with a network" } else { "" };
        let text = format!(
            "bundle {version}: {:.1} MB, {} recipe, seed {}, {} speakers, {:.1} h of audio, EER {:.1}% on simulated calls{adapted}\n{}",
            bytes as f64 / 1e6,
            made.recipe,
            made.seed,
            made.speakers,
            made.audio_hours,
            100.0 * made.equal_error_rate,
            made.credit,
        );
        self.print(json!({"version": version.0, "bytes": bytes, "provenance": made}), text.trim_end())
    }
}

/// A file that replaces its target only once it is whole. Making it first finds a bad path before long work.
pub struct StagedFile {
    writer: BufWriter<NamedTempFile>,
    target: PathBuf,
}

impl StagedFile {
    pub fn create(target: &Path) -> anyhow::Result<Self> {
        let cannot_write = || format!("cannot write {}", target.display());
        let is_special = target.metadata().is_ok_and(|target| !target.is_file());
        anyhow::ensure!(!is_special, "{}: it is not a plain file", cannot_write());
        let folder = target.parent().with_context(cannot_write)?;
        let file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path));
        Ok(Self { writer: BufWriter::new(file.with_context(cannot_write)?), target: target.into() })
    }

    pub fn commit(self) -> anyhow::Result<()> {
        self.writer
            .into_inner()?
            .persist(&self.target)
            .with_context(|| format!("cannot write {}", self.target.display()))?;
        Ok(())
    }
}

impl Deref for StagedFile {
    type Target = BufWriter<NamedTempFile>;

    fn deref(&self) -> &Self::Target {
        &self.writer
    }
}

impl DerefMut for StagedFile {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.writer
    }
}
