//! What a connection has proved, and what a request may do.

use super::denial::Denial;
use crate::store::KeyRole;

/// What the TLS handshake showed about the client.
#[derive(Clone, Copy, Default)]
pub struct Peer {
    pub has_certificate: bool,
}

/// The roles of a request that was let in.
#[derive(Clone, Default)]
pub struct Grant(pub(super) Vec<KeyRole>);

impl Grant {
    pub fn require(&self, role: KeyRole) -> Result<(), Denial> {
        self.0.iter().any(|held| [role, KeyRole::Admin].contains(held)).then_some(()).ok_or(Denial::WrongRole(role))
    }
}
