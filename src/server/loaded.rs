//! One bundle in memory, with the voiceprints that its calls need.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::Mutex;

use super::compute::cores;
use super::error::ServerError;
use super::{compute, compute_slowly, telemetry};
use crate::bundle::{BundleFile, BundleVersion, Voiceprint};
use crate::call::{Claim, OwnPool};
use crate::decision::Reason;
use crate::ids::SpeakerId;
use crate::store::{Enrolled, SpeakerState, Store, StoreError};
use crate::training::voiceprint;

/// A call holds on to the one that it started with.
pub struct Loaded {
    pub bundle: Arc<BundleFile>,
    store: Arc<Store>,
    pool: Mutex<CachedPool>,
}

#[derive(Default)]
struct CachedPool {
    /// Version 0 is the empty pool of a new store.
    snapshot: Arc<OwnPool>,
    by_enrolment: HashMap<String, Arc<Voiceprint>>,
}

/// A claim that can be scored, or why it cannot.
pub type Claimed = Result<(Claim, Enrolled), Reason>;

impl Loaded {
    pub async fn from_store(store: &Arc<Store>, version: &BundleVersion) -> Result<Self, ServerError> {
        let bytes = store.bundle_bytes(version).await?;
        Self::new(store, compute(|| BundleFile::decode(bytes.into())).await??).await
    }

    /// Builds the pool's voiceprints where the store lacks them, so that other processes then load it quickly.
    pub async fn new(store: &Arc<Store>, bundle: BundleFile) -> Result<Self, ServerError> {
        let loaded = Self { bundle: Arc::new(bundle), store: Arc::clone(store), pool: Mutex::default() };
        loaded.pool().await?;
        Ok(loaded)
    }

    /// Also returns the version of the pool that the cohort came from.
    pub async fn claim(&self, speaker: &SpeakerId) -> Result<(Claimed, u64), ServerError> {
        let pool = self.pool().await?;
        let (bundle, version) = (Arc::clone(&self.bundle), pool.version);
        let found = self.voiceprint(speaker).await?;
        let Some((enrolled, SpeakerState::Enrolled, voiceprint)) = found else {
            let state = self.store.speaker(speaker).await?.map(|record| record.state);
            return Ok((Err(SpeakerState::bar(state).unwrap_or(Reason::NotEnrolled)), version));
        };
        let claimed = compute(move || (Claim::new(&bundle, &pool, &enrolled.speaker, voiceprint), enrolled));
        Ok((Ok(claimed.await?), version))
    }

    /// Reads a voiceprint, or rebuilds it from the kept speech if this bundle has none yet.
    pub async fn voiceprint(
        &self,
        speaker: &SpeakerId,
    ) -> Result<Option<(Enrolled, SpeakerState, Arc<Voiceprint>)>, ServerError> {
        let state = match self.store.voiceprint(speaker, self.bundle.version()).await? {
            Some((enrolled, state, Some(stored))) => return Ok(Some((enrolled, state, Arc::new(stored)))),
            Some((_, state, None)) => state,
            None => return Ok(None),
        };
        let Some((enrolled, speech)) = self.store.kept_speech(speaker).await? else { return Ok(None) };
        let bundle = Arc::clone(&self.bundle);
        let rebuilt = compute_slowly(move || voiceprint(&bundle.engine, &speech.recordings)).await?;
        let rebuilt = rebuilt.map_err(|_| StoreError::Damaged("enrolment"))?;
        if let Err(error) = self.store.add_voiceprint(&enrolled, self.bundle.version(), &rebuilt).await {
            tracing::warn!(%error, "cannot keep a rebuilt voiceprint");
        }
        telemetry::voiceprint_rebuilt();
        Ok(Some((enrolled, state, Arc::new(rebuilt))))
    }

    /// As [`Self::voiceprint`], for work on many speakers, which one damaged row must not stop.
    pub async fn sound_voiceprint(
        &self,
        speaker: SpeakerId,
    ) -> Result<Option<(Enrolled, Arc<Voiceprint>)>, ServerError> {
        match self.voiceprint(&speaker).await {
            Err(error @ ServerError::Store(StoreError::Damaged(_))) => {
                tracing::error!(%error, "passed over a speaker");
                Ok(None)
            }
            found => Ok(found?.map(|(enrolled, _, voiceprint)| (enrolled, voiceprint))),
        }
    }

    /// The pool as the store has it now, so that an enrolment or a deletion holds from the next call.
    pub async fn pool(&self) -> Result<Arc<OwnPool>, ServerError> {
        let version = self.store.pool_version().await?;
        let mut cached = self.pool.lock().await;
        if cached.snapshot.version < version {
            let known = &cached.by_enrolment;
            let member = |(speaker, enrolment): (SpeakerId, String)| async move {
                Ok::<_, ServerError>(match known.get(&enrolment) {
                    Some(voiceprint) => Some((speaker, enrolment, Arc::clone(voiceprint))),
                    None => (self.sound_voiceprint(speaker).await?)
                        .map(|(enrolled, voiceprint)| (enrolled.speaker, enrolled.enrolment, voiceprint)),
                })
            };
            let members = futures_util::stream::iter(self.store.pool_members().await?).map(member);
            let members: Vec<_> = members.buffered(cores()).try_collect().await?;
            let (members, by_enrolment) = (members.into_iter().flatten())
                .map(|(speaker, enrolment, voiceprint)| ((speaker, Arc::clone(&voiceprint)), (enrolment, voiceprint)))
                .collect();
            *cached = CachedPool { snapshot: Arc::new(OwnPool { version, members }), by_enrolment };
        }
        Ok(Arc::clone(&cached.snapshot))
    }
}
