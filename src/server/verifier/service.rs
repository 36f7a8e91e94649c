//! The `Verifier` service.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::calls::Calls;
use super::terms::{Check, check_holding};
use super::watching::{self, Cursor, Watcher};
use crate::ids::CallId;
use crate::server::access::grant::Grant;
use crate::server::api::{self, control_call_request};
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::server::messages::paging::Page;
use crate::store::{Action, AuditFilter, Control};

/// Events that may wait for a slow reader before its call stops taking audio.
const OUTBOX_EVENTS: usize = 32;
/// A verifier's watchers may be following the calls of other verifiers too.
const WATCHERS_PER_CALL: u32 = 4;

type Responses<T> = BoxStream<'static, Result<T, Status>>;

pub struct VerifierService {
    calls: Arc<Calls>,
    watchers: Arc<Semaphore>,
    /// Cancelled at shutdown, once the daemon's last call has ended.
    closed: CancellationToken,
}

impl VerifierService {
    pub fn new(calls: Arc<Calls>, closed: CancellationToken) -> Self {
        Self { watchers: Arc::new(Semaphore::new(most_watchers(&calls) as usize)), calls, closed }
    }

    fn admit_watcher(&self) -> Result<OwnedSemaphorePermit, ServerError> {
        let full = |_| ServerError::Full { most: most_watchers(&self.calls), what: "watchers" };
        Arc::clone(&self.watchers).try_acquire_owned().map_err(full)
    }
}

fn most_watchers(calls: &Calls) -> u32 {
    WATCHERS_PER_CALL * calls.config.limits.most_calls_ever()
}

/// Streams what `work` sends, and then its error, if any. The work goes on after the client has gone, so that it can
/// settle its attempt.
fn respond<E: Send + 'static, T: 'static, F>(work: impl FnOnce(mpsc::Sender<E>) -> F, wrap: fn(E) -> T) -> Responses<T>
where
    F: Future<Output = Result<(), Status>> + Send + 'static,
{
    let (outbox, events) = mpsc::channel(OUTBOX_EVENTS);
    let ending =
        tokio::spawn(work(outbox)).map(|ending| ending.unwrap_or_else(|fault| Err(ServerError::from(fault).into())));
    let failure = ending.into_stream().filter_map(async |ending| ending.err().map(Err));
    ReceiverStream::new(events).map(move |event| Ok(wrap(event))).chain(failure).boxed()
}

#[tonic::async_trait]
impl api::verifier_server::Verifier for VerifierService {
    type VerifyStream = Responses<api::VerifyResponse>;
    type WatchCallStream = Responses<api::WatchCallResponse>;
    type WatchEventsStream = Responses<api::WatchEventsResponse>;

    /// Returning at once sends the headers, which some clients wait for before they send anything.
    async fn verify(
        &self,
        request: Request<Streaming<api::VerifyRequest>>,
    ) -> Result<Response<Self::VerifyStream>, Status> {
        let input = |request: Result<api::VerifyRequest, Status>| {
            request?.input.ok_or("the message is empty, or of an unknown kind").map_err(invalid("input"))
        };
        let (calls, grant, inputs) = (Arc::clone(&self.calls), Grant::of(&request), request.into_inner().map(input));
        let call = async move |outbox| {
            calls.run_api_call(inputs, outbox, grant).await.map_err(ServerError::report_call_failure)
        };
        Ok(Response::new(respond(call, |event| api::VerifyResponse { event: Some(event) })))
    }

    async fn list_decisions(
        &self,
        request: Request<api::ListDecisionsRequest>,
    ) -> Result<Response<api::ListDecisionsResponse>, Status> {
        let request = request.into_inner();
        let call = Some(request.call_id.parse().map_err(invalid("call_id"))?);
        let (filter, page) = (
            AuditFilter { call, action: Some(Action::Decision), ..Default::default() },
            Page::new(request.page_size, request.page_token)?,
        );
        let events = self.calls.store.audit(&filter, &page.after, page.size).await.map_err(ServerError::from)?;
        let records = events.into_iter().filter_map(|event| event.decision);
        let (decisions, next_page_token) = page.messages(records, |decision: &api::Decision| &decision.decision_id);
        Ok(Response::new(api::ListDecisionsResponse { decisions, next_page_token }))
    }

