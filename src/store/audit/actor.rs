//! Who the audit log names. A request's whole task runs as its actor, so no write can leave them out.

use std::sync::Arc;

tokio::task_local! {
    static ACTOR: Arc<Actor>;
}

#[derive(Debug, Clone, Default)]
pub struct Actor {
    /// An API key's name, or else a certificate's subject, or else a word in brackets.
    pub name: String,
    pub certificate: Option<String>,
    pub note: Option<String>,
}

impl Actor {
    /// For whatever has neither a key nor a certificate.
    pub fn keyless(what: &str) -> Self {
        Self { name: format!("({what})"), ..Self::default() }
    }

    /// Outside any request, the daemon itself is acting.
    pub fn current() -> Arc<Self> {
        ACTOR.try_with(Arc::clone).unwrap_or_else(|_| Self::keyless("daemon").into())
    }

    /// Runs `work` as this actor. A task that it spawns does not inherit them.
    pub fn act<F: Future>(self: Arc<Self>, work: F) -> impl Future<Output = F::Output> {
        ACTOR.scope(self, work)
    }
}
