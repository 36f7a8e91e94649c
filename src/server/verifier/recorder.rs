//! What the store must know of one call: its attempt, its decision and its alerts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::calls::Calls;
use crate::bundle::BundleVersion;
use crate::call::Decision;
use crate::decision::{Policy, Reason};
use crate::features::Fingerprint;
use crate::ids::{CallId, FraudsterId, SpeakerId};
use crate::server::compute::out_of_turn;
use crate::server::error::ServerError;
use crate::server::{api, telemetry};
use crate::store::{Action, Attempt, DecisionRecord, Enrolled, Refusal, Settlement, SpeakerState, Store};

/// An attempt that could not be taken back during an outage is tried again this often, for an hour.
const RETRY: Duration = Duration::from_secs(2);
const RETRIES: usize = 1800;
/// How often a long call makes sure that its speaker has not been erased.
const RECHECK: Duration = Duration::from_secs(10);

enum Standing {
    Unreserved,
    Reserved(Attempt),
    /// Settled, or never to be counted.
    Closed,
}

pub struct Ledger {
    calls: Arc<Calls>,
    pub id: CallId,
    pub speaker: Option<SpeakerId>,
    pub claimed: Option<Enrolled>,
    pub bundle: BundleVersion,
    pub pool_version: u64,
    standing: Standing,
    /// How much speech the caller may have seen scores for.
    scored: Duration,
    /// While it is set, scores must not be shown.
    pub is_quiet: bool,
    pub is_accepted: bool,
    speaker_seen_at: Instant,
}

impl Ledger {
    pub fn new(calls: Arc<Calls>, id: CallId, bundle: BundleVersion) -> Self {
        let (standing, scored) = (Standing::Unreserved, Duration::ZERO);
        let (speaker, claimed, is_quiet, is_accepted) = Default::default();
        Self {
            calls,
            id,
            speaker,
            claimed,
            bundle,
            pool_version: 0,
            standing,
            scored,
            is_quiet,
            is_accepted,
            speaker_seen_at: Instant::now(),
        }
    }

    /// Gives leave to use the scores for this much `speech`, or the reason why the call may not be scored.
    pub async fn allow(&mut self, speech: Duration) -> Result<(), Reason> {
        self.scored = speech;
        let (Standing::Unreserved, Some(lockout), Some(speaker)) =
            (&self.standing, self.calls.config.lockout, &self.speaker)
        else {
            return Ok(());
        };
        self.standing = Standing::Closed;
        let (store, unavailable) = (&self.calls.store, |_| Reason::StoreUnavailable);
        let owned = speaker.clone();
        let reserved = self
            .write("reserve_attempt", async move |store: Arc<Store>| store.reserve_attempt(&owned, lockout).await)
            .await;
        let Some(attempt) = reserved.map_err(unavailable)? else {
            let state = store.speaker(speaker).await.map_err(unavailable)?.map(|record| record.state);
            return Err(SpeakerState::bar(state).unwrap_or(Reason::Locked));
        };
        (self.is_quiet, self.standing) = (attempt.is_quiet, Standing::Reserved(attempt));
        Ok(())
    }

    /// Why the claimed speaker's voiceprint may no longer be used, if that has been found.
    pub async fn erasure(&mut self) -> Option<(Reason, Refusal)> {
        let speaker = &self.claimed.as_ref()?.speaker;
        if self.speaker_seen_at.elapsed() < RECHECK || !self.calls.readiness.is_store_up() {
            return None;
        }
        self.speaker_seen_at = Instant::now();
        match Box::pin(self.calls.store.speaker(speaker)).await.ok()?.map(|record| record.state) {
            None => Some((Reason::NotEnrolled, Refusal::NoSuchSpeaker)),
            Some(SpeakerState::OptedOut) => Some((Reason::OptedOut, Refusal::OptedOut)),
            Some(_) => None,
        }
    }

