//! What all calls share: the store, the active bundle, and the limits on admitting more.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::feed::Feed;
use super::fingerprints::FingerprintWriter;
use super::notifier::Notifier;
use super::timeouts::Timeouts;
use crate::server::compute::{cores, heavy_queue};
use crate::server::config::Config;
use crate::server::error::ServerError;
use crate::server::messages::results;
use crate::server::models::active::Models;
use crate::server::readiness::Readiness;
use crate::server::{api, telemetry};
use crate::store::{Alert, Store};

const REPORT_PERIOD: Duration = Duration::from_millis(250);

pub struct Calls {
    pub store: Arc<Store>,
    pub config: Config,
    pub notifier: Notifier,
    pub feed: Feed,
    pub fingerprints: FingerprintWriter,
    /// Cancelling this ends every call in flight.
    pub cut_off: CancellationToken,
    pub(super) models: Arc<Models>,
    pub(super) readiness: Arc<Readiness>,
    call_permits: Semaphore,
    recording_permits: Semaphore,
}

impl Calls {
    pub fn new(store: Arc<Store>, models: Arc<Models>, readiness: Arc<Readiness>, config: Config) -> Self {
        let (call_permits, recording_permits) =
            (Semaphore::new(config.limits.most_calls_ever() as usize), Semaphore::new(cores()));
        let (notifier, feed, fingerprints, cut_off) = Default::default();
        Self {
            store,
            config,
            notifier,
            feed,
            fingerprints,
            cut_off,
            models,
            readiness,
            call_permits,
            recording_permits,
        }
    }

    pub fn timeouts(&self) -> Timeouts {
        Timeouts::new(self.config.limits, &self.cut_off)
    }

    /// Returns when no call is in flight.
    pub async fn all_ended(&self) {
        let _ = self.call_permits.acquire_many(self.config.limits.most_calls_ever()).await;
    }

    /// Logs an alert and wakes those who watch its call. Returns it as a message for the call's own client.
    pub async fn alert(&self, alert: Alert<'_>) -> Option<api::Alert> {
        let call = alert.call;
        let (event, stored) = self.store.log_alert(alert).await;
        if let Err(error) = stored {
            tracing::error!(%error, "cannot record an alert");
        }
        self.notifier.notify(call);
        results::alert(&event).inspect(|alert| telemetry::alerted(alert.kind()))
    }

    /// Whether a call would be admitted now. A phone system that is refused before it connects can try elsewhere.
    pub fn check_room(&self) -> Result<(), ServerError> {
        self.admit().map(drop)
    }

    pub(super) fn admit(&self) -> Result<SemaphorePermit<'_>, ServerError> {
        if self.readiness.draining.is_cancelled() {
            return Err(ServerError::ShuttingDown);
        }
        // A backlog for the network delays calls in flight, which are never decided without it, so no more are taken.
        if self.has_network() && heavy_queue() >= self.config.most_network_queue {
            return Err(ServerError::Overloaded);
        }
        let (limits, permit) = (self.config.limits, self.call_permits.try_acquire().ok());
        let in_flight = limits.most_calls_ever() - self.call_permits.available_permits() as u32;
        let most = limits.most_calls(self.has_network());
        permit.filter(|_| in_flight <= most).ok_or(ServerError::Full { most, what: "calls" })
    }

    fn has_network(&self) -> bool {
        self.models.active().bundle.engine.has_slow_work()
    }

    /// Keeps the limit's metric in step with the active engine. It never returns.
    pub async fn keep_reporting_limit(self: Arc<Self>) {
        loop {
            telemetry::calls_limit_is(self.config.limits.most_calls(self.has_network()));
            tokio::time::sleep(REPORT_PERIOD).await;
        }
    }

    /// Makes a recording queue between its seconds of audio. However many are sent at once, a live call then waits for
    /// at most one second's scoring on each core.
    pub(super) async fn yield_to_live_calls(&self) {
        let _permit = self.recording_permits.acquire().await;
        tokio::task::yield_now().await;
    }
}
