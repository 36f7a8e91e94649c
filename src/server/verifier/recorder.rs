//! Records one call in the store: its attempt, its decision and its alerts.

use std::sync::Arc;
use std::time::Duration;

use super::calls::Calls;
use crate::bundle::BundleVersion;
use crate::call::Decision;
use crate::decision::{Policy, Reason};
use crate::features::Fingerprint;
use crate::ids::{CallId, FraudsterId, SpeakerId};
use crate::server::compute::on_store_runtime;
use crate::server::error::ServerError;
use crate::server::{api, telemetry};
use crate::store::{
    Action, Alert, Attempt, DecisionRecord, Enrolled, FingerprintPiece, Settlement, SpeakerState, Store,
};

/// An attempt that could not be taken back during an outage is tried again this often, for an hour.
const RETRY: Duration = Duration::from_secs(2);
const RETRIES: usize = 1800;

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
    /// The id of the call's decision, if that is an accept.
    pub accept: Option<String>,
    fingerprint_pieces: usize,
}

impl CallRecorder {
    pub fn new(calls: Arc<Calls>, id: CallId, bundle: BundleVersion) -> Self {
        let (attempt, scored) = (AttemptState::Unreserved, Duration::ZERO);
        let (speaker, claimed, hides_scores, accept, fingerprint_pieces) = Default::default();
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
            accept,
            fingerprint_pieces,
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
        let store = &self.calls.store;
        let unavailable = |_| {
            self.calls.readiness.doubt_store();
            Reason::StoreUnavailable
        };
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

    pub fn holds_attempt(&self) -> bool {
        matches!(self.attempt, AttemptState::Reserved(_))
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
            self.calls.readiness.doubt_store();
            if decision.reason == Reason::Match {
                record.decision.reason = Reason::NotRecorded;
            }
        }
        if record.decision.reason == Reason::Match {
            (self.accept, self.attempt) = (Some(record.id.clone()), AttemptState::Closed);
        }
        self.settle(self.settlement(record.decision.reason)).await;
        self.calls.notifier.notify(&self.id);
        telemetry::decided(&record);
        record
    }

    pub async fn alert(&self, action: Action, detail: &str, audio: Option<Duration>) -> Option<api::Alert> {
        self.calls.alert(Alert { action, call: &self.id, speaker: self.speaker.as_ref(), detail, audio }).await
    }

    /// Keeps the `fingerprint` of more speech for replay detection, if the call was accepted.
    pub async fn remember(&mut self, fingerprint: Fingerprint, is_last: bool) {
        let Some((decision, claimed)) = self.accept.as_ref().zip(self.claimed.clone()) else { return };
        if !fingerprint.is_empty() || self.fingerprint_pieces > 0 {
            let id = format!("{decision}{:04}", self.fingerprint_pieces);
            self.fingerprint_pieces += 1;
            self.calls.fingerprints.add(FingerprintPiece { claimed, id, fingerprint, is_last }).await;
        }
    }

    /// Settles the attempt of a call that ended in `error`. Returns whether it counted as failed despite having no decision.
    pub async fn abandon(&mut self, error: &ServerError) -> bool {
        let how = if error.is_internal() { Settlement::Void } else { self.settlement(Reason::TimedOut) };
        let is_counted = how == Settlement::Failed && self.holds_attempt();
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
            Reason::NotEnoughSpeech | Reason::TimedOut | Reason::PoorAudio if !self.hides_scores => Settlement::Excused,
            _ => Settlement::Void,
        }
    }

    async fn settle(&mut self, how: Settlement) {
        let AttemptState::Reserved(attempt) = std::mem::replace(&mut self.attempt, AttemptState::Closed) else {
            return;
        };
        let (store, id) = (Arc::clone(&self.calls.store), self.id.clone());
        let settle = async move |store: Arc<Store>| store.settle_attempt(&attempt, how, Some(&id)).await;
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