    async fn watch_call(
        &self,
        request: Request<api::WatchCallRequest>,
    ) -> Result<Response<Self::WatchCallStream>, Status> {
        let call = request.get_ref().call_id.parse().map_err(invalid("call_id"))?;
        let (calls, closed, revoked) = (Arc::clone(&self.calls), self.closed.clone(), Grant::of(&request).revoked());
        let permit = self.admit_watcher()?;
        let watching = async move |outbox| {
            let (_permit, longest) = (permit, calls.config.limits.call_length);
            Ok(tokio::select! {
                ending = watching::watch_call(&calls, call, Watcher::new(outbox, closed)) => ending,
                () = tokio::time::sleep(longest) => Err(ServerError::TooLong(longest)),
                denial = revoked => Err(denial.into()),
            }?)
        };
        Ok(Response::new(respond(watching, |event| api::WatchCallResponse { event: Some(event) })))
    }

    async fn watch_events(
        &self,
        request: Request<api::WatchEventsRequest>,
    ) -> Result<Response<Self::WatchEventsStream>, Status> {
        let (calls, closed, revoked) = (Arc::clone(&self.calls), self.closed.clone(), Grant::of(&request).revoked());
        let (permit, cursor) = (self.admit_watcher()?, Cursor::find(&calls.store, request.into_inner().cursor).await?);
        let watching = async move |outbox| {
            let _permit = permit;
            Ok(tokio::select! {
                ending = watching::watch_events(&calls, cursor, Watcher::new(outbox, closed)) => ending,
                denial = revoked => Err(denial.into()),
            }?)
        };
        Ok(Response::new(respond(watching, std::convert::identity)))
    }

    async fn register_call(
        &self,
        request: Request<api::RegisterCallRequest>,
    ) -> Result<Response<api::RegisterCallResponse>, Status> {
        let api::RegisterCallRequest {
            call_id,
            speaker_id,
            or_speaker_ids,
            policy,
            continuous,
            hold_speech,
            keep_open,
        } = request.into_inner();
        convert::policy("policy", policy.clone(), self.calls.config.policy.into(), &self.calls.config)?;
        let options = api::Start { policy, continuous, hold_speech, keep_open, ..Default::default() }.encode_to_vec();
        let call: CallId = call_id.parse().map_err(invalid("call_id"))?;
        call.check_new().map_err(invalid("call_id"))?;
        let claim = convert::claim("speaker_id", &speaker_id, &or_speaker_ids)?;
        check_holding(hold_speech, claim.as_ref())?;
        self.calls.store.register_call(&call, claim.as_ref(), options).await.map_err(ServerError::from)?;
        Ok(Response::new(api::RegisterCallResponse {}))
    }

    async fn control_call(
        &self,
        request: Request<api::ControlCallRequest>,
    ) -> Result<Response<api::ControlCallResponse>, Status> {
        use control_call_request::Control as Asked;
        let api::ControlCallRequest { call_id, control } = request.into_inner();
        let control = match control.ok_or("it is required").map_err(invalid("control"))? {
            Asked::Claim(claim) => Control::Claim(convert::late_claim(&claim)?),
            Asked::Pause(_) => Control::Pause,
            Asked::Resume(_) => Control::Resume,
            Asked::CheckAgain(asked) => {
                let Check { id, claim, .. } = Check::new(&self.calls.config, self.calls.config.policy.into(), &asked)?;
                Control::CheckAgain {
                    claim,
                    request: api::CheckAgain { check_id: id.as_str().into(), ..asked }.encode_to_vec(),
                    id,
                }
            }
        };
        let check_id = convert::text(if let Control::CheckAgain { id, .. } = &control { Some(id) } else { None });
        let call = call_id.parse().map_err(invalid("call_id"))?;
        self.calls.store.control_call(&call, control).await.map_err(ServerError::from)?;
        self.calls.notifier.notify(&call);
        Ok(Response::new(api::ControlCallResponse { check_id }))
    }
}
