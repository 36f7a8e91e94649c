//! `voicegate watchlist`.

use std::path::PathBuf;

use crate::cli::client::connection::{Server, for_each_page, reply};
use crate::cli::client::recording::{UploadMessages, upload};
use crate::cli::client::voice::VoiceArgs;
use crate::cli::output::printer::Output;
use crate::ids::FraudsterId;
use crate::server::api;
use crate::server::api::add_fraudster_request::Input;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Screen every call and enrolment against this voice, and report the speakers who have it
    Add {
        /// Your name for the fraudster
        id: FraudsterId,
        /// Recordings of their voice
        #[arg(required_unless_present = "from_call", value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Take the speech that is held for this call
        #[arg(long, value_name = "CALL_ID")]
        from_call: Vec<String>,
        /// Add this speech to an entry that is already listed
        #[arg(long)]
        add: bool,
        #[command(flatten)]
        voice: VoiceArgs,
    },
    /// List the enrolled speakers who have an entry's voice
    Search { id: FraudsterId },
    /// List the fraudsters
    List,
    /// Erase an entry
    Delete { id: FraudsterId },
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<()> {
        let mut trainer = server.trainer().await?;
        match self {
            Self::Add { id, files, from_call, add, voice } => {
                let name = if add { Input::ExistingFraudsterId } else { Input::FraudsterId }(id.as_str().into());
                let messages = UploadMessages {
                    first: std::iter::once(name).chain(from_call.into_iter().map(Input::HeldCallId)).collect(),
                    format: Input::Recording,
                    audio: Input::Audio,
                    commit: Input::Commit(voice.commit()),
                    request: |input| api::AddFraudsterRequest { input: Some(input) },
                };
                let send = async |requests| trainer.add_fraudster(requests).await;
                let added = upload(messages, voice.recordings(files), send).await?;
                output.speakers_like(&id, &added.speaker_ids)?;
                output.fraudster(added.fraudster.unwrap_or_default())
            }
            Self::Search { id } => {
                let request = api::SearchWatchlistRequest { fraudster_id: id.as_str().into() };
                let found = reply(trainer.search_watchlist(request).await)?;
                eprintln!("{} of {} speakers have that voice", found.speaker_ids.len(), found.searched_count);
                output.speakers_like(&id, &found.speaker_ids)
            }
            Self::List => {
                let page = async |page_token| {
                    let page = trainer.list_fraudsters(api::ListFraudstersRequest { page_size: 0, page_token }).await;
                    reply(page).map(|page| (page.fraudsters, page.next_page_token))
                };
                for_each_page(page, |fraudster| output.fraudster(fraudster)).await.map(drop)
            }
            Self::Delete { id } => {
                reply(
                    trainer.delete_fraudster(api::DeleteFraudsterRequest { fraudster_id: id.as_str().into() }).await,
                )?;
                output.done("deleted", "fraudster_id", id.as_str())
            }
        }
    }
}

impl Output {
    fn speakers_like(self, fraudster: &FraudsterId, speakers: &[String]) -> anyhow::Result<()> {
        speakers.iter().try_for_each(|speaker| {
            let object =
                serde_json::json!({"event": "same_voice", "speaker_id": speaker, "fraudster_id": fraudster.as_str()});
            self.print(object, format_args!("{speaker}\thas the voice of {}", fraudster.as_str()))
        })
    }

    fn fraudster(self, fraudster: api::Fraudster) -> anyhow::Result<()> {
        self.listed("fraudster_id", &fraudster.fraudster_id, fraudster.speech_seconds, fraudster.create_time)
    }
}
