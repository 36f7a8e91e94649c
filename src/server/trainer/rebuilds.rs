//! Builds every speaker's voiceprint for the active bundle, in the background.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use tokio::time::sleep;
use uuid::Uuid;

use super::state::{Reply, TrainerService};
use crate::bundle::BundleVersion;

const POLL: Duration = Duration::from_millis(500);
const SCANNED_AT_ONCE: u32 = 64;

impl TrainerService {
    /// Builds the missing voiceprints whenever another bundle becomes active. It never returns.
    pub async fn keep_voiceprints_current(&self) {
        let mut done_for = None;
        loop {
            if done_for.as_ref() != Some(self.models.active().bundle.version()) {
                let failed = |error| tracing::warn!(%error, "cannot rebuild voiceprints");
                done_for = self.rebuild_voiceprints().await.map_err(failed).ok().flatten();
            }
            sleep(POLL).await;
        }
    }

    /// Returns the bundle that every speaker now has a voiceprint for, or `None` if another took its place.
    async fn rebuild_voiceprints(&self) -> Reply<Option<BundleVersion>> {
        // Pruning comes first, so that the store never holds three voiceprints for everyone.
        self.store.prune_voiceprints().await?;
        let loaded = self.models.active();
        let version = loaded.bundle.version();
        // Each trainer starts somewhere else and wraps round, so that they share the work.
        for mut after in [Uuid::new_v4().to_string(), String::new()] {
            loop {
                if self.models.active().bundle.version() != version {
                    return Ok(None);
                }
                let some = self.store.scan_speakers(version, &after, SCANNED_AT_ONCE).await?;
                let Some(last) = some.last() else { break };
                after.clone_from(&last.enrolment);
                let missing: Vec<_> =
                    some.into_iter().filter(|entry| !entry.has_voiceprint).map(|entry| entry.speaker).collect();
                let rebuilds = futures_util::stream::iter(missing).map(|speaker| loaded.undamaged_voiceprint(speaker));
                rebuilds.buffer_unordered(self.config.background_threads()).map_ok(drop).try_collect::<()>().await?;
            }
        }
        tracing::info!(bundle = %version, "every voiceprint is built");
        Ok(Some(version.clone()))
    }
}
