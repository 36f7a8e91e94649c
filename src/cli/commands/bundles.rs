//! `voicegate bundles`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use super::jobs;
use crate::bundle::BundleFile;
use crate::cli::client::connection::{Refused, Server, for_each_page, in_chunks, reply};
use crate::cli::client::download::CAMPPLUS;
use crate::cli::files::read_bundle;
use crate::cli::output::own_rate;
use crate::cli::output::printer::Output;
use crate::cli::output::staged_file::StagedFile;
use crate::cli::output::words::{timestamp, whole_seconds};
use crate::server::api;

/// How long `inspect` waits for a daemon that it can do without.
const PROMPT_ANSWER: Duration = Duration::from_secs(1);
const VERSION_DIGITS: usize = 16;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Upload a bundle file, and make it the active one on every verifier
    Publish { file: PathBuf },
    /// Add a speaker network to the active bundle, and make the result active
    AddNetwork {
        /// `campplus`, which is downloaded from Hugging Face or HF_ENDPOINT, or an ONNX file
        source: PathBuf,
    },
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
    /// Check a bundle, and say how it was made, with any false-accept rate that the daemon has measured for it
    Inspect {
        /// A file, or a stored bundle's version [default: the starter bundle]
        #[arg(value_name = "FILE|VERSION")]
        bundle: Option<PathBuf>,
        /// The daemon's active bundle
        #[arg(long, conflicts_with = "bundle")]
        active: bool,
    },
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
            Self::AddNetwork { source } => {
                // A daemon that is absent is found before the download.
                let trainer = server.trainer().await?;
                let file = if source == Path::new(CAMPPLUS.name) { CAMPPLUS.cached().await? } else { source };
                done("activated", "added the network, and activated", &jobs::add_network(&file, trainer).await?)
            }
            Self::List => stored_bundles(server).await?.into_iter().try_for_each(|bundle| output.stored_bundle(bundle)),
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
                let bundle = download(server, bundle).await?;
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
            Self::Inspect { bundle, active } => inspect(server, output, bundle, active).await,
        }
    }
}

async fn stored_bundles(server: &Server) -> anyhow::Result<Vec<api::Bundle>> {
    let (mut trainer, mut bundles) = (server.trainer().await?, Vec::new());
    let page = async |page_token| {
        let page = reply(trainer.list_bundles(api::ListBundlesRequest { page_size: 0, page_token }).await)?;
        Ok((page.bundles, page.next_page_token))
    };
    let keep = |bundle| {
        bundles.push(bundle);
        Ok(())
    };
    for_each_page(page, keep).await?;
    Ok(bundles)
}

/// With no version, it gives the active bundle.
async fn download(server: &Server, version: Option<String>) -> anyhow::Result<BundleFile> {
    let request = api::ExportBundleRequest { bundle_version: version.unwrap_or_default() };
    let (mut chunks, mut bytes) = (reply(server.trainer().await?.export_bundle(request).await)?, Vec::new());
    while let Some(message) = chunks.message().await.map_err(Refused)? {
        bytes.extend_from_slice(&message.chunk);
    }
    Ok(BundleFile::decode(bytes.into())?)
}

async fn inspect(server: &Server, output: Output, name: Option<PathBuf>, is_active: bool) -> anyhow::Result<()> {
    let version = name.as_deref().and_then(as_version);
    let (bundle, stored) = if is_active || version.is_some() {
        (download(server, version).await?, stored_bundles(server).await?)
    } else {
        let bundle = name.map_or_else(|| Ok(BundleFile::starter()), |file| read_bundle(&file))?;
        // A file needs no daemon, so one that is absent, slow or refuses only leaves the measurement out.
        let stored = tokio::time::timeout(PROMPT_ANSWER, stored_bundles(server)).await;
        (bundle, stored.ok().and_then(Result::ok).unwrap_or_default())
    };
    let record = stored.into_iter().find(|record| record.bundle_version == bundle.version().0);
    output.bundle(&bundle, record.and_then(|record| record.own_false_accepts).as_ref())
}

/// A name is a stored bundle's version if it has that form, and no file has that name.
fn as_version(name: &Path) -> Option<String> {
    let is_version = |text: &&str| text.len() == VERSION_DIGITS && text.bytes().all(|digit| digit.is_ascii_hexdigit());
    name.to_str().filter(is_version).filter(|_| !name.exists()).map(Into::into)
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
        text.extend(bundle.own_false_accepts.as_ref().map(|own| format!("\t{}", own_rate::summary(own))));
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
            "own_false_accepts": bundle.own_false_accepts.as_ref().map(own_rate::object),
        });
        self.print(object, text)
    }
}
