//! Writes a result file whole or not at all.

use std::io::BufWriter;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::NamedTempFile;

/// A file that replaces its target only once it is whole. Create it before long work, to find a bad path early.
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
