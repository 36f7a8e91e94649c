//! Checks the API key and role of every request, whether it came by gRPC, HTTP or WebSocket. Only adapters are
//! exempt, since each authenticates its own requests.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, SEC_WEBSOCKET_PROTOCOL};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderName, Uri, Version};
use axum::middleware::Next;
use axum::response::Response;
use tonic::Status;

use super::denial::Denial;
use super::grant::{Grant, Peer, ShownKey};
use crate::server::error::ServerError;
use crate::server::http::console;
use crate::server::http::errors::error_response;
use crate::server::readiness::Readiness;
use crate::store::{KeyRole, Store, StoreError};

/// A browser cannot set a WebSocket's headers, so it offers the key as a subprotocol.
const KEY_PROTOCOL_PREFIX: &str = "bearer.";

enum Need {
    Nothing,
    AnyKey,
    Role(KeyRole),
}

/// A path that is not named here needs the admin role, so a new method is closed by default.
fn need_of(path: &str) -> Need {
    match path.strip_prefix('/').and_then(|path| path.split_once('/')) {
        _ if ["/healthz", "/readyz", "/metrics"].contains(&path) || console::has(path) => Need::Nothing,

        Some(("grpc.health.v1.Health", _)) => Need::Nothing,
        Some(("grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection", _)) => Need::AnyKey,
        Some(("voicegate.v1.Verifier", _)) => Need::Role(KeyRole::Verify),
        Some(("voicegate.v1.Trainer", "Enroll" | "GetSpeaker" | "RecordConsent")) => Need::Role(KeyRole::Enrol),
        _ => Need::Role(KeyRole::Admin),
    }
}

pub struct Guard {
    pub store: Arc<Store>,
    pub readiness: Arc<Readiness>,
    /// Whether other machines can reach the daemon. If they cannot, keys are needed only once one has been made.
    pub is_exposed: bool,
    pub needs_certificate: bool,
}

pub async fn guard(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    match guard.admit(&parts).await {
        Ok(grant) => {
            parts.extensions.insert(grant);
            next.run(Request::from_parts(parts, body)).await
        }
        Err(error) if header(&parts, CONTENT_TYPE).is_some_and(|kind| kind.starts_with("application/grpc")) => {
            Status::from(error).into_http()
        }
        Err(error) => error_response(&error.into()),
    }
}

impl Guard {
    async fn admit(&self, request: &Parts) -> Result<Grant, ServerError> {
        let role = match need_of(request.uri.path()) {
            Need::Nothing => return Ok(Grant::default()),

            Need::AnyKey => None,
            Need::Role(role) => Some(role),
        };
        if self.needs_certificate && !request.extensions.get().is_some_and(|peer: &Peer| peer.has_certificate) {
            return Err(Denial::NoCertificate.into());
        }
        if !self.readiness.is_store_up() {
            return Err(StoreError::Unusable.into());
        }
        let key = key_of(request);
        let roles = match key {
            Some(key) => self.store.roles_of(key).await?.ok_or(Denial::BadKey)?,
            None if self.is_exposed || self.store.has_had_api_keys().await? => return Err(Denial::NoKey.into()),
            None if is_from_this_machine(request) => vec![KeyRole::Admin],
            None => return Err(Denial::ForeignOrigin.into()),
        };
        let grant =
            Grant { roles, key: key.map(|key| ShownKey { secret: key.into(), store: Arc::clone(&self.store) }) };
        role.map_or(Ok(()), |role| grant.require(role))?;
        Ok(grant)
    }
}

fn header(request: &Parts, name: HeaderName) -> Option<&str> {
    request.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn key_of(request: &Parts) -> Option<&str> {
    let bearer = header(request, AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key.trim());
    let mut offered = header(request, SEC_WEBSOCKET_PROTOCOL).unwrap_or_default().split(',');
    bearer.or_else(|| offered.find_map(|protocol| protocol.trim().strip_prefix(KEY_PROTOCOL_PREFIX)))
}

/// Refuses web pages from other sites. A browser on this machine lets them reach loopback, either by a cross-origin
/// request or by DNS rebinding.
fn is_from_this_machine(request: &Parts) -> bool {
    let host: Option<Authority> = request.uri.authority().cloned().or_else(|| header(request, HOST)?.parse().ok());
    let is_loopback = host.as_ref().is_some_and(|host| {
        let name = host.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    });
    match header(request, ORIGIN) {
        Some(origin) => is_loopback && origin.parse().is_ok_and(|origin: Uri| origin.authority() == host.as_ref()),
        // Browsers name their origin whenever they post or open a WebSocket, and a gRPC client may use any name.
        None => is_loopback || request.version == Version::HTTP_2,
    }
}
