//! Why a request was not let in.

use crate::store::KeyRole;

/// Clients get each variant's name as the error's reason.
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
    #[error("the request does not carry {0}'s signature for this URL")]
    BadSignature(&'static str),
    #[error("the request does not carry the configured user and password")]
    BadPassword,
}
