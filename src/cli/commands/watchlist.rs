//! `voicegate watchlist`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::client::connection::{Server, for_each_page, reply};
use crate::cli::client::recording::{Recording, UploadMessages, upload};
use crate::cli::output::printer::Output;
use crate::cli::output::words::{timestamp, whole_seconds};
use crate::ids::FraudsterId;
use crate::server::api;
use crate::server::api::add_fraudster_request::Input;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Screen every call and enrolment against this voice
    Add {
        /// Your name for the fraudster
        id: FraudsterId,
        /// Recordings of their voice alone
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Their channel, from 0
        #[arg(long, value_name = "N")]
        channel: Option<u32>,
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
            Self::Add { id, files, channel } => {
                let recordings = files.into_iter().map(move |path| Recording::open(&path, channel));
                let messages = UploadMessages {
                    first: vec![Input::FraudsterId(id.as_str().into())],
                    format: Input::Recording,
                    audio: Input::Audio,
                    commit: Input::Commit(api::Commit {}),
                    request: |input| api::AddFraudsterRequest { input: Some(input) },
                };
                let send = async |requests| trainer.add_fraudster(requests).await;
                let added = upload(messages, recordings, send).await?;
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
        let api::Fraudster { fraudster_id: id, speech_seconds: seconds, create_time } = fraudster;
        let object = json!({"fraudster_id": id, "speech_seconds": seconds, "create_time": timestamp(create_time)});
        self.print(object, format_args!("{id}\t{seconds:.1} s of speech\tadded {}", whole_seconds(create_time)))
    }
}
