//! Erases what has outlived its time, unless the brake holds it for an operator.

use std::time::Duration;

use super::state::{Reply, TrainerService};
use crate::ids::SpeakerId;
use crate::server::{api, telemetry};
use crate::store::{Hold, Refusal, SpeakerRecord, SpeakerState, StoreError, Sweep};

const SWEEP_PERIOD: Duration = Duration::from_secs(60);

impl TrainerService {
    /// Sweeps once a minute. It never returns.
    pub async fn keep_sweeping(&self) {
        let mut reported = None;
        loop {
            if let Err(error) = self.sweep(&mut reported).await {
                tracing::warn!(%error, "cannot erase what is due");
            }
            tokio::time::sleep(SWEEP_PERIOD).await;
        }
    }

    async fn sweep(&self, reported: &mut Option<Hold>) -> Result<(), StoreError> {
        // These last for minutes or hours, and are worse kept than lost, so the brake does not hold them.
        self.store.prune_networks().await?;
        self.store.prune_held_speech().await?;
        self.store.prune_calls(self.config.limits.call_length).await?;

        let sweep = self.store.plan_sweep(self.config.audit_retention).await?;
        telemetry::retention_is_held(sweep.hold.is_some());
        match sweep.hold {
            None => telemetry::speakers_expired(self.store.sweep(&sweep).await?),
            hold if hold == *reported => {}
            Some(_) => {
                let advice = "check the clock and the settings, and then run `voicegate retention release`";
                tracing::error!(cause = %sweep, advice, "expiry and retention are held");
                self.store.log_hold(&sweep).await?;
            }
        }
        *reported = sweep.hold;
        // A long read or a crash may have kept an earlier erasure from clearing the write-ahead log.
        self.store.scrub().await
    }

    /// Enrolling over an expired voiceprint erases it, which must wait as the sweep does.
    pub(super) async fn expect_no_held_expiry(&self, speaker: &SpeakerId) -> Reply<()> {
        let is_due = |record: SpeakerRecord| record.state == SpeakerState::Expired && record.erased_at.is_none();
        let is_held = self.store.speaker(speaker).await?.is_some_and(is_due)
            && self.store.plan_sweep(self.config.audit_retention).await?.hold.is_some();
        if is_held { Err(Refusal::RetentionHeld.into()) } else { Ok(()) }
    }

    pub(super) async fn get_retention(&self, _: api::GetRetentionRequest) -> Reply<api::GetRetentionResponse> {
        let sweep = self.store.plan_sweep(self.config.audit_retention).await?;
        Ok(api::GetRetentionResponse { retention: Some(sweep.into()) })
    }

    pub(super) async fn release_retention(
        &self,
        _: api::ReleaseRetentionRequest,
    ) -> Reply<api::ReleaseRetentionResponse> {
        let sweep = self.store.plan_sweep(self.config.audit_retention).await?;
        telemetry::speakers_expired(self.store.sweep(&sweep).await?);
        telemetry::retention_is_held(false);
        Ok(api::ReleaseRetentionResponse { retention: Some(sweep.into()) })
    }
}

impl From<Sweep> for api::Retention {
    fn from(sweep: Sweep) -> Self {
        let hold = match sweep.hold {
            None => api::RetentionHold::Unspecified,
            Some(Hold::ClockLeap) => api::RetentionHold::ClockLeap,
            Some(Hold::UnusualShare) => api::RetentionHold::UnusualShare,
        };
        Self {
            due_speakers: sweep.speakers,
            due_audit_events: sweep.audit_events,
            hold: hold.into(),
            sweep_time: sweep.last_swept_at.map(Into::into),
        }
    }
}
