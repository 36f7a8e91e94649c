//! One bundle in memory, with the voiceprints that its calls need.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;

use crate::bundle::{BundleFile, BundleVersion, Voiceprint};
use crate::claim::OwnPool;
use crate::decision::{FalseAcceptRate, Reason};
use crate::enrolment::voiceprint;
use crate::features::{Fingerprint, KeptSpeech};
use crate::ids::SpeakerId;
use crate::server::compute::{compute, compute_heavy, cores};
use crate::server::error::ServerError;
use crate::server::telemetry;
use crate::signals::{Account, Agents, Screening, Watchlist};
use crate::store::{Enrolled, Listed, ListedId, ListedVoice, PoolMember, SpeakerState, Store, StoreError, StoredVoice};

/// A call keeps the one that it started with, even if another bundle becomes active meanwhile.
pub struct LoadedBundle {
    pub bundle: Arc<BundleFile>,
    store: Arc<Store>,
    pool: Mutex<CachedPool>,
}

/// The deployment's own voices that calls are compared with. Version 0 is that of a new store.
#[derive(Clone, Default)]
pub struct Pool {
    pub own: Arc<OwnPool>,
    pub watchlist: Arc<Watchlist>,
    pub agents: Arc<Agents>,
    /// It applies to claims alone. On the watchlist, a higher threshold would let more fraudsters by.
    threshold_rise: f32,
}

#[derive(Default)]
struct CachedPool {
    snapshot: Pool,
    by_enrolment: HashMap<String, Arc<Voiceprint>>,
}

pub struct ClaimLookup {
    /// The speaker, or the reason why a call that claims them cannot be scored.
    pub claimed: Result<ClaimedSpeaker, Reason>,
    /// The version of the pool that the cohort came from.
    pub pool_version: u64,
    pub screening: Option<Screening>,
}

pub struct ClaimedSpeaker {
    pub account: Account,
    pub enrolled: Enrolled,
}

/// A member of the pool or an entry of a list.
struct PoolVoice<Id> {
    id: Id,
    enrolment: String,
    voiceprint: Arc<Voiceprint>,
}

impl LoadedBundle {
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

    /// Gathers what a call needs to be scored against `speaker`.
    pub async fn claim(
        &self,
        speaker: &SpeakerId,
        watchlist_rate: Option<FalseAcceptRate>,
    ) -> Result<ClaimLookup, ServerError> {
        let Pool { own, watchlist, agents, threshold_rise } = self.pool().await?;
        let (pool_version, screening) = (own.version, Screening::new(watchlist, watchlist_rate));
        let Some(StoredVoice { enrolled, state: SpeakerState::Enrolled, voiceprint: Some(voiceprint), recent_calls }) =
            self.voice(speaker).await?
        else {
            let state = self.store.speaker(speaker).await?.map(|record| record.state);
            // If the speaker is usable by this second read, they were locked at the first.
            let reason = SpeakerState::refusal_reason(state).unwrap_or(Reason::Locked);
            return Ok(ClaimLookup { claimed: Err(reason), pool_version, screening });
        };
        let claim = own.claim(&self.bundle, Some(speaker), &Arc::new(voiceprint)).with_threshold_rise(threshold_rise);
        let account = Account { claim, known_audio: recent_calls, screening: screening.clone(), agents };
        Ok(ClaimLookup { claimed: Ok(ClaimedSpeaker { account, enrolled }), pool_version, screening })
    }

    /// Reads a speaker's voice, and rebuilds its voiceprint from the kept speech if this bundle has none yet.
    async fn voice(&self, speaker: &SpeakerId) -> Result<Option<StoredVoice>, ServerError> {
        let stored = match self.store.voice(speaker, self.bundle.version()).await? {
            Some(stored @ StoredVoice { voiceprint: None, .. }) => stored,
            ready => return Ok(ready),
        };
        let Some((enrolled, speech)) = self.store.kept_speech(speaker).await? else { return Ok(None) };
        let rebuilt = self.rebuild(speech.recordings).await?;
        if let Err(error) = self.store.add_voiceprint(&enrolled, self.bundle.version(), &rebuilt).await {
            tracing::warn!(%error, "cannot keep a rebuilt voiceprint");
        }
        Ok(Some(StoredVoice { enrolled, voiceprint: Some(rebuilt), ..stored }))
    }

    async fn rebuild(&self, speech: Vec<KeptSpeech>) -> Result<Voiceprint, ServerError> {
        let bundle = Arc::clone(&self.bundle);
        let rebuilt = compute_heavy(move || voiceprint(&bundle.engine, &speech)).await?;
        telemetry::voiceprint_rebuilt();
        Ok(rebuilt.map_err(|_| StoreError::Damaged("enrolment"))?)
    }

