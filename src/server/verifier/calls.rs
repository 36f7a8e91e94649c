//! What all calls share: the store, the active bundle, and the limits on admitting more.

use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::notifier::Notifier;
use super::timeouts::Timeouts;
use crate::server::compute::{cores, heavy_queue};
use crate::server::config::Config;
use crate::server::error::ServerError;
use crate::server::messages::convert;
use crate::server::models::active::Models;
use crate::server::readiness::Readiness;
use crate::server::{api, telemetry};
use crate::store::{Alert, Store};

pub struct Calls {
    pub store: Arc<Store>,
    pub config: Config,
    pub notifier: Notifier,
    /// Cancelling this ends every call in flight.
    pub cut_off: CancellationToken,
    pub(super) models: Arc<Models>,
    pub(super) readiness: Arc<Readiness>,
    call_permits: Semaphore,
    recording_permits: Semaphore,
}

impl Calls {
    pub fn new(store: Arc<Store>, models: Arc<Models>, readiness: Arc<Readiness>, config: Config) -> Self {
        let (call_permits, recording_permits) = (Semaphore::new(config.limits.calls as usize), Semaphore::new(cores()));
        let (notifier, cut_off) = Default::default();
        Self { store, config, notifier, cut_off, models, readiness, call_permits, recording_permits }
    }

    pub fn timeouts(&self) -> Timeouts {
        Timeouts::new(self.config.limits, &self.cut_off)
    }

    /// Returns when no call is in flight.
    pub async fn all_ended(&self) {
        let _ = self.call_permits.acquire_many(self.config.limits.calls).await;
    }

    /// Logs an alert and wakes those who watch its call. Returns it as a message for the call's own client.
    pub async fn alert(&self, alert: Alert<'_>) -> Option<api::Alert> {
        let call = alert.call;
        let (event, stored) = self.store.log_alert(alert).await;
        if let Err(error) = stored {
            tracing::error!(%error, "cannot record an alert");
        }
        self.notifier.notify(call);
        convert::alert(event).inspect(|alert| telemetry::alerted(alert.kind()))
    }

    pub(super) fn admit(&self) -> Result<SemaphorePermit<'_>, ServerError> {
        if self.readiness.draining.is_cancelled() {
            return Err(ServerError::ShuttingDown);
        }
        // A backlog for the network delays calls in flight, which are never decided without it, so no more are taken.
        if self.models.active().bundle.engine.has_slow_work() && heavy_queue() >= self.config.most_network_queue {
            return Err(ServerError::Overloaded);
        }
        self.call_permits.try_acquire().map_err(|_| ServerError::Full { most: self.config.limits.calls, what: "calls" })
    }

    /// Makes a recording queue between its seconds of audio. However many are sent at once, a live call then waits for
    /// at most one second's scoring on each core.
    pub(super) async fn yield_to_live_calls(&self) {
        let _permit = self.recording_permits.acquire().await;
        tokio::task::yield_now().await;
    }
}
