//! Drives one [`Call`] for any transport: finds its claim, scores off the runtime, and records its decision.

use std::sync::Arc;
use std::time::SystemTime;

use uuid::Uuid;

use super::error::{ServerError, invalid};
use super::models::Loaded;
use super::{compute, telemetry};
use crate::bundle::BundleVersion;
use crate::call::{Call, CallSettings, Decision, Event, Score};
use crate::decision::Reason;
use crate::ids::{CallId, SpeakerId};
use crate::store::{DecisionRecord, Store};

pub enum SessionEvent {
    Score(Score),
    Decision(DecisionRecord),
}

pub struct Session {
    store: Arc<Store>,
    loaded: Arc<Loaded>,
    id: CallId,
    speaker: Option<SpeakerId>,
    pool_version: u64,
    /// Away while it is being computed on.
    call: Option<Box<Call>>,
    _active: telemetry::ActiveCall,
}

impl Session {
    pub fn new(store: Arc<Store>, loaded: Arc<Loaded>, id: CallId, settings: CallSettings) -> Self {
        let call = Some(Box::new(Call::new(Arc::clone(&loaded.bundle), settings)));
        Self { store, loaded, id, speaker: None, pool_version: 0, call, _active: telemetry::ActiveCall::begin() }
    }

    pub fn bundle_version(&self) -> &BundleVersion {
        self.loaded.bundle.version()
    }

    pub fn is_over(&self) -> bool {
        self.call.as_ref().is_none_or(|call| call.is_over())
    }

    /// Gives the call some input, off the async runtime.
    pub async fn with_call<T: Send + 'static>(
        &mut self,
        input: impl FnOnce(&mut Call) -> T + Send + 'static,
    ) -> Result<T, ServerError> {
        let mut call = self.call.take().expect("a session ends at its first error");
        let (result, call) = compute(move || (input(&mut call), call)).await?;
        self.call = Some(call);
        Ok(result)
    }

    pub async fn claim(&mut self, speaker: SpeakerId) -> Result<(), ServerError> {
        if self.speaker.replace(speaker.clone()).is_some() {
            return Err(invalid("claim")("the call has already claimed a speaker"));
        }
        let (claim, pool_version) = self.loaded.claim(speaker).await?;
        self.pool_version = pool_version;
        self.with_call(|call| call.handle_claim(claim.ok_or(Reason::NotEnrolled))).await
    }

    /// The next event that is ready to send.
    pub async fn next_event(&mut self) -> Option<SessionEvent> {
        Some(match self.call.as_mut()?.poll_event()? {
            Event::Score(score) => SessionEvent::Score(score),
            Event::Decision(decision) => SessionEvent::Decision(self.record(decision).await),
        })
    }

    /// An accept that cannot be recorded is withdrawn.
    async fn record(&self, decision: Decision) -> DecisionRecord {
        let mut record = DecisionRecord {
            id: Uuid::now_v7().to_string(),
            call: self.id.clone(),
            speaker: self.speaker.clone(),
            decided_at: SystemTime::now(),
            decision,
            bundle: self.bundle_version().clone(),
            pool_version: self.pool_version,
        };
        if let Err(error) = self.store.record_decision(&record).await {
            tracing::error!(%error, "cannot record a decision");
            if decision.reason == Reason::Match {
                record.decision.reason = Reason::NotRecorded;
            }
        }
        telemetry::decided(&record);
        record
    }
}