    /// Returns a speaker's enrolment id and voiceprint. A damaged row gives `None`, so that it cannot stop work on many
    /// speakers.
    pub async fn undamaged_voiceprint(&self, speaker: SpeakerId) -> Result<Option<(String, Voiceprint)>, ServerError> {
        let voice = skip_damaged(self.voice(&speaker).await)?;
        Ok(voice.and_then(|voice| Some((voice.enrolled.enrolment, voice.voiceprint?))))
    }

    pub async fn listed_voiceprint(&self, entry: &Listed<impl ListedId>) -> Result<Option<Voiceprint>, ServerError> {
        let speech = match self.store.listed_voice(entry, self.bundle.version()).await? {
            None => return Ok(None),
            Some(ListedVoice::Built(voiceprint)) => return Ok(Some(*voiceprint)),
            Some(ListedVoice::Speech(speech)) => speech,
        };
        let rebuilt = self.rebuild(speech).await?;
        if let Err(error) = self.store.keep_listed_voiceprint(entry, self.bundle.version(), &rebuilt).await {
            tracing::warn!(%error, "cannot keep a rebuilt voiceprint");
        }
        Ok(Some(rebuilt))
    }

    async fn read_list<Id: ListedId>(
        &self,
        known: &HashMap<String, Arc<Voiceprint>>,
    ) -> Result<Vec<Option<PoolVoice<Id>>>, ServerError> {
        let voice = |entry: Listed<Id>| async move {
            let voiceprint = match known.get(&entry.enrolment) {
                Some(voiceprint) => Some(Arc::clone(voiceprint)),
                None => skip_damaged(self.listed_voiceprint(&entry).await)?.map(shared),
            };
            Ok(voiceprint.map(|voiceprint| PoolVoice { id: entry.id, enrolment: entry.enrolment, voiceprint }))
        };
        stream::iter(self.store.listed().await?).map(voice).buffered(cores()).try_collect().await
    }

    /// The pool as the store has it now, so that an enrolment or a deletion holds from the next call.
    pub async fn pool(&self) -> Result<Pool, ServerError> {
        let version = self.store.pool_version().await?;
        let mut cached = self.pool.lock().await;
        if cached.snapshot.own.version < version {
            *cached = Box::pin(self.read_pool(version, &cached.by_enrolment)).await?;
        }
        Ok(cached.snapshot.clone())
    }

    async fn read_pool(
        &self,
        version: u64,
        known: &HashMap<String, Arc<Voiceprint>>,
    ) -> Result<CachedPool, ServerError> {
        let member = |PoolMember { speaker: id, enrolment }| async move {
            Ok::<_, ServerError>(match known.get(&enrolment) {
                Some(voiceprint) => Some(PoolVoice { id, enrolment, voiceprint: Arc::clone(voiceprint) }),
                None => (self.undamaged_voiceprint(id.clone()).await?).map(|(enrolment, voiceprint)| PoolVoice {
                    id,
                    enrolment,
                    voiceprint: shared(voiceprint),
                }),
            })
        };
        let members =
            stream::iter(self.store.pool_members().await?).map(member).buffered(cores()).try_collect().await?;
        let mut by_enrolment = HashMap::new();
        let own = Arc::new(OwnPool { version, members: indexed(members, &mut by_enrolment) });
        let watchlist =
            Arc::new(Watchlist::new(indexed(self.read_list(known).await?, &mut by_enrolment), Arc::clone(&own)));
        let agents = Arc::new(Agents::new(indexed(self.read_list(known).await?, &mut by_enrolment), Arc::clone(&own)));
        let threshold_rise = self.store.threshold_rise(self.bundle.version()).await?;
        Ok(CachedPool { snapshot: Pool { own, watchlist, agents, threshold_rise }, by_enrolment })
    }
}

fn shared(voiceprint: Voiceprint) -> Arc<Voiceprint> {
    Arc::new(voiceprint.with_fingerprint(Fingerprint::default()))
}

fn indexed<Id>(
    found: Vec<Option<PoolVoice<Id>>>,
    by_enrolment: &mut HashMap<String, Arc<Voiceprint>>,
) -> Vec<(Id, Arc<Voiceprint>)> {
    let index = |PoolVoice { id, enrolment, voiceprint }| {
        by_enrolment.insert(enrolment, Arc::clone(&voiceprint));
        (id, voiceprint)
    };
    found.into_iter().flatten().map(index).collect()
}

pub fn skip_damaged<T>(found: Result<Option<T>, ServerError>) -> Result<Option<T>, ServerError> {
    match found {
        Err(error @ ServerError::Store(StoreError::Damaged(_))) => {
            tracing::error!(%error, "passed over a voice");
            Ok(None)
        }
        found => found,
    }
}
