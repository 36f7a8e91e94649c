//! What an adapter provides to the daemon.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::middleware::{Next, from_fn};
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::server::access::denial::Denial;
use crate::server::access::tls::Tls;
use crate::server::config::Config;
use crate::server::error::ServerError;
use crate::server::http::errors::error_response;
use crate::server::verifier::calls::Calls;

/// The adapter that some settings describe, or `None` if they leave it off.
pub type Configured = anyhow::Result<Option<Box<dyn Adapter>>>;

/// An adapter's flags. The command line makes each a `VOICEGATE_` variable and a key of the config file too.
pub trait Settings: clap::Args {
    /// Names the adapter in metrics and logs.
    const NAME: &str;

    fn adapter(self) -> Configured;
}

/// An adapter that has been turned on.
pub trait Adapter: Send + Sync {
    /// Whether it lets other machines reach the daemon, which then needs an API key.
    fn is_exposed(&self) -> bool;

    /// Says why it cannot run with the daemon's other settings, if it cannot.
    fn problem(&self, config: &Config) -> Option<&'static str>;

    fn endpoint(self: Box<Self>, host: Host) -> Result<Endpoint, ServerError>;
}

/// What the daemon lends an adapter.
#[derive(Clone)]
pub struct Host {
    pub calls: Arc<Calls>,
    pub tls: Option<Arc<Tls>>,
    /// Cancelled once the daemon takes no new calls.
    pub draining: CancellationToken,
}

/// Decides from its head whether a request may reach an adapter's routes.
pub type Authenticate = Arc<dyn Fn(&Parts) -> Result<(), Denial> + Send + Sync>;

/// Where an adapter takes its calls.
pub enum Endpoint {
    /// At the daemon's HTTP address, with `authenticate` in place of API keys.
    Http { routes: Router, authenticate: Authenticate },
    /// At named addresses of its own. `serve` authenticates each call, and returns after the last once the daemon drains.
    Own { addresses: Vec<(&'static str, SocketAddr)>, serve: BoxFuture<'static, ()> },
}

pub fn authenticated(routes: Router, authenticate: Authenticate) -> Router {
    routes.route_layer(from_fn(move |request: Request, next: Next| {
        let (head, body) = request.into_parts();
        let verdict = authenticate(&head);
        async move {
            match verdict {
                Ok(()) => next.run(Request::from_parts(head, body)).await,
                Err(denial) => error_response(&ServerError::from(denial).into()),
            }
        }
    }))
}
