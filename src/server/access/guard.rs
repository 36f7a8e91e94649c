//! Who may do what. Every request passes here, whether it came by gRPC, HTTP or WebSocket.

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

use crate::server::adapters::twilio;
use crate::server::config::TwilioAccount;
use crate::server::error::ServerError;
use crate::server::http::{console, error_response};
use crate::server::readiness::Readiness;
use crate::store::{KeyRole, Store, StoreError};

/// A browser cannot set a WebSocket's headers, so it offers the key as a subprotocol.
const KEY_PROTOCOL_PREFIX: &str = "bearer.";

/// Clients get the name of each.
#[derive(Debug, Clone, Copy, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Denial {
    #[error("this needs an API key, sent as `authorization: Bearer KEY`; the commands read it from VOICEGATE_API_KEY")]
    NoKey,
    #[error("the API key is unknown, or has been revoked")]
    BadKey,
    #[error("this needs a client certificate")]
    NoCertificate,
    #[error("this needs a key with the {0} role")]
    WrongRole(KeyRole),
    #[error("a daemon without API keys serves only its own page, at a loopback address")]
    ForeignOrigin,
    #[error("the request does not carry Twilio's signature for the configured URL")]
    BadSignature,
}

/// What the connection has shown.
#[derive(Clone, Copy, Default)]
pub struct Peer {
    pub has_certificate: bool,
}

/// The roles of a request that was let in.
#[derive(Clone, Default)]
pub struct Grant(Vec<KeyRole>);

impl Grant {
    pub fn require(&self, role: KeyRole) -> Result<(), Denial> {
        self.0.iter().any(|held| [role, KeyRole::Admin].contains(held)).then_some(()).ok_or(Denial::WrongRole(role))
    }
}

enum Need {
    Nothing,
    Signature,
    AnyKey,
    Role(KeyRole),
}

/// Whatever is not named here is for admins.
fn need_of(path: &str) -> Need {
    match path.strip_prefix('/').and_then(|path| path.split_once('/')) {
        _ if ["/healthz", "/readyz", "/metrics"].contains(&path) || console::has(path) => Need::Nothing,
        _ if twilio::PATHS.contains(&path) => Need::Signature,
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
    /// Otherwise keys are needed only once one has been made.
    pub is_exposed: bool,
    pub needs_certificate: bool,
    pub twilio: Option<TwilioAccount>,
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
            Need::Signature => {
                let is_signed =
                    self.twilio.as_ref().is_some_and(|account| twilio::is_signed(account, &request.headers));
                return Ok(is_signed.then(Grant::default).ok_or(Denial::BadSignature)?);
            }
            Need::AnyKey => None,
            Need::Role(role) => Some(role),
        };
        if self.needs_certificate && !request.extensions.get().is_some_and(|peer: &Peer| peer.has_certificate) {
            return Err(Denial::NoCertificate.into());
        }
        if !self.readiness.is_store_up() {
            return Err(StoreError::Unusable.into());
        }
        let grant = Grant(match key_of(request) {
            Some(key) => self.store.roles_of(key).await?.ok_or(Denial::BadKey)?,
            None if self.is_exposed || self.store.has_had_api_keys().await? => return Err(Denial::NoKey.into()),
            None if is_from_this_machine(request) => vec![KeyRole::Admin],
            None => return Err(Denial::ForeignOrigin.into()),
        });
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

/// A page on another site can reach loopback, under that name or under its own, which it has pointed here.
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
