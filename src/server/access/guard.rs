//! Checks the API key and role of every request, whether it came by gRPC, HTTP or WebSocket. Only adapters are
//! exempt, since each authenticates its own requests.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderName, Uri, Version};
use axum::middleware::Next;
use axum::response::Response;
use tonic::Status;

use super::denial::Denial;
use super::grant::{Grant, Peer, ShownKey};
use crate::server::error::{ServerError, invalid};
use crate::server::http::errors::error_response;
use crate::server::http::{console, decoding};
use crate::server::readiness::Readiness;
use crate::store::{Actor, KeyRole, Store, StoreError};

/// Any request may carry a note for the audit log here, as percent-encoded UTF-8.
pub const NOTE_HEADER: &str = "voicegate-note";
const LONGEST_NOTE_BYTES: usize = 1000;

enum Need {
    Nothing,
    AnyKey,
    OneOf(&'static [KeyRole]),
}

/// A path that is not named here needs the admin role, so a new method is closed by default.
fn need_of(path: &str) -> Need {
    use KeyRole::{Admin, Enrol, Review, Verify};
    match path.strip_prefix('/').and_then(|path| path.split_once('/')) {
        _ if ["/healthz", "/readyz", "/metrics"].contains(&path) || console::has(path) => Need::Nothing,
        _ if path == decoding::PATH => Need::AnyKey,
        Some(("grpc.health.v1.Health", _)) => Need::Nothing,
        Some(("grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection", _)) => Need::AnyKey,
        Some(("voicegate.v1.Verifier", method)) => Need::OneOf(match method {
            "Verify" | "RegisterCall" | "ControlCall" => &[Verify],
            "ListDecisions" | "WatchCall" => &[Verify, Review],
            "WatchEvents" => &[Review],
            _ => &[Admin],
        }),
        Some(("voicegate.v1.Trainer", method)) => Need::OneOf(match method {
            "Enroll" | "RecordConsent" => &[Enrol],
            "GetSpeaker" => &[Enrol, Review],
            "ListSpeakers" | "LockSpeaker" | "UnlockSpeaker" | "ListBundles" => &[Review],
            "ListAuditEvents" | "MarkDecision" | "GetErrorRates" => &[Review],
            "AddFraudster" | "SearchWatchlist" | "ListFraudsters" | "DeleteFraudster" => &[Review],
            _ => &[Admin],
        }),
        _ => Need::OneOf(&[Admin]),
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
            parts.extensions.insert(grant.clone());
            grant.actor.act(next.run(Request::from_parts(parts, body))).await
        }
        Err(error) if protocol_of(&parts) == "grpc" => Status::from(error).into_http(),
        Err(error) => error_response(&error.into()),
    }
}

impl Guard {
    async fn admit(&self, request: &Parts) -> Result<Grant, ServerError> {
        let needed = match need_of(request.uri.path()) {
            Need::Nothing => return Ok(Grant::default()),
            Need::AnyKey => &[],
            Need::OneOf(roles) => roles,
        };
        let certificate = request.extensions.get().and_then(|peer: &Peer| peer.certificate.clone());
        if self.needs_certificate && certificate.is_none() {
            return Err(Denial::NoCertificate.into());
        }
        if !self.readiness.is_store_up() {
            return Err(StoreError::Unusable.into());
        }
        let key = key_of(request);
        let (roles, name) = match key {
            Some(key) => {
                let known = self.store.active_key(key).await?.ok_or(Denial::BadKey)?;
                (known.roles, Some(known.name.as_str().to_owned()))
            }
            None if self.is_exposed || self.store.has_had_api_keys().await? => return Err(Denial::NoKey.into()),
            None if is_from_this_machine(request) => (vec![KeyRole::Admin], certificate.clone()),
            None => return Err(Denial::ForeignOrigin.into()),
        };
        let name = name.unwrap_or_else(|| Actor::keyless("no key").name);
        let grant = Grant {
            roles,
            key: key.map(|key| ShownKey { secret: key.into(), store: Arc::clone(&self.store) }),
            actor: Actor { name, certificate, note: note_of(request)? }.into(),
            protocol: protocol_of(request),
        };
        match needed {
            [usual, ..] if needed.iter().all(|&role| grant.require(role).is_err()) => {
                Err(Denial::WrongRole(*usual).into())
            }
            _ => Ok(grant),
        }
    }
}

fn protocol_of(request: &Parts) -> &'static str {
    match header(request, CONTENT_TYPE) {
        Some(kind) if kind.starts_with("application/grpc") => "grpc",
        _ if request.headers.contains_key(UPGRADE) => "websocket",
        _ => "http",
    }
}

fn note_of(request: &Parts) -> Result<Option<String>, ServerError> {
    let encoded = request.headers.get(NOTE_HEADER).map(|value| value.as_bytes());
    let Some(encoded) = encoded.or_else(|| subprotocol(request, "note.").map(str::as_bytes)) else { return Ok(None) };
    let note = percent_encoding::percent_decode(encoded).decode_utf8().map_err(invalid(NOTE_HEADER))?;
    if note.len() > LONGEST_NOTE_BYTES || note.contains(char::is_control) {
        return Err(invalid(NOTE_HEADER)(format!("a note is one line of up to {LONGEST_NOTE_BYTES} bytes")));
    }
    Ok(Some(note.trim().to_owned()).filter(|note| !note.is_empty()))
}

fn header(request: &Parts, name: HeaderName) -> Option<&str> {
    request.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn key_of(request: &Parts) -> Option<&str> {
    let bearer = header(request, AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key.trim());
    bearer.or_else(|| subprotocol(request, "bearer."))
}

/// A browser cannot set a WebSocket's headers, so it offers their values as subprotocols, each after its `prefix`.
fn subprotocol<'a>(request: &'a Parts, prefix: &str) -> Option<&'a str> {
    header(request, SEC_WEBSOCKET_PROTOCOL)?.split(',').find_map(|protocol| protocol.trim().strip_prefix(prefix))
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
