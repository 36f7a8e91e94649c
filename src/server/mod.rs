//! The daemon: gRPC services, HTTP probes and metrics, and bundle reloading.

pub mod api;
mod compute;
mod config;
mod convert;
mod error;
mod http;
mod loaded;
mod models;
mod paging;
mod readiness;
mod session;
mod telemetry;
mod trainer;
mod verifier;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use api::trainer_server::TrainerServer;
use api::verifier_server::VerifierServer;
pub use compute::blocking_threads;
use compute::{compute, compute_slowly};
pub use config::{Config, DAY, Role, USUAL_AUDIT_DAYS, USUAL_EXPIRY_DAYS};
pub use error::ServerError;
use models::Models;
use readiness::Readiness;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::server::NamedService;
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

/// A running daemon. Dropping it stops it at once.
pub struct Daemon {
    pub address: SocketAddr,
    pub http_address: Option<SocketAddr>,
    store: Arc<Store>,
    readiness: Arc<Readiness>,
    drain: Duration,
    /// Calls in flight are ended.
    cut_off: CancellationToken,
    grpc: JoinSet<Result<(), tonic::transport::Error>>,
    /// Ends by itself when the daemon drains.
    jobs: JoinSet<()>,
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
        let store = Arc::new(Store::open(&config.store, config.expiry).await?);
        let models = Arc::new(Models::load(Arc::clone(&store)).await?);
        let (verifies, trains) = (config.role != Some(Role::Trainer), config.role != Some(Role::Verifier));
        let services = [
            verifies.then_some(VerifierServer::<verifier::Service>::NAME),
            trains.then_some(TrainerServer::<trainer::Service>::NAME),
        ];
        let (health, health_service) = tonic_health::server::health_reporter();
        let readiness = Arc::new(Readiness::new(health, services.into_iter().flatten().collect()).await);

        let (mut routes, mut trainer, cut_off) = (Routes::new(health_service), None, CancellationToken::new());
        if verifies {
            routes = routes.add_service(VerifierServer::new(verifier::Service {
                store: Arc::clone(&store),
                models: Arc::clone(&models),
                readiness: Arc::clone(&readiness),
                cut_off: cut_off.clone(),
                most_network_queue: config.most_network_queue,
            }));
        }
        if trains {
            let service = Arc::new(trainer::Service::new(Arc::clone(&store), Arc::clone(&models), config.clone())?);
            routes = routes.add_service(TrainerServer::from_arc(Arc::clone(&service)));
            trainer = Some(service);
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
        let (mut grpc, mut jobs, mut background, mut http_address) =
            (JoinSet::new(), JoinSet::new(), JoinSet::new(), None);
        if let Some(wanted) = config.http {
            let (listener, address) = bind(wanted).await?;
            background.spawn(http::serve(listener, metrics.clone(), Arc::clone(&readiness)));
            http_address = Some(address);
        }
        background.spawn(telemetry::keep_up(metrics));
        background.spawn(async move { models.follow_store().await });
        let (watcher, watched) = (Arc::clone(&readiness), Arc::clone(&store));
        background.spawn(async move { watcher.watch(&watched).await });
        if let Some(trainer) = trainer {
            let (runner, sweeper, stop) = (Arc::clone(&trainer), Arc::clone(&trainer), readiness.draining.clone());
            jobs.spawn(async move { runner.run_jobs(stop).await });
            background.spawn(async move { sweeper.sweep().await });
            background.spawn(async move { trainer.keep_voiceprints_current().await });
        }
        let mut server = Server::builder()
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .max_concurrent_streams(MOST_STREAMS_PER_CONNECTION)
            .http2_keepalive_interval(Some(KEEPALIVE));
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        let draining = readiness.draining.clone().cancelled_owned();
        grpc.spawn(server.add_routes(routes).serve_with_incoming_shutdown(incoming, draining));
        Ok(Self { address, http_address, store, readiness, drain: config.drain, cut_off, grpc, jobs, background })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Takes no new calls, lets the others finish for a while, and ends the rest as inconclusive.
    pub async fn stop(mut self) {
        self.readiness.drain().await;
        // tonic would wait for ever on an open stream or a silent socket.
        if tokio::time::timeout(self.drain, self.grpc.join_next()).await.is_err() {
            self.cut_off.cancel();
            let _ = tokio::time::timeout(FAREWELL, self.grpc.join_next()).await;
        }
        self.jobs.join_next().await;
        self.background.shutdown().await;
        self.store.close().await;
    }
}
