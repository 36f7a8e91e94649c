//! `voicegate bundles`.

use std::io::Write;
use std::path::PathBuf;

use serde_json::json;

use crate::bundle::BundleFile;
use crate::cli::client::connection::{Refused, Server, for_each_page, in_chunks, reply};
use crate::cli::files::read_bundle;
use crate::cli::output::printer::Output;
use crate::cli::output::staged_file::StagedFile;
use crate::cli::output::words::{timestamp, whole_seconds};
use crate::server::api;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Upload a bundle file, and make it the active one on every verifier
    Publish { file: PathBuf },
    /// List the stored bundles
    List,
    /// Make a stored bundle the active one
    Activate {
        #[arg(value_name = "VERSION")]
        bundle: String,
        /// Even if its job measured it as worse
        #[arg(long)]
        force: bool,
    },
    /// Go back to the bundle before the active one
    Rollback,
    /// Download a stored bundle
    Export {
        /// [default: the active one]
        #[arg(value_name = "VERSION")]
        bundle: Option<String>,
        /// [default: VERSION.bundle]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Delete a stored bundle that is not active
    Delete {
        #[arg(value_name = "VERSION")]
        bundle: String,
    },
    /// Check a bundle file and say how it was made. With no file, the starter bundle
    Inspect { file: Option<PathBuf> },
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<()> {
        let done = |event: &str, words: &str, version: &str| {
            output.print(json!({"event": event, "bundle_version": version}), format_args!("{words} bundle {version}"))
        };
        match self {
            Self::Publish { file } => {
                let chunks = in_chunks(read_bundle(&file)?.bytes(), |chunk| api::PublishBundleRequest { chunk });
                let published = reply(server.trainer().await?.publish_bundle(chunks).await)?;
                done("published", "published", &published.bundle_version)
            }
            Self::List => {
                let mut trainer = server.trainer().await?;
                let page = async |page_token| {
                    let page = reply(trainer.list_bundles(api::ListBundlesRequest { page_size: 0, page_token }).await)?;
                    Ok((page.bundles, page.next_page_token))
                };
                for_each_page(page, |bundle| output.stored_bundle(bundle)).await.map(drop)
            }
            Self::Activate { bundle, force } => {
                let request = api::ActivateBundleRequest { bundle_version: bundle.clone(), force };
                reply(server.trainer().await?.activate_bundle(request).await)?;
                done("activated", "activated", &bundle)
            }
            Self::Rollback => {
                let earlier = reply(server.trainer().await?.roll_back_bundle(api::RollBackBundleRequest {}).await)?;
                done("rolled_back", "rolled back to", &earlier.bundle_version)
            }
            Self::Export { bundle, out } => {
                let request = api::ExportBundleRequest { bundle_version: bundle.unwrap_or_default() };
                let (mut chunks, mut bytes) =
                    (reply(server.trainer().await?.export_bundle(request).await)?, Vec::new());
                while let Some(message) = chunks.message().await.map_err(Refused)? {
                    bytes.extend_from_slice(&message.chunk);
                }
                let bundle = BundleFile::decode(bytes.into())?;
                let mut file =
                    StagedFile::create(&out.unwrap_or_else(|| format!("{}.bundle", bundle.version()).into()))?;
                file.write_all(bundle.bytes())?;
                file.commit()?;
                done("exported", "exported", &bundle.version().0)
            }
            Self::Delete { bundle } => {
                let request = api::DeleteBundleRequest { bundle_version: bundle.clone() };
                reply(server.trainer().await?.delete_bundle(request).await)?;
                done("deleted", "deleted", &bundle)
            }
            Self::Inspect { file } => {
                output.bundle(&file.map_or_else(|| Ok(BundleFile::starter()), |file| read_bundle(&file))?)
            }
        }
    }
}

impl Output {
    fn stored_bundle(self, bundle: api::Bundle) -> anyhow::Result<()> {
        let api::Bundle { bundle_version, recipe, training_speakers, adaptation_speakers, size_bytes, .. } = &bundle;
        let mut text = format!(
            "{bundle_version}\t{}\t{:.1} MB\t{recipe}, {training_speakers} speakers",
            whole_seconds(bundle.create_time),
            *size_bytes as f64 / 1e6
        );
        text.extend((*adaptation_speakers > 0).then(|| format!(", adapted to {adaptation_speakers}")));
        text.extend(bundle.has_network.then_some(", with a network"));
        text.extend(bundle.measured_worse.then_some("\tmeasured worse"));
        text.extend(bundle.active.then_some("\tactive"));
        let object = json!({
            "bundle_version": bundle_version,
            "active": bundle.active,
            "measured_worse": bundle.measured_worse,
            "create_time": timestamp(bundle.create_time),
            "size_bytes": size_bytes,
            "recipe": recipe,
            "training_speakers": training_speakers,
            "adaptation_speakers": adaptation_speakers,
            "has_network": bundle.has_network,
        });
        self.print(object, text)
    }
}
