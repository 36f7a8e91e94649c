//! Keeps the active bundle in memory, in step with the store.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::sync::Mutex;

use super::loaded::LoadedBundle;
use crate::bundle::BundleFile;
use crate::server::compute::compute;
use crate::server::error::ServerError;
use crate::server::telemetry;
use crate::store::{Activation, Store, StoreError};

const POLL: Duration = Duration::from_millis(250);
/// How far back start-up looks for a bundle that loads.
const FALLBACKS: u32 = 5;
/// The version of every starter bundle that has been released.
const RELEASED_STARTERS: &[&str] = &["46f6ee94a176ece9"];

pub struct Models {
    store: Arc<Store>,
    active: ArcSwap<LoadedBundle>,
    /// Keeps a poll that read the store before an activation from switching back after it.
    switching: Mutex<()>,
}

impl Models {
    /// A new store gets the starter bundle, and so does one that runs an earlier release's.
    pub async fn load(store: Arc<Store>) -> Result<Self, ServerError> {
        store.offer_starter(&compute(BundleFile::starter).await?, RELEASED_STARTERS).await?;
        let mut failure = StoreError::Damaged("list of bundles").into();
        for Activation { version, .. } in store.activations(FALLBACKS).await? {
            match LoadedBundle::from_store(&store, &version).await {
                Ok(loaded) => {
                    telemetry::bundle_loaded(&version, None);
                    return Ok(Self { store, active: ArcSwap::from_pointee(loaded), switching: Mutex::default() });
                }
                // Only a bad file is skipped. A passing failure of the store must not bring an older bundle into use.
                Err(error @ ServerError::Bundle(_)) => {
                    telemetry::bundle_refused(&version, &error);
                    failure = error;
                }
                Err(error) => return Err(error),
            }
        }
        Err(failure)
    }

    pub fn active(&self) -> Arc<LoadedBundle> {
        self.active.load_full()
    }

    /// Uses `loaded` from the moment that `activation` has made it the store's active bundle.
    pub async fn switch(
        &self,
        loaded: LoadedBundle,
        activation: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<(), ServerError> {
        let _switching = self.switching.lock().await;
        activation.await?;
        self.switch_to(loaded);
        Ok(())
    }

    fn switch_to(&self, loaded: LoadedBundle) {
        let version = loaded.bundle.version().clone();
        telemetry::bundle_loaded(&version, Some(self.active.swap(Arc::new(loaded)).bundle.version()));
    }

    /// Reloads whenever another process activates a bundle. It never returns.
    pub async fn follow_store(&self) {
        let mut refused = None;
        loop {
            tokio::time::sleep(POLL).await;
            if let Err(error) = self.catch_up(&mut refused).await {
                tracing::warn!(%error, "cannot check for a new bundle");
            }
        }
    }

    async fn catch_up(&self, refused: &mut Option<Activation>) -> Result<(), ServerError> {
        let _switching = self.switching.lock().await;
        let Some(latest) = self.store.activations(1).await?.pop() else { return Ok(()) };
        if refused.as_ref() != Some(&latest) && latest.version != *self.active().bundle.version() {
            match LoadedBundle::from_store(&self.store, &latest.version).await {
                Ok(loaded) => self.switch_to(loaded),
                Err(error @ ServerError::Bundle(_)) => {
                    telemetry::bundle_refused(&latest.version, &error);
                    *refused = Some(latest);
                }
                Err(error) => return Err(error),
            }
        }
        // This also drops a deleted speaker's voiceprint from memory while no calls come.
        self.active().pool().await.map(drop)
    }
}
