//! `voicegate speakers`, `decisions` and `bundles`.

use std::path::PathBuf;

use bytes::Bytes;
use serde_json::json;

use super::client::{LARGEST_MESSAGE_BYTES, Server, refusal};
use super::events::timestamp;
use super::output::Output;
use super::read_bundle;
use crate::bundle::BundleFile;
use crate::server::api;

#[derive(clap::Subcommand)]
pub enum Speakers {
    /// List the enrolled speakers
    List,
    /// Erase a speaker's speech and voiceprints
    Delete { speaker: String },
}

impl Speakers {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<()> {
        let mut trainer = server.trainer().await?;
        match self {
            Self::List => {
                let mut request = api::ListSpeakersRequest::default();
                loop {
                    let page = trainer.list_speakers(request.clone()).await.map_err(refusal)?.into_inner();
                    for api::Speaker { speaker_id, speech_seconds, enroll_time } in page.speakers {
                        let object = json!({"speaker_id": speaker_id, "speech_seconds": speech_seconds, "enroll_time": timestamp(enroll_time)});
                        output.print(object, format_args!("{speaker_id}\t{speech_seconds:.1} s of speech"))?;
                    }
                    request.page_token = page.next_page_token;
                    if request.page_token.is_empty() {
                        return Ok(());
                    }
                }
            }
            Self::Delete { speaker } => {
                trainer
                    .delete_speaker(api::DeleteSpeakerRequest { speaker_id: speaker.clone() })
                    .await
                    .map_err(refusal)?;
                output.print(json!({"event": "deleted", "speaker_id": speaker}), format_args!("deleted {speaker}"))
            }
        }
    }
}

#[derive(clap::Subcommand)]
pub enum Decisions {
    /// Print every recorded decision for a call
    Show { call_id: String },
}

impl Decisions {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<()> {
        let (Self::Show { call_id }, mut verifier) = (self, server.verifier().await?);
        let mut request = api::ListDecisionsRequest { call_id, ..Default::default() };
        loop {
            let page = verifier.list_decisions(request.clone()).await.map_err(refusal)?.into_inner();
            let is_unknown = page.decisions.is_empty() && request.page_token.is_empty();
            anyhow::ensure!(!is_unknown, "no decision is recorded for call {}", request.call_id);
            page.decisions.iter().try_for_each(|decision| output.decision(decision))?;
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return Ok(());
            }
        }
    }
}

#[derive(clap::Subcommand)]
pub enum Bundles {
    /// Make a bundle the active one on every verifier
    Publish { file: PathBuf },
    /// Check a bundle file and say how it was made. With no file, the starter bundle
    Inspect { file: Option<PathBuf> },
}

impl Bundles {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Publish { file } => {
                let chunk = |chunk| api::PublishBundleRequest { chunk: Bytes::copy_from_slice(chunk) };
                let bundle = read_bundle(&file)?;
                let chunks: Vec<_> = bundle.bytes().chunks(LARGEST_MESSAGE_BYTES).map(chunk).collect();
                let response = server.trainer().await?.publish_bundle(tokio_stream::iter(chunks)).await;
                let version = response.map_err(refusal)?.into_inner().bundle_version;
                output.print(
                    json!({"event": "published", "bundle_version": version}),
                    format_args!("published bundle {version}"),
                )
            }
            Self::Inspect { file } => {
                output.bundle(&file.map_or_else(|| Ok(BundleFile::starter()), |file| read_bundle(&file))?)
            }
        }
    }
}
