//! Refuses to start a daemon whose settings are unsafe or contradict each other.

use std::net::SocketAddr;

use super::adapters::adapter::Adapter;
use super::config::{Config, Role, is_beyond_loopback};
use super::error::ServerError;

/// Whether other machines can reach the daemon, if only through a proxy.
pub fn is_exposed(config: &Config, adapters: &[Box<dyn Adapter>]) -> bool {
    config.is_behind_tls_proxy
        || addresses(config).any(is_beyond_loopback)
        || adapters.iter().any(|adapter| adapter.is_exposed())
}

/// The error names every problem, so that an operator can mend them all at once.
pub fn check(config: &Config, adapters: &[Box<dyn Adapter>], has_api_key: bool) -> Result<(), ServerError> {
    let mut problems = Vec::new();
    if is_exposed(config, adapters) && !has_api_key {
        problems.push(
            "other machines could reach it, and there is no authentication: make a key with \
             `voicegate keys create NAME --role admin`",
        );
    }
    if config.tls.is_none() && addresses(config).any(|address| config.is_unproxied(address)) {
        problems
            .push("an address that is not loopback needs TLS: give --tls-cert and --tls-key, or --behind-tls-proxy");
    }
    problems.extend(adapters.iter().filter_map(|adapter| adapter.problem(config)));
    if !adapters.is_empty() && config.role == Some(Role::Trainer) {
        problems.push("a trainer alone takes no calls, so it has no adapters");
    }
    if problems.is_empty() { Ok(()) } else { Err(ServerError::Config(problems)) }
}

fn addresses(config: &Config) -> impl Iterator<Item = SocketAddr> {
    std::iter::once(config.listen).chain(config.http)
}
