//! TLS, with its files read again when they change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use sha2::{Digest, Sha256};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};
use x509_cert::der::Decode;

use crate::server::error::ServerError;
use crate::server::telemetry;

const POLL: Duration = Duration::from_secs(1);

/// The paths of PEM files.
#[derive(Clone)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If this is set, clients need a certificate that it has signed.
    pub client_authority: Option<PathBuf>,
}

#[derive(PartialEq)]
struct Contents {
    certificate: Vec<u8>,
    key: Vec<u8>,
    client_authority: Option<Vec<u8>>,
}

fn unusable<E: ToString>(path: &Path) -> impl Fn(E) -> ServerError {
    |cause| ServerError::Tls { path: path.into(), cause: cause.to_string() }
}

fn certificates(pem: &[u8], path: &Path) -> Result<Vec<CertificateDer<'static>>, ServerError> {
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().map_err(unusable(path))?;
    if all.is_empty() { Err(unusable(path)("it holds no PEM certificate")) } else { Ok(all) }
}

impl TlsFiles {
    fn read(&self) -> Result<Contents, ServerError> {
        let read = |path: &PathBuf| std::fs::read(path).map_err(unusable(path));
        let client_authority = self.client_authority.as_ref().map(read).transpose()?;
        Ok(Contents { certificate: read(&self.certificate)?, key: read(&self.key)?, client_authority })
    }

    fn settings(&self, contents: &Contents) -> Result<ServerConfig, ServerError> {
        #[expect(deprecated, reason = "it lacks only post-quantum key exchange, and the store's client uses it too")]
        let provider = Arc::new(ring::default_provider());
        let verifier = match self.client_authority.as_ref().zip(contents.client_authority.as_ref()) {
            None => WebPkiClientVerifier::no_client_auth(),
            Some((path, pem)) => {
                let mut roots = RootCertStore::empty();
                certificates(pem, path)?.into_iter().try_for_each(|root| roots.add(root)).map_err(unusable(path))?;
                // Probes and phone systems have no certificate. The guard asks for one from everything else.
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider));
                verifier.allow_unauthenticated().build().map_err(unusable(path))?
            }
        };
        let key = PrivateKeyDer::from_pem_slice(&contents.key).map_err(unusable(&self.key))?;
        let mut settings = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("ring has them")
            .with_client_cert_verifier(verifier)
            .with_single_cert(certificates(&contents.certificate, &self.certificate)?, key)
            .map_err(unusable(&self.key))?;
        settings.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(settings)
    }
}

/// A certificate's subject, or its SHA-256 where it has none.
pub fn name_of(certificate: &CertificateDer) -> String {
    let parsed = x509_cert::Certificate::from_der(certificate).ok();
    let subject = parsed.map(|parsed| parsed.tbs_certificate().subject().to_string()).filter(|name| !name.is_empty());
    subject.unwrap_or_else(|| format!("sha256:{}", hex::encode(Sha256::digest(certificate))))
}

pub struct Tls(ArcSwap<ServerConfig>);

impl Tls {
    /// Also returns a task that reloads the files whenever they change. If the new ones are bad, the old stay in use.
    pub fn load(files: TlsFiles) -> Result<(Arc<Self>, impl Future<Output = ()>), ServerError> {
        let contents = files.read()?;
        let tls = Arc::new(Self(ArcSwap::from_pointee(files.settings(&contents)?)));
        Ok((Arc::clone(&tls), async move { tls.follow(&files, Some(contents)).await }))
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.load_full().into()
    }

    async fn follow(&self, files: &TlsFiles, mut last: Option<Contents>) {
        loop {
            tokio::time::sleep(POLL).await;
            let loaded = match files.read() {
                Ok(contents) if last.as_ref() == Some(&contents) => continue,
                Ok(contents) => files.settings(last.insert(contents)),
                Err(_) if last.take().is_none() => continue,
                Err(error) => Err(error),
            };
            telemetry::certificate_read(loaded.map(|settings| self.0.store(settings.into())).err().as_ref());
        }
    }
}
