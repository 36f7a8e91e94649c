//! What a connection has proved, and what a request may do.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::denial::Denial;
use crate::store::{Actor, KeyRole, Store};

/// How often an open stream makes sure that what let it in still holds.
pub const RECHECK_PERIOD: Duration = Duration::from_secs(4);

/// What the TLS handshake showed about the client.
#[derive(Clone, Default)]
pub struct Peer {
    /// The name in its certificate, if it showed one.
    pub certificate: Option<String>,
}

/// The roles of a request that was let in.
#[derive(Clone, Default)]
pub struct Grant {
    pub(super) roles: Vec<KeyRole>,
    pub(super) key: Option<ShownKey>,
    pub actor: Arc<Actor>,
    /// How the request came, as decisions record it.
    pub protocol: &'static str,
}

/// The API key that a request came with, and the store that knows whether it is still good.
#[derive(Clone)]
pub(super) struct ShownKey {
    pub secret: Arc<str>,
    pub store: Arc<Store>,
}

impl Grant {
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get().cloned().unwrap_or_default()
    }

    /// For a call that its adapter has authenticated. It has no key and no roles.
    pub fn for_adapter(name: &'static str) -> Self {
        Self { actor: Actor::keyless(name).into(), protocol: name, ..Self::default() }
    }

    pub fn require(&self, role: KeyRole) -> Result<(), Denial> {
        let is_allowed = self.roles.iter().any(|held| [role, KeyRole::Admin].contains(held));
        is_allowed.then_some(()).ok_or(Denial::WrongRole(role))
    }

    /// Fails if the key has been revoked since the request began. An outage passes, since the write that follows fails.
    pub async fn confirm(&self) -> Result<(), Denial> {
        match &self.key {
            Some(ShownKey { secret, store }) if matches!(store.active_key(secret).await, Ok(None)) => {
                Err(Denial::BadKey)
            }
            _ => Ok(()),
        }
    }

    /// Ends once the key has been revoked. The checks have a task of their own, so this may be polled at any pace.
    pub fn revoked(&self) -> impl Future<Output = Denial> + Send + use<> {
        let grant = self.clone();
        let checking = grant.key.is_some().then(|| {
            AbortOnDropHandle::new(tokio::spawn(async move {
                loop {
                    tokio::time::sleep(RECHECK_PERIOD).await;
                    if let Err(denial) = grant.confirm().await {
                        return denial;
                    }
                }
            }))
        });
        async move {
            match checking {
                Some(checking) => checking.await.unwrap_or(Denial::BadKey),
                None => std::future::pending().await,
            }
        }
    }
}
