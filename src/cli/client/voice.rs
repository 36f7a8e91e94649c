//! The flags that say whose voice to take from some recordings.

use std::path::PathBuf;

use super::recording::Recording;
use crate::server::api;

#[derive(clap::Args, Clone, Copy)]
pub struct VoiceArgs {
    /// Their channel, from 0
    #[arg(long, value_name = "N")]
    channel: Option<u32>,
    /// Where there are two voices: a time at which theirs is talking
    #[arg(long, value_name = "SECONDS")]
    voice_at: Option<f64>,
    /// The recording that --voice-at is in, from 1
    #[arg(long, value_name = "N", requires = "voice_at", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    voice_in: u32,
}

impl VoiceArgs {
    pub fn commit(self) -> api::Commit {
        api::Commit { voice_at: self.voice_at.map(|seconds| api::Moment { recording: self.voice_in, seconds }) }
    }

    pub fn recordings(self, files: Vec<PathBuf>) -> impl Iterator<Item = anyhow::Result<Recording>> {
        files.into_iter().map(move |path| Recording::open(&path, self.channel))
    }
}
