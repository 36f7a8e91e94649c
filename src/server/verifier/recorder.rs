//! Records one call in the store: the attempt and the decision of each check, and the alerts.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::calls::Calls;
use crate::bundle::BundleVersion;
use crate::call::Decision;
use crate::decision::{NamedPolicy, Policy, Reason};
use crate::features::Fingerprint;
use crate::ids::{CallId, CheckId, FraudsterId, Holders, SpeakerId};
use crate::server::compute::on_store_runtime;
use crate::server::error::ServerError;
use crate::server::{api, telemetry};
use crate::store::{
    Action, Alert, Allowance, Attempt, CallPart, DecisionContext, DecisionRecord, Enrolled, FingerprintPiece,
    Settlement, SpeakerState, Store, StoreError,
};

/// An attempt that could not be taken back during an outage is tried again this often, for an hour.
const RETRY: Duration = Duration::from_secs(2);
const RETRIES: usize = 1800;

enum AttemptState {
    Unreserved,
    /// One for each claimed speaker who is scored.
    Reserved(Vec<Attempt>),
    /// The attempt has been settled, or will never be counted.
    Closed,
}

pub struct CallRecorder {
    calls: Arc<Calls>,
    pub id: CallId,
    transport: &'static str,
    pub check: Option<CheckId>,
    pub policy: NamedPolicy,
    pub claim: Option<Holders>,
    /// The enrolment of each claimed speaker who is scored.
    pub enrolled: Vec<Enrolled>,
    barred: HashSet<SpeakerId>,
    /// Whom the check's decision named.
    decided_for: Option<SpeakerId>,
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
    pub fn new(calls: Arc<Calls>, id: CallId, bundle: BundleVersion, transport: &'static str) -> Self {
        Self {
            policy: calls.config.policy.into(),
            calls,
            id,
            transport,
            check: None,
            claim: None,
            enrolled: Vec::new(),
            barred: HashSet::new(),
            decided_for: None,
            bundle,
            pool_version: 0,
            attempt: AttemptState::Unreserved,
            scored: Duration::ZERO,
            hides_scores: false,
            accept: None,
            fingerprint_pieces: 0,
        }
    }

    /// The last check must have been decided.
    pub fn begin_check(&mut self, check: CheckId, policy: NamedPolicy) {
        let fresh = Self::new(Arc::clone(&self.calls), self.id.clone(), self.bundle.clone(), self.transport);
        *self = Self { check: Some(check), policy, ..fresh };
    }

    pub fn holder(&self, place: usize) -> Option<&SpeakerId> {
        self.claim.as_ref()?.get(place)
    }

    /// Whom the decision named, and until then the first who was claimed.
    pub fn speaker(&self) -> Option<&SpeakerId> {
        self.decided_for.as_ref().or(self.holder(0))
    }

    /// Notes that an enrolment may no longer be accepted, and returns whether that leaves the check with nobody. It is
    /// `None` if the check did not claim that enrolment.
    pub fn note_bar(&mut self, enrolment: &str) -> Option<bool> {
        let speaker = &self.enrolled.iter().find(|one| one.enrolment == enrolment)?.speaker;
        self.barred.insert(speaker.clone());
        Some(self.barred.len() == self.enrolled.len() || self.decided_for.as_ref() == Some(speaker))
    }

    fn decided_enrolment(&self) -> Option<Enrolled> {
        self.enrolled.iter().find(|one| self.decided_for.as_ref() == Some(&one.speaker)).cloned()
    }

    /// Reserves the call's attempt before its first score is shown, and notes that this much `speech` has been scored.
    /// The error is the reason why the call may not be scored.
    pub async fn reserve_attempt(&mut self, speech: Duration) -> Result<(), Reason> {
        self.scored = self.scored.max(speech);
        let (AttemptState::Unreserved, Some(lockout), Some(claim)) =
            (&self.attempt, self.calls.config.lockout, &self.claim)
        else {
            return Ok(());
        };
        let (claim, enrolled) = (claim.clone(), self.enrolled.clone());
        let reserve = async move |store: Arc<Store>| {
            let mut attempts = Vec::new();
            for Enrolled { speaker, .. } in enrolled {
                let refusal = match store.reserve_attempt(&speaker, &claim, lockout).await {
                    Ok(Some(attempt)) => {
                        attempts.push(attempt);
                        continue;
                    }
                    Ok(None) => store
                        .speaker(&speaker)
                        .await
                        .map(|record| SpeakerState::refusal_reason(record.map(|record| record.state))),
                    Err(error) => Err(error),
                };
                return (
                    attempts,
                    Err(refusal.map_or(Reason::StoreUnavailable, |reason| reason.unwrap_or(Reason::Locked))),
                );
            }
            (attempts, Ok(()))
        };
        let (attempts, reserved) = self.write("reserve_attempt", reserve).await;
        self.hides_scores = attempts.iter().any(|attempt| attempt.hides_scores);
        self.attempt = AttemptState::Reserved(attempts);
        if reserved == Err(Reason::StoreUnavailable) {
            self.calls.readiness.doubt_store();
        }
        if reserved.is_err() {
            self.settle(Settlement::Void).await;
        }
        reserved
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
        self.decided_for = self.holder(decision.holder).cloned();
        let mut record = DecisionRecord::new(
            self.id.clone(),
            self.decided_for.clone(),
            decision,
            self.bundle.clone(),
            self.pool_version,
        );
        record.fraudster = fraudster;
        if let Err(error) = self.store(&mut record, fingerprint).await {
            tracing::error!(%error, "cannot record a decision");
            self.calls.readiness.doubt_store();
            if record.decision.reason == Reason::Match {
                (record.decision.reason, record.context) = (Reason::NotRecorded, Some(self.context(None)));
            }
        }
        if record.decision.reason == Reason::Match {
            self.accept = Some(record.id.clone());
            // The accept has cleared the attempts of the one who matched.
            if let AttemptState::Reserved(attempts) = &mut self.attempt {
                attempts.retain(|attempt| Some(&attempt.speaker) != record.speaker.as_ref());
            }
        }
        self.settle(self.settlement(record.decision.reason)).await;
        self.calls.notifier.notify(&self.id);
        telemetry::decided(&record);
        record
    }

