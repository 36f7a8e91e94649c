//! `voicegate enroll`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::client::connection::Server;
use crate::cli::client::recording::{Recording, enrol};
use crate::cli::output::printer::Output;
use crate::cli::output::words::parse_time;
use crate::ids::SpeakerId;
use crate::server::api;
use crate::server::api::enroll_request::Input;

#[derive(clap::Args)]
pub struct Args {
    /// Any text of up to 256 bytes
    speaker: SpeakerId,
    /// Recordings of the speaker alone, in any common format or one of Asterisk's
    #[arg(required_unless_present = "from_call", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The speaker's channel, from 0
    #[arg(long, value_name = "N")]
    channel: Option<u32>,
    /// Replace the voiceprint of a speaker who is already enrolled
    #[arg(long)]
    replace: bool,
    /// Add this speech to the speaker's voiceprint, if it matches
    #[arg(long, conflicts_with = "replace")]
    add: bool,
    /// Enrol the speech that is held for this call
    #[arg(long, value_name = "CALL_ID", requires = "consent_time")]
    from_call: Vec<String>,
    /// When the speaker agreed: a date or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    consent_time: Option<prost_types::Timestamp>,
}

pub async fn run(args: Args, server: &Server, output: Output) -> anyhow::Result<()> {
    let mode = match (args.replace, args.add) {
        (true, _) => api::EnrollMode::Replace,
        (_, true) => api::EnrollMode::Add,
        _ => api::EnrollMode::Unspecified,
    };
    let start = api::EnrollStart {
        speaker_id: args.speaker.as_str().into(),
        mode: mode.into(),
        consent_time: args.consent_time,
    };
    let first = std::iter::once(Input::Start(start)).chain(args.from_call.into_iter().map(Input::HeldCallId)).collect();
    let recordings = args.files.into_iter().map(move |path| Recording::open(&path, args.channel));
    output.enrolled(enrol(server.trainer().await?, first, recordings).await?)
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
