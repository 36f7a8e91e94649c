//! Starts the daemon's parts, and stops them in order.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use futures_util::future::OptionFuture;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tonic::server::NamedService;
use tonic::service::Routes;

use super::access::guard::{Guard, guard};
use super::access::tls::Tls;
use super::adapters::adapter::{Adapter, Endpoint, Host, authenticated};
use super::api::trainer_server::TrainerServer;
use super::api::verifier_server::VerifierServer;
use super::config::{Config, Role};
use super::error::ServerError;
use super::http::grpc_messages::cut_large_messages;
use super::http::listener::Listener;
use super::http::routes::routes;
use super::models::active::Models;
use super::readiness::Readiness;
use super::trainer::state::TrainerService;
use super::verifier::calls::Calls;
use super::verifier::client::Transport;
use super::verifier::service::VerifierService;
use super::{adapters, api, preflight, telemetry};
use crate::store::Store;

/// How long the decisions of calls that were cut off get to be stored.
const LAST_DECISIONS_TIMEOUT: Duration = Duration::from_secs(5);
/// How long connections then get to deliver them.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(1);
/// Requests for health and reflection hold only a name.
const SMALL_MESSAGE_BYTES: usize = 1 << 10;

/// A running daemon. Dropping it stops it at once.
pub struct Daemon {
    pub address: SocketAddr,
    pub http_address: Option<SocketAddr>,
    /// The addresses of the adapters that have their own, by the adapter's name.
    pub adapter_addresses: BTreeMap<&'static str, SocketAddr>,
    pub(super) calls: Arc<Calls>,
    readiness: Arc<Readiness>,
    /// Cancelled at shutdown, once the last call has ended.
    closed: CancellationToken,
    listeners: JoinSet<()>,
    /// The job runner, which puts its job back in the queue and ends when the daemon drains.
    jobs: JoinSet<()>,
    background: JoinSet<()>,
}

impl Daemon {
    /// Starts a daemon with no adapters.
    pub async fn start(config: Config) -> Result<Self, ServerError> {
        Self::start_with_adapters(config, Vec::new()).await
    }

    pub async fn start_with_adapters(config: Config, adapters: Vec<Box<dyn Adapter>>) -> Result<Self, ServerError> {
        let transports = std::iter::once(Transport::Api.name()).chain(adapters::names());
        let metrics = telemetry::install(transports);
        let store = Arc::new(Store::open(&config.store, config.expiry).await?);
        preflight::check(&config, &adapters, store.api_keys().await?.iter().any(|key| key.revoked_at.is_none()))?;
        if config.webhook.is_some() {
            store.open_deliveries().await?;
        }
        let is_exposed = preflight::is_exposed(&config, &adapters);
        let (tls, tls_following) = config.tls.clone().map(Tls::load).transpose()?.unzip();
        let (grpc, http) = (Listener::bind(config.listen)?, config.http.map(Listener::bind).transpose()?);

        let models = Arc::new(Models::load(Arc::clone(&store)).await?);
        let (verifies, trains) = (config.role != Some(Role::Trainer), config.role != Some(Role::Verifier));
        let services = [
            verifies.then_some(VerifierServer::<VerifierService>::NAME),
            trains.then_some(TrainerServer::<TrainerService>::NAME),
        ];
        let (health, health_service) = tonic_health::server::health_reporter();
        let readiness = Arc::new(Readiness::new(health, services.into_iter().flatten().collect()).await);
        let calls = Calls::new(Arc::clone(&store), Arc::clone(&models), Arc::clone(&readiness), config.clone());
        let mut daemon = Self {
            address: grpc.address,
            http_address: http.as_ref().map(|listener| listener.address),
            adapter_addresses: BTreeMap::new(),
            calls: Arc::new(calls),
            readiness,
            closed: CancellationToken::new(),
            listeners: JoinSet::new(),
            jobs: JoinSet::new(),
            background: JoinSet::new(),
        };

        let adapter_routes = daemon.start_adapters(adapters, tls.clone())?;
        let mut api = with_reflection(Routes::new(health_service.max_decoding_message_size(SMALL_MESSAGE_BYTES)));
        if verifies {
            let service = VerifierService::new(Arc::clone(&daemon.calls), daemon.closed.clone());
            api = api.add_service(VerifierServer::new(service));
        }
        if trains {
            let service = Arc::new(TrainerService::new(store, Arc::clone(&models), config.clone())?);
            daemon.start_trainer(&service);
            api = api.add_service(TrainerServer::from_arc(service));
        }
        daemon.background.extend(tls_following);
        daemon.background.spawn(telemetry::run_upkeep(metrics.clone()));
        daemon.background.spawn(Arc::clone(&daemon.calls).keep_reporting_limit());
        daemon.start_polling_store(models);

        if let Some(listener) = http {
            let routes = routes(api.clone(), config.limits, metrics, Arc::clone(&daemon.readiness));
            let routes = daemon.guarded(routes, is_exposed).merge(adapter_routes);
            // The HTTP address stays open while calls drain, so that probes are answered until the end.
            daemon.listeners.spawn(listener.serve(routes, tls.clone(), daemon.closed.clone()));
        }
        let routes = daemon.guarded(api.into_axum_router().layer(from_fn(cut_large_messages)), is_exposed);
        daemon.listeners.spawn(grpc.serve(routes, tls, daemon.readiness.draining.clone()));
        Ok(daemon)
    }

