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
    /// Screen every call and enrolment against this voice
    Add {
        /// Your name for the fraudster
        id: FraudsterId,
        /// Recordings of their voice
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        voice: VoiceArgs,
    },
    /// List the fraudsters
    List,
    /// Erase an entry
    Delete { id: FraudsterId },
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<()> {
        let mut trainer = server.trainer().await?;
        match self {
            Self::Add { id, files, voice } => {
                let messages = UploadMessages {
                    first: vec![Input::FraudsterId(id.as_str().into())],
                    format: Input::Recording,
                    audio: Input::Audio,
                    commit: Input::Commit(voice.commit()),
                    request: |input| api::AddFraudsterRequest { input: Some(input) },
                };
                let send = async |requests| trainer.add_fraudster(requests).await;
                let added = upload(messages, voice.recordings(files), send).await?;
                output.fraudster(added.fraudster.unwrap_or_default())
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
    fn fraudster(self, fraudster: api::Fraudster) -> anyhow::Result<()> {
        self.listed("fraudster_id", &fraudster.fraudster_id, fraudster.speech_seconds, fraudster.create_time)
    }
}
