//! Where every outgoing HTTP request starts.

/// A client that trusts the system's certificate authorities.
pub fn http_client() -> reqwest::ClientBuilder {
    // It fails only where a provider is there already.
    #[expect(deprecated, reason = "it lacks only post-quantum key exchange")]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
}
