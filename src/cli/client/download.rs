//! Fetches a public model file from Hugging Face into the user's cache. Nothing else in Voicegate downloads.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

use crate::cli::output::progress::bytes_bar;
use crate::cli::output::staged_file::StagedFile;

const HUB: &str = "https://huggingface.co";
/// A server that sends nothing for this long has failed.
const TIMEOUT: Duration = Duration::from_secs(30);

pub struct PublicFile<'a> {
    pub name: &'a str,
    /// Its path under the hub's address.
    pub path: &'a str,
    pub bytes: usize,
    pub sha256: &'a str,
}

pub const CAMPPLUS: PublicFile = PublicFile {
    name: "campplus",
    path: "csukuangfj/speaker-embedding-models/resolve/main/3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    bytes: 28_281_164,
    sha256: "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
};

impl PublicFile<'_> {
    /// The path of a checked copy.
    pub async fn cached(&self) -> anyhow::Result<PathBuf> {
        let hub = std::env::var("HF_ENDPOINT").ok().filter(|hub| !hub.is_empty()).unwrap_or(HUB.into());
        let fetch = async { self.fetch(&hub, etcetera::choose_base_strategy()?.cache_dir().join("voicegate")).await };
        fetch.await.map_err(|cause| {
            anyhow::anyhow!(
                "cannot download {name}: {cause:#}\nNothing has changed. To fetch it by hand, on any machine:\n  \
                 curl -L -o {name}.onnx {HUB}/{path}\n  \
                 sha256sum {name}.onnx    # must be {sha256}\n  \
                 voicegate bundles add-network {name}.onnx",
                name = self.name,
                path = self.path,
                sha256 = self.sha256,
            )
        })
    }

    async fn fetch(&self, hub: &str, cache: PathBuf) -> anyhow::Result<PathBuf> {
        let copy = cache.join(self.name).with_extension("onnx");
        if !std::fs::read(&copy).is_ok_and(|bytes| self.is(&bytes)) {
            let bytes = self.download(hub).await?;
            std::fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
            let mut file = StagedFile::create(&copy)?;
            file.write_all(&bytes)?;
            file.commit()?;
        }
        Ok(copy)
    }

    async fn download(&self, hub: &str) -> anyhow::Result<Vec<u8>> {
        let client = crate::server::http_client().connect_timeout(TIMEOUT).read_timeout(TIMEOUT).build()?;
        let url = format!("{}/{}", hub.trim_end_matches('/'), self.path);
        let mut response = client.get(url).send().await?.error_for_status()?;
        let (bar, mut bytes) = (bytes_bar(self.name, self.bytes), Vec::new());
        while let Some(chunk) = response.chunk().await.context("the download was cut short")? {
            bytes.extend_from_slice(&chunk);
            ensure!(bytes.len() <= self.bytes, "the server sent more than the file's {} bytes", self.bytes);
            bar.inc(chunk.len() as u64);
        }
        ensure!(self.is(&bytes), "the {} bytes that the server sent have the wrong SHA-256", bytes.len());
        Ok(bytes)
    }

    fn is(&self, bytes: &[u8]) -> bool {
        hex::encode(Sha256::digest(bytes)) == self.sha256
    }
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use axum::response::Redirect;
    use axum::routing::get;

    use super::*;

    #[tokio::test]
    async fn a_file_is_downloaded_once_through_a_redirect_and_again_if_its_copy_is_damaged() {
        let hub = Router::new()
            .route("/maker/model", get(async || Redirect::temporary("/storage")))
            .route("/storage", get(async || "weights"));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, cache) = (format!("http://{}/", listener.local_addr().unwrap()), tempfile::tempdir().unwrap());
        tokio::spawn(axum::serve(listener, hub).into_future());
        let sha256 = &hex::encode(Sha256::digest("weights"));
        let file = PublicFile { name: "model", path: "maker/model", bytes: 7, sha256 };
        let fetch = async |hub: &str| file.fetch(hub, cache.path().join("new")).await;

        let copy = fetch(&address).await.unwrap();
        assert_eq!(fetch("no address").await.unwrap(), copy);
        std::fs::write(&copy, "weighed").unwrap();
        fetch(&address).await.unwrap();
        assert_eq!(std::fs::read_to_string(copy).unwrap(), "weights");
    }
}
