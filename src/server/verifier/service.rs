//! The `Verifier` service.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt};
use prost::Message;
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::calls::Calls;
use crate::ids::CallId;
use crate::server::access::grant::Grant;
use crate::server::api::{self, control_call_request, watch_call_response};
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::server::messages::paging::{LARGEST_PAGE, Page};
use crate::store::{Action, AuditFilter, Control};

/// Events that may wait for a slow reader before its call stops taking audio.
const OUTBOX_EVENTS: usize = 32;
/// A verifier's watchers may be following the calls of other verifiers too.
const WATCHERS_PER_CALL: u32 = 4;
/// Well within the 60 s of silence after which load balancers commonly close a stream.
const HEARTBEAT: Duration = Duration::from_secs(15);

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
        let full = |_| ServerError::Full { most: most_watchers(&calls), what: "watchers" };
        let permit = Arc::clone(&self.watchers).try_acquire_owned().map_err(full)?;
        let watching = async move |outbox| {
            let (_permit, longest) = (permit, calls.config.limits.call_length);
            Ok(tokio::select! {
                ending = watch(&calls, call, outbox, closed) => ending,
                () = tokio::time::sleep(longest) => Err(ServerError::TooLong(longest)),
                denial = revoked => Err(denial.into()),
            }?)
        };
        Ok(Response::new(respond(watching, |event| api::WatchCallResponse { event: Some(event) })))
    }

    async fn register_call(
        &self,
        request: Request<api::RegisterCallRequest>,
    ) -> Result<Response<api::RegisterCallResponse>, Status> {
        let api::RegisterCallRequest { call_id, speaker_id, policy, continuous, hold_speech } = request.into_inner();
        convert::policy("policy", policy, self.calls.config.policy)?;
        let options = api::Start { policy, continuous, hold_speech, ..Default::default() }.encode_to_vec();
        let call: CallId = call_id.parse().map_err(invalid("call_id"))?;
        call.check_new().map_err(invalid("call_id"))?;
        let speaker = convert::optional("speaker_id", &speaker_id)?;
        self.calls.store.register_call(&call, speaker.as_ref(), options).await.map_err(ServerError::from)?;
        Ok(Response::new(api::RegisterCallResponse {}))
    }

    async fn control_call(
        &self,
        request: Request<api::ControlCallRequest>,
    ) -> Result<Response<api::ControlCallResponse>, Status> {
        use control_call_request::Control as Asked;
        let api::ControlCallRequest { call_id, control } = request.into_inner();
        let control = match control.ok_or("it is required").map_err(invalid("control"))? {
            Asked::Claim(claim) => Control::Claim(claim.speaker_id.parse().map_err(invalid("claim.speaker_id"))?),
            Asked::Pause(_) => Control::Pause,
            Asked::Resume(_) => Control::Resume,
        };
        let call = call_id.parse().map_err(invalid("call_id"))?;
        self.calls.store.control_call(&call, control).await.map_err(ServerError::from)?;
        self.calls.notifier.notify(&call);
        Ok(Response::new(api::ControlCallResponse {}))
    }
}

async fn watch(
    calls: &Calls,
    call: CallId,
    outbox: mpsc::Sender<watch_call_response::Event>,
    closed: CancellationToken,
) -> Result<(), ServerError> {
    use watch_call_response::Event;
    let (mut news, mut sent, mut is_backlog) = (calls.notifier.subscribe(&call), HashSet::new(), true);
    let filter = AuditFilter { call: Some(call), ..Default::default() };
    let mut heartbeat = tokio::time::interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
    loop {
        tokio::select! {
            biased;
            _ = news.changed() => {}
            () = closed.cancelled() => return Err(ServerError::ShuttingDown),
            () = outbox.closed() => return Ok(()),
            _ = heartbeat.tick() => {
                let _ = outbox.try_send(Event::Heartbeat(api::Heartbeat {}));
                continue;
            }
        }
        // The log is read from the start, since a verifier whose clock is behind logs events that sort before those already seen.
        let (mut after, mut events) = (Some(String::new()), Vec::new());
        while let Some(last) = after {
            let page = calls.store.audit(&filter, &last, LARGEST_PAGE).await?;
            after = page.get(LARGEST_PAGE as usize - 1).map(|event| event.id.clone());
            events.extend(page);
        }
        // An accept from before a transfer says nothing of who is on the line now.
        if std::mem::take(&mut is_backlog) {
            let latest_use = events.iter().rposition(|event| event.action == <&str>::from(Action::Register));
            sent.extend(events.drain(..latest_use.unwrap_or(0)).map(|event| event.id));
        }
        for mut event in events.into_iter().filter(|event| sent.insert(event.id.clone())) {
            let decision = event.decision.take().map(|record| Event::Decision(record.into()));
            if let Some(event) = decision.or_else(|| convert::alert(event).map(Event::Alert)) {
                outbox.send(event).await.map_err(|_| ServerError::ClientGone)?;
                heartbeat.reset();
            }
        }
    }
}
