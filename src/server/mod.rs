//! The daemon: gRPC services, HTTP probes and metrics, and bundle reloading.

pub mod api;
mod convert;
mod error;
mod http;
mod models;
mod session;
mod telemetry;
mod trainer;
mod verifier;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use api::trainer_server::TrainerServer;
use api::verifier_server::VerifierServer;
pub use error::ServerError;
use models::Models;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::store::Store;

/// h2 closes a connection whose unread small DATA frames pass a budget of half this window. At the
/// largest window, each stream's own window holds a fast sender back long before that.
pub const CONNECTION_WINDOW_BYTES: u32 = i32::MAX as u32;
const STREAM_WINDOW_BYTES: u32 = 64 << 10;
const MOST_STREAMS_PER_CONNECTION: u32 = 1000;
const KEEPALIVE: Duration = Duration::from_secs(30);
/// After calls have been cut off, how long their last messages get to leave.
const FAREWELL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Verifier,
    Trainer,
}

#[derive(Debug, Clone)]
pub struct Config {
    pub data: PathBuf,
    pub listen: SocketAddr,
    pub http: Option<SocketAddr>,
    /// Both, where it is `None`.
    pub role: Option<Role>,
    /// How long calls in flight get to finish at shutdown.
    pub drain: Duration,
}

impl Config {
    /// Both roles, on a free loopback port, with no HTTP and no wait at shutdown.
    pub fn local(data: PathBuf) -> Self {
        Self { data, listen: ([127, 0, 0, 1], 0).into(), http: None, role: None, drain: Duration::ZERO }
    }
}

/// A running daemon. Dropping it stops it at once.
pub struct Daemon {
    pub address: SocketAddr,
    pub http_address: Option<SocketAddr>,
    store: Arc<Store>,
    health: tonic_health::server::HealthReporter,
    drain: Duration,
    /// No new calls are taken.
    draining: CancellationToken,
    /// Calls in flight are ended.
    cut_off: CancellationToken,
    grpc: JoinSet<Result<(), tonic::transport::Error>>,
    background: JoinSet<()>,
}

async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), ServerError> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map(|(address, listener)| (listener, address)).map_err(|cause| ServerError::Bind { address, cause })
}

impl Daemon {
    pub async fn start(config: Config) -> Result<Self, ServerError> {
        if !config.listen.ip().is_loopback() {
            return Err(ServerError::Exposed(config.listen));
        }
        let metrics = telemetry::install();
        let store = Arc::new(Store::open(&config.data).await?);
        let models = Arc::new(Models::load(Arc::clone(&store)).await?);
        let (draining, cut_off) = (CancellationToken::new(), CancellationToken::new());

        let (health, health_service) = tonic_health::server::health_reporter();
        let mut routes = Routes::new(health_service);
        if config.role != Some(Role::Trainer) {
            let service =
                verifier::Service { store: Arc::clone(&store), models: Arc::clone(&models), cut_off: cut_off.clone() };
            routes = routes.add_service(VerifierServer::new(service));
            health.set_serving::<VerifierServer<verifier::Service>>().await;
        }
        if config.role != Some(Role::Verifier) {
            let service = trainer::Service { store: Arc::clone(&store), models: Arc::clone(&models) };
            routes = routes.add_service(TrainerServer::new(service));
            health.set_serving::<TrainerServer<trainer::Service>>().await;
        }
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(api::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let routes = routes
            .add_service(reflection().build_v1().expect("the descriptors are valid"))
            .add_service(reflection().build_v1alpha().expect("the descriptors are valid"));

        let (listener, address) = bind(config.listen).await?;
        let (mut grpc, mut background, mut http_address) = (JoinSet::new(), JoinSet::new(), None);
        if let Some(wanted) = config.http {
            let (listener, address) = bind(wanted).await?;
            background.spawn(http::serve(listener, metrics.clone(), Arc::clone(&store), draining.clone()));
            http_address = Some(address);
        }
        background.spawn(telemetry::keep_up(metrics));
        background.spawn(async move { models.follow_store().await });
        let mut server = Server::builder()
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .max_concurrent_streams(MOST_STREAMS_PER_CONNECTION)
            .http2_keepalive_interval(Some(KEEPALIVE));
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        grpc.spawn(
            server.add_routes(routes).serve_with_incoming_shutdown(incoming, draining.clone().cancelled_owned()),
        );
        Ok(Self { address, http_address, store, health, drain: config.drain, draining, cut_off, grpc, background })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Takes no new calls, lets the others finish for a while, and ends the rest as inconclusive.
    pub async fn stop(mut self) {
        self.health.set_service_status("", tonic_health::ServingStatus::NotServing).await;
        self.draining.cancel();
        // tonic would wait for ever on an open stream or a silent socket.
        if tokio::time::timeout(self.drain, self.grpc.join_next()).await.is_err() {
            self.cut_off.cancel();
            let _ = tokio::time::timeout(FAREWELL, self.grpc.join_next()).await;
        }
        self.background.shutdown().await;
        self.store.close().await;
    }
}

/// Runs `work` off the async runtime. A panic in it fails one request.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ServerError> {
    Ok(tokio::task::spawn_blocking(work).await?)
}