    /// Listens for the adapters that have an address of their own, and returns the routes of the others.
    fn start_adapters(
        &mut self,
        adapters: Vec<Box<dyn Adapter>>,
        tls: Option<Arc<Tls>>,
    ) -> Result<Router, ServerError> {
        let host = Host { calls: Arc::clone(&self.calls), tls, draining: self.readiness.draining.clone() };
        let mut all_routes = Router::new();
        for adapter in adapters {
            match adapter.endpoint(host.clone())? {
                Endpoint::Http { routes, authenticate } => {
                    all_routes = all_routes.merge(authenticated(routes, authenticate))
                }
                Endpoint::Own { addresses, serve } => {
                    self.adapter_addresses.extend(addresses);
                    self.listeners.spawn(serve);
                }
            }
        }
        Ok(all_routes)
    }

    fn start_trainer(&mut self, trainer: &Arc<TrainerService>) {
        let ([runner, sweeper, builder, reviewer], stop) =
            ([trainer; 4].map(Arc::clone), self.readiness.draining.clone());
        self.jobs.spawn(async move { runner.run_jobs(stop).await });
        self.background.spawn(async move { sweeper.keep_sweeping().await });
        self.background.spawn(async move { builder.keep_voiceprints_current().await });
        self.background.spawn(async move { reviewer.keep_reviewing().await });
    }

    fn start_polling_store(&mut self, models: Arc<Models>) {
        let (calls, readiness) = (Arc::clone(&self.calls), Arc::clone(&self.readiness));
        self.background.spawn(async move {
            tokio::join!(
                models.follow_store(),
                readiness.watch(&calls.store),
                calls.notifier.poll(&calls.store),
                calls.fingerprints.write(&calls.store),
                calls.report_overdue(),
                calls.feed.follow(&calls.store, calls.config.webhook.is_some()),
                OptionFuture::from(calls.config.webhook.as_ref().map(|webhook| webhook.keep_delivering(&calls.store))),
            );
        });
    }

    fn guarded(&self, routes: Router, is_exposed: bool) -> Router {
        let config = &self.calls.config;
        let state = Guard {
            store: Arc::clone(&self.calls.store),
            readiness: Arc::clone(&self.readiness),
            is_exposed,
            needs_certificate: config.tls.as_ref().is_some_and(|tls| tls.client_authority.is_some()),
        };
        routes.route_layer(from_fn_with_state(Arc::new(state), guard)).with_state(())
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.calls.config.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Takes no new calls, lets the others finish for a while, and ends the rest as inconclusive.
    pub async fn stop(mut self) {
        let deadline = Instant::now() + self.calls.config.drain;
        self.readiness.drain().await;
        let _ = timeout_at(deadline, self.calls.all_ended()).await;
        self.calls.cut_off.cancel();
        let _ = timeout(LAST_DECISIONS_TIMEOUT, self.calls.all_ended()).await;
        self.closed.cancel();
        let listeners = async { while self.listeners.join_next().await.is_some() {} };
        let _ = timeout_at(deadline.max(Instant::now() + DELIVERY_TIMEOUT), listeners).await;
        self.listeners.shutdown().await;
        self.jobs.join_next().await;
        self.background.shutdown().await;
        self.calls.store.close().await;
    }
}

fn with_reflection(routes: Routes) -> Routes {
    const VALID: &str = "the descriptors are valid";
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(api::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    routes
        .add_service(reflection().build_v1().expect(VALID).max_decoding_message_size(SMALL_MESSAGE_BYTES))
        .add_service(reflection().build_v1alpha().expect(VALID).max_decoding_message_size(SMALL_MESSAGE_BYTES))
}
