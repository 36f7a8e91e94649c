//! Starts the daemon's parts, and stops them in order.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn_with_state;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tonic::server::NamedService;
use tonic::service::Routes;

use super::access::guard::{Guard, guard};
use super::access::tls::Tls;
use super::adapters::{audiosocket, twilio};
use super::api::trainer_server::TrainerServer;
use super::api::verifier_server::VerifierServer;
use super::config::{Config, Role};
use super::error::ServerError;
use super::http::listener::Listener;
use super::models::active::Models;
use super::readiness::Readiness;
use super::verifier::calls::Calls;
use super::verifier::service;
use super::{api, http, telemetry, trainer};
use crate::store::Store;

/// After calls have been cut off, how long their decisions get to be stored, and then to leave.
const LAST_DECISIONS: Duration = Duration::from_secs(5);
const FAREWELL: Duration = Duration::from_secs(1);

/// A running daemon. Dropping it stops it at once.
pub struct Daemon {
    pub address: SocketAddr,
    pub http_address: Option<SocketAddr>,
    pub audiosocket_address: Option<SocketAddr>,
    pub(super) calls: Arc<Calls>,
    readiness: Arc<Readiness>,
    /// The last call has ended.
    closed: CancellationToken,
    listeners: JoinSet<()>,
    /// Ends by itself when the daemon drains.
    jobs: JoinSet<()>,
    background: JoinSet<()>,
}

impl Daemon {
    pub async fn start(config: Config) -> Result<Self, ServerError> {
        let metrics = telemetry::install(config.limits.calls);
        let store = Arc::new(Store::open(&config.store, config.expiry).await?);
        let problems = config.problems(store.api_keys().await?.iter().any(|key| key.revoked_at.is_none()));
        if !problems.is_empty() {
            return Err(ServerError::Config(problems));
        }
        let (tls, tls_following) = config.tls.clone().map(Tls::load).transpose()?.unzip();
        let [listen, http, audiosocket] = [Some(config.listen), config.http, config.audiosocket];
        let [grpc, http, audiosocket] =
            [listen, http, audiosocket].map(|address| address.map(Listener::bind).transpose());
        let (grpc, http, audiosocket) = (grpc?.expect("it has an address"), http?, audiosocket?);

        let models = Arc::new(Models::load(Arc::clone(&store)).await?);
        let (verifies, trains) = (config.role != Some(Role::Trainer), config.role != Some(Role::Verifier));
        let services = [
            verifies.then_some(VerifierServer::<service::Service>::NAME),
            trains.then_some(TrainerServer::<trainer::Service>::NAME),
        ];
        let (health, health_service) = tonic_health::server::health_reporter();
        let readiness = Arc::new(Readiness::new(health, services.into_iter().flatten().collect()).await);
        let calls = Calls::new(Arc::clone(&store), Arc::clone(&models), Arc::clone(&readiness), config.clone());
        let mut daemon = Self {
            address: grpc.address,
            http_address: http.as_ref().map(|listener| listener.address),
            audiosocket_address: audiosocket.as_ref().map(|listener| listener.address),
            calls: Arc::new(calls),
            readiness,
            closed: CancellationToken::new(),
            listeners: JoinSet::new(),
            jobs: JoinSet::new(),
            background: JoinSet::new(),
        };

        let mut api = with_reflection(Routes::new(health_service));
        if verifies {
            let service = service::Service::new(Arc::clone(&daemon.calls), daemon.closed.clone());
            api = api.add_service(VerifierServer::new(service));
        }
        if trains {
            let service = Arc::new(trainer::Service::new(store, Arc::clone(&models), config.clone())?);
            daemon.start_trainer(&service);
            api = api.add_service(TrainerServer::from_arc(service));
        }
        daemon.background.extend(tls_following);
        daemon.background.spawn(telemetry::keep_up(metrics.clone()));
        daemon.start_following(models);

        let (calls, draining) = (Arc::clone(&daemon.calls), daemon.readiness.draining.clone());
        if let Some(listener) = http {
            let routes = http::routes(api.clone(), config.limits, metrics, Arc::clone(&daemon.readiness));
            let adapter = config.twilio.map(|_| twilio::routes(Arc::clone(&calls))).unwrap_or_default();
            // It answers probes until the end.
            daemon.listeners.spawn(listener.serve(
                daemon.guarded(routes.merge(adapter)),
                tls.clone(),
                daemon.closed.clone(),
            ));
        }
        if let Some(listener) = audiosocket {
            let serve = move |socket| audiosocket::serve(Arc::clone(&calls), socket);
            daemon.listeners.spawn(listener.accept(draining.clone(), serve));
        }
        daemon.listeners.spawn(grpc.serve(daemon.guarded(api.into_axum_router()), tls, draining));
        Ok(daemon)
    }

    fn start_trainer(&mut self, trainer: &Arc<trainer::Service>) {
        let ([runner, sweeper, builder], stop) = ([trainer; 3].map(Arc::clone), self.readiness.draining.clone());
        self.jobs.spawn(async move { runner.run_jobs(stop).await });
        self.background.spawn(async move { sweeper.sweep().await });
        self.background.spawn(async move { builder.keep_voiceprints_current().await });
    }

    fn start_following(&mut self, models: Arc<Models>) {
        let (calls, readiness) = (Arc::clone(&self.calls), Arc::clone(&self.readiness));
        self.background.spawn(async move {
            tokio::join!(models.follow_store(), readiness.watch(&calls.store), calls.follower.poll(&calls.store));
        });
    }

    fn guarded(&self, routes: Router) -> Router {
        let config = &self.calls.config;
        let state = Guard {
            store: Arc::clone(&self.calls.store),
            readiness: Arc::clone(&self.readiness),
            is_exposed: config.is_exposed(),
            needs_certificate: config.tls.as_ref().is_some_and(|tls| tls.client_authority.is_some()),
            twilio: config.twilio.clone(),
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
        let _ = timeout(LAST_DECISIONS, self.calls.all_ended()).await;
        self.closed.cancel();
        let listeners = async { while self.listeners.join_next().await.is_some() {} };
        let _ = timeout_at(deadline.max(Instant::now() + FAREWELL), listeners).await;
        self.listeners.shutdown().await;
        self.jobs.join_next().await;
        self.background.shutdown().await;
        self.calls.store.close().await;
    }
}

fn with_reflection(routes: Routes) -> Routes {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(api::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    routes
        .add_service(reflection().build_v1().expect("the descriptors are valid"))
        .add_service(reflection().build_v1alpha().expect("the descriptors are valid"))
}
