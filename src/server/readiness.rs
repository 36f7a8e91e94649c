//! Whether the daemon can take calls, for probes, gRPC health checks and the calls themselves.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::telemetry;
use crate::store::Store;

const PROBE_PERIOD: Duration = Duration::from_secs(1);
const SMALL_PROBE_BYTES: usize = 16;
/// A full disk may still take a small write. So after a failure, the store must take as much as an accept writes.
const LARGE_PROBE_BYTES: usize = 512 << 10;

pub struct Readiness {
    /// Once it is cancelled, no new calls are taken.
    pub draining: CancellationToken,
    is_store_up: AtomicBool,
    is_store_in_doubt: AtomicBool,
    health: HealthReporter,
    /// The names that health checks may ask for.
    services: Vec<&'static str>,
}

impl Readiness {
    pub async fn new(health: HealthReporter, services: Vec<&'static str>) -> Self {
        let (draining, is_store_in_doubt) = Default::default();
        let readiness = Self { draining, is_store_up: true.into(), is_store_in_doubt, health, services };
        telemetry::store_is_up(true);
        readiness.report().await;
        readiness
    }

    pub fn is_store_up(&self) -> bool {
        self.is_store_up.load(Ordering::Relaxed)
    }

    /// Reports a write that failed, so that the next probe is a thorough one.
    pub fn doubt_store(&self) {
        self.is_store_in_doubt.store(true, Ordering::Relaxed);
    }

    pub fn problem(&self) -> Option<&'static str> {
        match self.is_store_up() {
            _ if self.draining.is_cancelled() => Some("shutting down"),
            false => Some("the store cannot be used"),
            true => None,
        }
    }

    pub async fn drain(&self) {
        self.draining.cancel();
        self.report().await;
    }

    /// Probes the store, and reports each change in whether it can be used. It never returns.
    pub async fn watch(&self, store: &Store) {
        loop {
            tokio::time::sleep(PROBE_PERIOD).await;
            let is_in_doubt = self.is_store_in_doubt.swap(false, Ordering::Relaxed) || !self.is_store_up();
            let failure = store.probe(if is_in_doubt { LARGE_PROBE_BYTES } else { SMALL_PROBE_BYTES }).await.err();
            if self.is_store_up.swap(failure.is_none(), Ordering::Relaxed) != failure.is_none() {
                telemetry::store_is_up(failure.is_none());
                match failure {
                    Some(error) => tracing::error!(%error, "the store is down"),
                    None => tracing::info!("the store is back"),
                }
                self.report().await;
            }
        }
    }

    async fn report(&self) {
        let status = if self.problem().is_none() { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in std::iter::once(&"").chain(&self.services) {
            self.health.set_service_status(service, status).await;
        }
    }
}
