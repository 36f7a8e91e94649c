//! Drives one [`Call`] for any transport: finds its claim, scores off the runtime, and records its decision.

use std::sync::Arc;

use super::error::{ServerError, invalid};
use super::loaded::Loaded;
use super::{compute, compute_slowly, telemetry};
use crate::bundle::BundleVersion;
use crate::call::{Call, CallSettings, Decision, Event, Score};
use crate::decision::Reason;
use crate::ids::{CallId, SpeakerId};
use crate::store::{DecisionRecord, Enrolled, Store};

pub enum SessionEvent {
    Score(Score),
    Decision(DecisionRecord),
}

pub struct Session {
    store: Arc<Store>,
    loaded: Arc<Loaded>,
    id: CallId,
    speaker: Option<SpeakerId>,
    claimed: Option<Enrolled>,
    pool_version: u64,
    /// Away while it is being computed on.
    call: Option<Box<Call>>,
    _active: telemetry::ActiveCall,
}

impl Session {
    pub fn new(store: Arc<Store>, loaded: Arc<Loaded>, id: CallId, settings: CallSettings) -> Self {
        let call = Some(Box::new(Call::new(Arc::clone(&loaded.bundle), settings)));
        Self {
            store,
            loaded,
            id,
            speaker: None,
            claimed: None,
            pool_version: 0,
            call,
            _active: telemetry::ActiveCall::begin(),
        }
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
        let (claimed, pool_version) = self.loaded.claim(&speaker).await?;
        self.pool_version = pool_version;
        let claim = claimed.map(|(claim, enrolled)| {
            self.claimed = Some(enrolled);
            claim
        });
        self.with_call(|call| call.handle_claim(claim)).await
    }

    /// A call that has begun ends with a decision, even if the store has since gone down.
    pub async fn claim_late(&mut self, speaker: SpeakerId) -> Result<(), ServerError> {
        match self.claim(speaker).await {
            Err(ServerError::Store(error)) if error.is_outage() => {
                self.with_call(|call| call.handle_claim(Err(Reason::StoreUnavailable))).await
            }
            claimed => claimed,
        }
    }

    /// The next event that the input so far gives.
    pub async fn next_event(&mut self) -> Result<Option<SessionEvent>, ServerError> {
        while let Some(call) = &mut self.call {
            match call.poll_event() {
                Some(Event::Score(score)) => return Ok(Some(SessionEvent::Score(score))),
                Some(Event::Decision(made)) => return Ok(Some(SessionEvent::Decision(self.record(made).await))),
                None => {
                    let Some(request) = call.poll_request() else { break };
                    let heard = compute_slowly(|| request.run()).await?;
                    self.with_call(|call| call.handle_heard(heard)).await?;
                }
            }
        }
        Ok(None)
    }

    /// An accept that cannot be recorded is withdrawn.
    async fn record(&self, decision: Decision) -> DecisionRecord {
        let (about, models) =
            ((self.id.clone(), self.speaker.clone()), (self.bundle_version().clone(), self.pool_version));
        let mut record = DecisionRecord::new(about, decision, models);
        if let Err(error) = self.store.record_decision(&mut record, self.claimed.as_ref()).await {
            tracing::error!(%error, "cannot record a decision");
            if decision.reason == Reason::Match {
                record.decision.reason = Reason::NotRecorded;
            }
        }
        telemetry::decided(&record);
        record
    }
}
