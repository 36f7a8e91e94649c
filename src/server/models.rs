//! Keeps the active bundle and its pool of own speakers in memory, in step with the store.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::sync::Mutex;

use super::error::ServerError;
use super::{compute, telemetry};
use crate::bundle::{BundleFile, BundleVersion, Voiceprint};
use crate::call::{Claim, OwnPool};
use crate::ids::SpeakerId;
use crate::store::{Enrolled, Store, StoreError};
use crate::training::voiceprint;

const POLL: Duration = Duration::from_millis(250);
/// How far back start-up looks for a bundle that loads.
const FALLBACKS: u32 = 5;

pub struct Models {
    store: Arc<Store>,
    active: ArcSwap<Loaded>,
    /// Keeps a poll that read the store before a publication from switching back after it.
    switching: Mutex<()>,
}

/// One bundle, ready for calls. A call holds on to the one that it started with.
pub struct Loaded {
    pub bundle: Arc<BundleFile>,
    store: Arc<Store>,
    pool: Mutex<CachedPool>,
}

#[derive(Default)]
struct CachedPool {
    /// Version 0 is the empty pool of a new store.
    snapshot: Arc<OwnPool>,
    by_enrolment: HashMap<Enrolled, Arc<Voiceprint>>,
}

impl Models {
    /// A new store gets the starter bundle.
    pub async fn load(store: Arc<Store>) -> Result<Self, ServerError> {
        if store.activations(1).await?.is_empty() {
            let starter = compute(BundleFile::starter).await?;
            store.add_bundle(&starter).await?;
            store.activate_bundle(starter.version(), true).await?;
        }
        let mut failure = StoreError::Damaged("list of bundles").into();
        for (_, version) in store.activations(FALLBACKS).await? {
            match Loaded::from_store(&store, &version).await {
                Ok(loaded) => {
                    telemetry::bundle_loaded(&version, None);
                    return Ok(Self { store, active: ArcSwap::from_pointee(loaded), switching: Mutex::default() });
                }
                Err(error) => {
                    telemetry::bundle_refused(&version, &error);
                    failure = error;
                }
            }
        }
        Err(failure)
    }

    pub fn active(&self) -> Arc<Loaded> {
        self.active.load_full()
    }

    /// Makes `bundle` the active one everywhere. The pool's voiceprints are built first, so verifiers switch quickly.
    pub async fn publish(&self, bundle: BundleFile) -> Result<(), ServerError> {
        self.store.add_bundle(&bundle).await?;
        let loaded = Loaded::new(&self.store, bundle).await?;
        let _switching = self.switching.lock().await;
        self.store.activate_bundle(loaded.bundle.version(), false).await?;
        self.switch_to(loaded);
        Ok(())
    }

    fn switch_to(&self, loaded: Loaded) {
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

    async fn catch_up(&self, refused: &mut Option<i64>) -> Result<(), ServerError> {
        let _switching = self.switching.lock().await;
        let Some((activation, version)) = self.store.activations(1).await?.pop() else { return Ok(()) };
        if *refused != Some(activation) && version != *self.active().bundle.version() {
            match Loaded::from_store(&self.store, &version).await {
                Ok(loaded) => self.switch_to(loaded),
                Err(error @ ServerError::Bundle(_)) => {
                    telemetry::bundle_refused(&version, &error);
                    *refused = Some(activation);
                }
                Err(error) => return Err(error),
            }
        }
        // This also drops a deleted speaker's voiceprint from memory while no calls come.
        self.active().pool().await.map(drop)
    }
}

impl Loaded {
    async fn from_store(store: &Arc<Store>, version: &BundleVersion) -> Result<Self, ServerError> {
        let bytes = store.bundle_bytes(version).await?;
        Self::new(store, compute(|| BundleFile::decode(bytes.into())).await??).await
    }

    async fn new(store: &Arc<Store>, bundle: BundleFile) -> Result<Self, ServerError> {
        let loaded = Self { bundle: Arc::new(bundle), store: Arc::clone(store), pool: Mutex::default() };
        loaded.pool().await?;
        Ok(loaded)
    }

    /// The claim of an enrolled speaker, and the version of the pool that its cohort came from.
    pub async fn claim(&self, speaker: SpeakerId) -> Result<(Option<Claim>, u64), ServerError> {
        let pool = self.pool().await?;
        let (bundle, version) = (Arc::clone(&self.bundle), pool.version);
        let Some((_, voiceprint)) = self.voiceprint(&speaker).await? else { return Ok((None, version)) };
        Ok((Some(compute(move || Claim::new(&bundle, &pool, &speaker, voiceprint)).await?), version))
    }

    /// Reads a voiceprint, or rebuilds it from the kept speech if this bundle has none yet.
    async fn voiceprint(&self, speaker: &SpeakerId) -> Result<Option<(Enrolled, Arc<Voiceprint>)>, ServerError> {
        match self.store.voiceprint(speaker, self.bundle.version()).await? {
            Some((enrolled, Some(stored))) => return Ok(Some((enrolled, Arc::new(stored)))),
            Some((_, None)) => {}
            None => return Ok(None),
        }
        let Some((enrolled, speech)) = self.store.kept_speech(speaker).await? else { return Ok(None) };
        let bundle = Arc::clone(&self.bundle);
        let rebuilt = compute(move || voiceprint(&bundle.engine, &speech)).await?;
        let rebuilt = rebuilt.map_err(|_| StoreError::Damaged("enrolment"))?;
        self.store.add_voiceprint(&enrolled, self.bundle.version(), &rebuilt).await?;
        Ok(Some((enrolled, Arc::new(rebuilt))))
    }

    /// The pool as the store has it now, so that an enrolment or a deletion holds from the next call.
    async fn pool(&self) -> Result<Arc<OwnPool>, ServerError> {
        let version = self.store.pool_version().await?;
        let mut cached = self.pool.lock().await;
        if cached.snapshot.version < version {
            let mut members = Vec::new();
            for member in self.store.pool_members().await? {
                match cached.by_enrolment.get(&member) {
                    Some(known) => members.push((member, Arc::clone(known))),
                    None => match self.voiceprint(&member.speaker).await {
                        // One damaged row must not stop everyone else's calls.
                        Err(error @ ServerError::Store(StoreError::Damaged(_))) => {
                            tracing::error!(%error, "left a speaker out of the cohort pool");
                        }
                        loaded => members.extend(loaded?),
                    },
                }
            }
            let by_id = members.iter().map(|(member, voiceprint)| (member.speaker.clone(), Arc::clone(voiceprint)));
            cached.snapshot = Arc::new(OwnPool { version, members: by_id.collect() });
            cached.by_enrolment = members.into_iter().collect();
        }
        Ok(Arc::clone(&cached.snapshot))
    }
}
