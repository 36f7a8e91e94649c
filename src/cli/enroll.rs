//! `voicegate enroll`.

use std::path::PathBuf;

use serde_json::json;

use super::client::{Recording, Server};
use super::output::Output;
use crate::ids::SpeakerId;
use crate::server::api;

#[derive(clap::Args)]
pub struct Args {
    /// Any text of up to 256 bytes
    speaker: SpeakerId,
    /// Recordings of the speaker alone: WAV, FLAC, MP3 or Ogg Vorbis
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The speaker's channel, from 0
    #[arg(long, value_name = "N")]
    channel: Option<u32>,
    /// Replace the voiceprint of a speaker who is already enrolled
    #[arg(long)]
    replace: bool,
}

pub async fn run(args: Args, server: &Server, output: Output) -> anyhow::Result<()> {
    let start = api::EnrollStart { speaker_id: args.speaker.as_str().into(), replace: args.replace };
    let recordings = args.files.into_iter().map(move |path| Recording::open(&path, args.channel));
    output.enrolled(server.enrol(start, recordings).await?)
}

impl Output {
    pub fn enrolled(self, response: api::EnrollResponse) -> anyhow::Result<()> {
        let (api::Speaker { speaker_id, speech_seconds, .. }, dropped) =
            (response.speaker.unwrap_or_default(), response.other_voice_seconds);
        let mut text = format!("enrolled {speaker_id} from {speech_seconds:.1} s of speech");
        if dropped > 0.0 {
            text += &format!(", leaving out {dropped:.1} s that sounded unlike the rest");
        }
        let object = json!({"event": "enrolled", "speaker_id": speaker_id, "speech_seconds": speech_seconds, "other_voice_seconds": dropped});
        self.print(object, text)
    }
}
