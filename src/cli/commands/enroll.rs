//! `voicegate enroll`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::client::connection::Server;
use crate::cli::client::recording::enrol;
use crate::cli::client::voice::VoiceArgs;
use crate::cli::output::printer::Output;
use crate::cli::output::words::parse_time;
use crate::ids::SpeakerId;
use crate::server::api;
use crate::server::api::enroll_request::Input;

#[derive(clap::Args)]
pub struct Args {
    /// Any text of up to 256 bytes
    speaker: SpeakerId,
    /// Recordings of the speaker, in any common format or one of Asterisk's
    #[arg(required_unless_present = "from_call", value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    voice: VoiceArgs,
    /// Replace the voiceprint of a speaker who is already enrolled
    #[arg(long)]
    replace: bool,
    /// Add this speech to the speaker's voiceprint, if it matches
    #[arg(long, conflicts_with = "replace")]
    add: bool,
    /// With --add: how their identity was confirmed. The speech then need not match, and the admin role is needed
    #[arg(long, value_name = "HOW", requires = "add", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    confirmed_by: Option<String>,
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
        confirmed_by: args.confirmed_by.unwrap_or_default(),
    };
    let first = std::iter::once(Input::Start(start)).chain(args.from_call.into_iter().map(Input::HeldCallId)).collect();
    output
        .enrolled(enrol(server.trainer().await?, first, args.voice.commit(), args.voice.recordings(args.files)).await?)
}

impl Output {
    pub fn enrolled(self, response: api::EnrollResponse) -> anyhow::Result<()> {
        let (api::Speaker { speaker_id, speech_seconds, .. }, dropped) =
            (response.speaker.unwrap_or_default(), response.other_voice_seconds);
        let mut text = format!("enrolled {speaker_id} from {speech_seconds:.1} s of speech");
        text.extend((dropped > 0.0).then(|| format!(", leaving out {dropped:.1} s that may be another voice")));
        let same_voice = Some(response.same_voice_speaker_id).filter(|other| !other.is_empty());
        text.extend(same_voice.as_ref().map(|other| format!("; {other} seems to have the same voice")));
        let object = json!({
            "event": "enrolled",
            "speaker_id": speaker_id,
            "speech_seconds": speech_seconds,
            "other_voice_seconds": dropped,
            "same_voice_speaker_id": same_voice,
        });
        self.print(object, text)
    }
}