    fn context(&self, allowance: Option<Allowance>) -> DecisionContext {
        let (claim, check, policy) = (self.claim.clone(), self.check.clone(), self.policy.clone());
        DecisionContext { claim, check, policy, transport: self.transport.into(), allowance }
    }

    /// Gives the record its context, and another reason if the store withdraws its accept.
    async fn store(&self, record: &mut DecisionRecord, fingerprint: Option<Fingerprint>) -> Result<(), StoreError> {
        let lockout = self.calls.config.lockout;
        if let Some(claimed) = self.decided_enrolment().filter(|_| record.decision.reason == Reason::Match) {
            let whole = lockout.map(|lockout| Allowance { attempts_left: lockout.attempts as u32, locked_until: None });
            record.context = Some(self.context(whole));
            let accept = record.clone();
            let write =
                async move |store: Arc<Store>| store.record_accept(&accept, &claimed, fingerprint.as_ref()).await;
            match self.write("record_decision", write).await? {
                Ok(()) => return Ok(()),
                Err(reason) => record.decision.reason = reason,
            }
        }
        record.context = Some(self.context(None));
        if let Some((speaker, lockout)) = record.speaker.as_ref().zip(lockout) {
            let uncounted = match &self.attempt {
                AttemptState::Reserved(attempts) if self.settlement(record.decision.reason) != Settlement::Failed => {
                    &attempts[..]
                }
                _ => &[],
            };
            record.context = Some(self.context(self.calls.store.allowance(speaker, lockout, uncounted).await?));
        }
        let record = record.clone();
        self.write("record_decision", async move |store: Arc<Store>| store.record_decision(&record).await).await
    }

    pub async fn alert(&self, action: Action, detail: &str, audio: Option<Duration>) -> Option<api::Alert> {
        self.calls.alert(Alert { action, call: &self.id, speaker: self.speaker(), detail, audio }).await
    }

    /// Keeps the `fingerprint` of more speech for replay detection, if the call was accepted.
    pub async fn remember(&mut self, fingerprint: Fingerprint, is_last: bool) {
        let Some((decision, claimed)) = self.accept.as_ref().zip(self.decided_enrolment()) else { return };
        if !fingerprint.is_empty() || self.fingerprint_pieces > 0 {
            let id = format!("{decision}{:04}", self.fingerprint_pieces);
            self.fingerprint_pieces += 1;
            let part = if is_last { CallPart::End } else { CallPart::Middle };
            self.calls.fingerprints.add(FingerprintPiece { claimed, id, fingerprint, part }).await;
        }
    }

    /// Keeps the `fingerprint` of an inconclusive call, for each speaker whom it tried.
    pub async fn remember_unaccepted(&self, fingerprint: Fingerprint) {
        for claimed in self.enrolled.iter().cloned() {
            let piece = FingerprintPiece {
                claimed,
                id: String::new(),
                fingerprint: fingerprint.clone(),
                part: CallPart::Unaccepted,
            };
            self.calls.fingerprints.add(piece).await;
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
            Reason::Match => Settlement::Shared,
            _ if reason.is_failed_attempt() => Settlement::Failed,
            // An impostor must not see real scores for free by hanging up, or by setting a minimum of speech and staying under it.
            Reason::NotEnoughSpeech | Reason::TimedOut if self.scored >= Policy::LEAST_SPEECH => Settlement::Failed,
            Reason::NotEnoughSpeech | Reason::TimedOut | Reason::PoorAudio if !self.hides_scores => Settlement::Excused,
            _ => Settlement::Void,
        }
    }

    async fn settle(&mut self, how: Settlement) {
        if let AttemptState::Reserved(attempts) = std::mem::replace(&mut self.attempt, AttemptState::Closed) {
            for attempt in attempts {
                self.settle_one(attempt, how).await;
            }
        }
    }

    async fn settle_one(&self, attempt: Attempt, how: Settlement) {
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