    /// An accept that cannot be recorded is withdrawn.
    pub async fn decide(
        &mut self,
        mut decision: Decision,
        fraudster: Option<FraudsterId>,
        fingerprint: Option<Fingerprint>,
    ) -> DecisionRecord {
        self.is_quiet &= decision.reason != Reason::Match && self.settlement(decision.reason) != Settlement::Failed;
        if self.is_quiet {
            (decision.scores, decision.threshold) = Default::default();
        }
        let (about, models) = ((self.id.clone(), self.speaker.clone()), (self.bundle.clone(), self.pool_version));
        let mut record = DecisionRecord { fraudster, ..DecisionRecord::new(about, decision, models) };
        let claimed = self.claimed.clone();
        let recording = async move |store: Arc<Store>| {
            (store.record_decision(&mut record, claimed.as_ref(), fingerprint.as_ref()).await, record)
        };
        let (recorded, mut record) = self.write("record_decision", recording).await;
        if let Err(error) = recorded {
            tracing::error!(%error, "cannot record a decision");
            if decision.reason == Reason::Match {
                record.decision.reason = Reason::NotRecorded;
            }
        }
        self.is_accepted = record.decision.reason == Reason::Match;
        if self.is_accepted {
            self.standing = Standing::Closed;
        }
        self.settle(self.settlement(record.decision.reason)).await;
        self.calls.follower.announce(&self.id);
        telemetry::decided(&record);
        record
    }

    pub async fn alert(&self, action: Action, detail: &str, audio: Option<Duration>) -> Option<api::Alert> {
        self.calls.alert(action, (self.speaker.as_ref(), &self.id), (detail, audio)).await
    }

    /// `fingerprint` is of the speech after the decision.
    pub async fn close(&self, fingerprint: Option<Fingerprint>) {
        if let (true, Some(claimed), Some(fingerprint)) = (self.is_accepted, self.claimed.clone(), fingerprint)
            && let Err(error) = self
                .write("add_fingerprint", async move |store: Arc<Store>| {
                    store.add_fingerprint(&claimed, &fingerprint).await
                })
                .await
        {
            tracing::error!(%error, "cannot keep a call's fingerprint");
        }
    }

    /// For a call that ended in `error`. Returns whether it counted as an attempt though it had no decision.
    pub async fn abandon(&mut self, error: &ServerError) -> bool {
        let how = if error.is_ours() { Settlement::Void } else { self.settlement(Reason::TimedOut) };
        let is_counted = how == Settlement::Failed && matches!(self.standing, Standing::Reserved(_));
        self.settle(how).await;
        is_counted
    }

    async fn write<F>(&self, operation: &'static str, work: impl FnOnce(Arc<Store>) -> F) -> F::Output
    where
        F: Future<Output: Send> + Send + 'static,
    {
        telemetry::timed(operation, out_of_turn(work(Arc::clone(&self.calls.store)))).await
    }

    fn settlement(&self, reason: Reason) -> Settlement {
        match reason {
            _ if reason.is_failed_attempt() => Settlement::Failed,
            // Hanging up, or asking for more speech than one gives, must not make real scores free.
            Reason::NotEnoughSpeech | Reason::TimedOut if self.scored >= Policy::LEAST_SPEECH => Settlement::Failed,
            Reason::NotEnoughSpeech | Reason::TimedOut | Reason::PoorAudio | Reason::Watchlist if !self.is_quiet => {
                Settlement::Excused
            }
            _ => Settlement::Void,
        }
    }

    async fn settle(&mut self, how: Settlement) {
        let Standing::Reserved(attempt) = std::mem::replace(&mut self.standing, Standing::Closed) else { return };
        let (store, id) = (Arc::clone(&self.calls.store), self.id.clone());
        let settle = async move |store: Arc<Store>| store.settle_attempt(&attempt, how, &id).await;
        if self.calls.readiness.is_store_up()
            && let Ok(has_locked) = self.write("settle_attempt", settle.clone()).await
        {
            return telemetry::attempt_settled(has_locked);
        }
        tokio::spawn(async move {
            for _ in 0..RETRIES {
                tokio::time::sleep(RETRY).await;
                if let Ok(has_locked) = settle.clone()(Arc::clone(&store)).await {
                    return telemetry::attempt_settled(has_locked);
                }
            }
        });
    }
}
