//! Records one call in the store: its attempt, its decision and its alerts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::calls::Calls;
use crate::bundle::BundleVersion;
use crate::call::Decision;
use crate::decision::{Policy, Reason};
use crate::features::Fingerprint;
use crate::ids::{CallId, FraudsterId, SpeakerId};
use crate::server::compute::on_store_runtime;
use crate::server::error::ServerError;
use crate::server::{api, telemetry};
use crate::store::{Action, Alert, Attempt, DecisionRecord, Enrolled, Refusal, Settlement, SpeakerState, Store};

/// An attempt that could not be taken back during an outage is tried again this often, for an hour.
const RETRY: Duration = Duration::from_secs(2);
const RETRIES: usize = 1800;
/// How often a long call makes sure that its speaker has not been erased.
const RECHECK: Duration = Duration::from_secs(10);

enum AttemptState {
    Unreserved,
    Reserved(Attempt),
    /// The attempt has been settled, or will never be counted.
    Closed,
}

pub struct CallRecorder {
    calls: Arc<Calls>,
    pub id: CallId,
    pub speaker: Option<SpeakerId>,
    pub claimed: Option<Enrolled>,
    pub bundle: BundleVersion,
    pub pool_version: u64,
    attempt: AttemptState,
    /// How much speech the caller may have seen scores for.
    scored: Duration,
    /// Set while the client must not see scores, because the speaker has used up their excused attempts.
    pub hides_scores: bool,
    pub is_accepted: bool,
    speaker_seen_at: Instant,
}

impl CallRecorder {
    pub fn new(calls: Arc<Calls>, id: CallId, bundle: BundleVersion) -> Self {
        let (attempt, scored) = (AttemptState::Unreserved, Duration::ZERO);
        let (speaker, claimed, hides_scores, is_accepted) = Default::default();
        Self {
            calls,
            id,
            speaker,
            claimed,
            bundle,
            pool_version: 0,
            attempt,
            scored,
            hides_scores,
            is_accepted,
            speaker_seen_at: Instant::now(),
        }
    }

    /// Reserves the call's attempt before its first score is shown, and notes that this much `speech` has been scored.
    /// The error is the reason why the call may not be scored.
    pub async fn reserve_attempt(&mut self, speech: Duration) -> Result<(), Reason> {
        self.scored = self.scored.max(speech);
        let (AttemptState::Unreserved, Some(lockout), Some(speaker)) =
            (&self.attempt, self.calls.config.lockout, &self.speaker)
        else {
            return Ok(());
        };
        self.attempt = AttemptState::Closed;
        let (store, unavailable) = (&self.calls.store, |_| Reason::StoreUnavailable);
        let owned = speaker.clone();
        let reserved = self
            .write("reserve_attempt", async move |store: Arc<Store>| store.reserve_attempt(&owned, lockout).await)
            .await;
        let Some(attempt) = reserved.map_err(unavailable)? else {
            let state = store.speaker(speaker).await.map_err(unavailable)?.map(|record| record.state);
            return Err(SpeakerState::refusal_reason(state).unwrap_or(Reason::Locked));
        };
        (self.hides_scores, self.attempt) = (attempt.hides_scores, AttemptState::Reserved(attempt));
        Ok(())
    }

    /// Checks now and then whether the claimed speaker has been erased, and if so says how the call must end.
    pub async fn check_erasure(&mut self) -> Option<(Reason, Refusal)> {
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

    /// Stores the decision and settles the attempt. An accept that cannot be stored is withdrawn.
    pub async fn decide(
        &mut self,
        mut decision: Decision,
        fraudster: Option<FraudsterId>,
        fingerprint: Option<Fingerprint>,
    ) -> DecisionRecord {
        self.hides_scores &= decision.reason != Reason::Match && self.settlement(decision.reason) != Settlement::Failed;
        if self.hides_scores {
            (decision.scores, decision.threshold) = Default::default();
        }
        let mut record = DecisionRecord::new(
            self.id.clone(),
            self.speaker.clone(),
            decision,
            self.bundle.clone(),
            self.pool_version,
        );
        record.fraudster = fraudster;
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
            self.attempt = AttemptState::Closed;
        }
        self.settle(self.settlement(record.decision.reason)).await;
        self.calls.notifier.notify(&self.id);
        telemetry::decided(&record);
        record
    }

    pub async fn alert(&self, action: Action, detail: &str, audio: Option<Duration>) -> Option<api::Alert> {
        self.calls.alert(Alert { action, call: &self.id, speaker: self.speaker.as_ref(), detail, audio }).await
    }

    /// Ends the call. After an accept, `fingerprint` of the later speech is kept for replay detection.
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

    /// Settles the attempt of a call that ended in `error`. Returns whether it counted as failed despite having no decision.
    pub async fn abandon(&mut self, error: &ServerError) -> bool {
        let how = if error.is_internal() { Settlement::Void } else { self.settlement(Reason::TimedOut) };
        let is_counted = how == Settlement::Failed && matches!(self.attempt, AttemptState::Reserved(_));
        self.settle(how).await;
        is_counted
    }

    async fn write<F>(&self, operation: &'static str, work: impl FnOnce(Arc<Store>) -> F) -> F::Output
    where
        F: Future<Output: Send> + Send + 'static,
    {
        telemetry::timed(operation, on_store_runtime(work(Arc::clone(&self.calls.store)))).await
    }

    fn settlement(&self, reason: Reason) -> Settlement {
        match reason {
            _ if reason.is_failed_attempt() => Settlement::Failed,
            // An impostor must not see real scores for free by hanging up, or by setting a minimum of speech and staying under it.
            Reason::NotEnoughSpeech | Reason::TimedOut if self.scored >= Policy::LEAST_SPEECH => Settlement::Failed,
            Reason::NotEnoughSpeech | Reason::TimedOut | Reason::PoorAudio | Reason::Watchlist
                if !self.hides_scores =>
            {
                Settlement::Excused
            }
            _ => Settlement::Void,
        }
    }

    async fn settle(&mut self, how: Settlement) {
        let AttemptState::Reserved(attempt) = std::mem::replace(&mut self.attempt, AttemptState::Closed) else {
            return;
        };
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
