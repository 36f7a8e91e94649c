//! Reviews the deployment's own speakers in the background: revises the pool, and then measures false accepts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::time::sleep;

use super::coverage;
use super::schedule::{Basis, Schedule};
use super::state::{Reply, TrainerService};
use crate::bundle::Voiceprint;
use crate::evaluation::{Estimate, FEWEST_PEOPLE, OwnSpeaker, play_impostors, speech_for_a_call, strangers};
use crate::ids::SpeakerId;
use crate::server::compute::{compute, compute_in_background};
use crate::server::models::loaded::{LoadedBundle, skip_damaged};
use crate::server::telemetry;
use crate::store::{OwnRate, PoolSwap, SpeakerSample};

const POLL: Duration = Duration::from_secs(1);
/// How many of the drawn speakers call. The work grows with its square.
const MOST_CALLERS: usize = 100;
/// A review is short, and may run beside a job that has all the other background threads.
const THREADS: usize = 1;

/// The members of the pool, and some other speakers.
#[derive(Default)]
struct Voices {
    ids: Vec<SpeakerId>,
    voiceprints: Vec<Arc<Voiceprint>>,
    is_member: Vec<bool>,
}

impl TrainerService {
    /// Reviews whenever the active bundle or the speakers have changed enough. It never returns.
    pub async fn keep_reviewing(&self) {
        let mut schedule = Schedule::default();
        loop {
            if let Err(error) = self.review_if_due(&mut schedule).await {
                tracing::warn!(%error, "cannot review the enrolled speakers");
            }
            sleep(POLL).await;
        }
    }

    async fn review_if_due(&self, schedule: &mut Schedule) -> Reply<()> {
        let loaded = self.models.active();
        let bundle = loaded.bundle.version().clone();
        // The metrics follow the store, since another trainer may have measured last.
        telemetry::own_rate_is(self.store.own_rate(&bundle).await?.as_ref());
        let sample = self.store.sample_speakers().await?;
        let basis = Basis { bundle, enrolments: sample.all().map(|sampled| sampled.enrolment.clone()).collect() };
        let began = Instant::now();
        if !schedule.is_due(&basis, began) {
            return Ok(());
        }
        let review = async {
            self.revise_pool(&loaded, &sample).await?;
            let rate = self.measure(&loaded, &sample).await?;
            self.store.set_own_rate(&basis.bundle, rate.as_ref()).await?;
            telemetry::speakers_reviewed(rate.as_ref(), began.elapsed());
            Reply::Ok(())
        };
        review.await.inspect_err(|_| schedule.postpone(began.elapsed(), Instant::now()))?;
        schedule.reviewed(basis, began.elapsed(), Instant::now());
        Ok(())
    }

    async fn revise_pool(&self, loaded: &LoadedBundle, sample: &SpeakerSample) -> Reply<()> {
        let (members, sampled) = (self.pool_members().await?, sample.all().map(|sampled| sampled.speaker.clone()));
        let sampled: BTreeSet<SpeakerId> = sampled.collect();
        if sampled.is_subset(&members) {
            return Ok(());
        }
        let Voices { ids, voiceprints, is_member: before } = Voices::read(loaded, &members, &sampled).await?;
        let (bundle, is_member) = (Arc::clone(&loaded.bundle), before.clone());
        let revise = move || coverage::revised(&strangers(&bundle, &voiceprints), is_member);
        let after = compute_in_background(THREADS, revise).await?;
        let only_in = |one: &[bool], other: &[bool]| -> Vec<SpeakerId> {
            (0..ids.len()).filter(|&n| one[n] && !other[n]).map(|n| ids[n].clone()).collect()
        };
        let swaps = only_in(&before, &after).into_iter().zip(only_in(&after, &before));
        let swaps: Vec<_> = swaps.map(|(leaving, joining)| PoolSwap { leaving, joining }).collect();
        if !swaps.is_empty() {
            let swapped = self.store.swap_pool_members(&swaps).await?;
            tracing::info!(swapped, "cohort pool revised");
        }
        Ok(())
    }

    async fn measure(&self, loaded: &LoadedBundle, sample: &SpeakerSample) -> Reply<Option<OwnRate>> {
        let callers = sample.drawn.iter().take(MOST_CALLERS).map(|sampled| sampled.speaker.clone());
        let callers: BTreeSet<SpeakerId> = callers.collect();
        if callers.len() < FEWEST_PEOPLE {
            return Ok(None);
        }
        let voices = Voices::read(loaded, &self.pool_members().await?, &callers).await?;
        let mut speakers = Vec::new();
        for ((id, voiceprint), is_in_pool) in voices.ids.iter().zip(voices.voiceprints).zip(voices.is_member) {
            let mut call = Vec::new();
            if callers.contains(id)
                && let Some((_, speech)) = skip_damaged(self.store.kept_speech(id).await.map_err(Into::into))?
            {
                call = compute(move || speech_for_a_call(&speech.recordings)).await?;
            }
            speakers.push(OwnSpeaker { voiceprint, is_in_pool, call });
        }

        let (bundle, policy) = (Arc::clone(&loaded.bundle), self.config.policy);
        let in_force = self.store.threshold_rise(bundle.version()).await?;
        let measure = move || {
            let trials = play_impostors(&bundle, &speakers, policy)?;
            let (Estimate { value, low, high }, rise) =
                (trials.rate(), trials.rise(policy.false_accept_rate(), in_force));
            Some(OwnRate {
                rate: value,
                low,
                high,
                policy_rate: policy.false_accept_rate().fraction(),
                rise,
                raised_rate: trials.rate_after(rise),
                people: trials.people(),
                trials: trials.count(),
                measured_at: SystemTime::now(),
            })
        };
        compute_in_background(THREADS, measure).await
    }

    async fn pool_members(&self) -> Reply<BTreeSet<SpeakerId>> {
        Ok(self.store.pool_members().await?.into_iter().map(|member| member.speaker).collect())
    }
}

impl Voices {
    /// They come in the order of their ids, so that trainers which review the same speakers agree.
    async fn read(loaded: &LoadedBundle, members: &BTreeSet<SpeakerId>, others: &BTreeSet<SpeakerId>) -> Reply<Self> {
        let mut voices = Self::default();
        for id in members.union(others) {
            if let Some((_, voiceprint)) = loaded.undamaged_voiceprint(id.clone()).await? {
                voices.ids.push(id.clone());
                voices.voiceprints.push(Arc::new(voiceprint));
                voices.is_member.push(members.contains(id));
            }
        }
        Ok(voices)
    }
}
