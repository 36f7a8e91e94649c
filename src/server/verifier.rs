//! The `Verifier` service.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};
use uuid::Uuid;

use super::api::verify_request::Input;
use super::api::verify_response::Event;
use super::compute::slow_queue;
use super::error::{ServerError, invalid};
use super::models::Models;
use super::paging::Page;
use super::readiness::Readiness;
use super::session::{Session, SessionEvent};
use super::{api, convert, telemetry};
use crate::call::CallSettings;
use crate::decision::Reason;
use crate::ids::CallId;
use crate::store::{Action, AuditFilter, Store, StoreError};

/// Events that may wait for a slow reader before its call stops taking audio.
const OUTBOX_EVENTS: usize = 32;
/// Audio messages that have already arrived are scored together, up to these bounds.
const BATCH_BYTES: usize = 32 << 10;
const BATCH_MESSAGES: usize = 4096;

type Outbox = mpsc::Sender<Result<api::VerifyResponse, Status>>;
type Received = Option<Result<api::VerifyRequest, Status>>;

#[derive(Clone)]
pub struct Service {
    pub store: Arc<Store>,
    pub models: Arc<Models>,
    pub readiness: Arc<Readiness>,
    pub cut_off: CancellationToken,
    pub most_network_queue: usize,
}

#[tonic::async_trait]
impl api::verifier_server::Verifier for Service {
    type VerifyStream = ReceiverStream<Result<api::VerifyResponse, Status>>;

    async fn verify(
        &self,
        request: Request<Streaming<api::VerifyRequest>>,
    ) -> Result<Response<Self::VerifyStream>, Status> {
        let (service, (outbox, responses)) = (self.clone(), mpsc::channel(OUTBOX_EVENTS));
        // Returning at once sends the headers, which some clients wait for before they send anything.
        tokio::spawn(async move {
            if let Err(error) = service.run(Inbox { stream: request.into_inner(), held: None }, &outbox).await {
                let status = error.into();
                telemetry::call_failed(&status);
                let _ = outbox.send(Err(status)).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(responses)))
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
        let events = self.store.audit(&filter, &page.after, page.size).await.map_err(ServerError::from)?;
        let records = events.into_iter().filter_map(|event| event.decision);
        let (decisions, next_page_token) = page.fill(records, |decision: &api::Decision| &decision.decision_id);
        Ok(Response::new(api::ListDecisionsResponse { decisions, next_page_token }))
    }
}

impl Service {
    async fn run(&self, mut inbox: Inbox, outbox: &Outbox) -> Result<(), ServerError> {
        let Some(Input::Start(start)) = inbox.next().await? else {
            return Err(invalid("start")("the first message must be start, before any audio"));
        };
        let mut session = self.start(&start, outbox).await?;
        let mut has_ended = false;
        loop {
            while let Some(event) = session.next_event().await? {
                let event = match event {
                    SessionEvent::Score(score) => Event::Score(convert::score(score, start.include_log_likelihoods)),
                    SessionEvent::Decision(record) => Event::Decision(record.into()),
                };
                send(outbox, event).await?;
            }
            if has_ended || session.is_over() {
                return Ok(());
            }
            let Some(input) = self.cut_off.run_until_cancelled(inbox.next()).await else {
                session.with_call(|call| call.handle_abort(Reason::ShuttingDown)).await?;
                has_ended = true;
                continue;
            };
            match input? {
                Some(Input::Audio(bytes)) => session.with_call(move |call| call.handle_audio(&bytes)).await??,
                Some(Input::Claim(claim)) => {
                    session.claim_late(claim.speaker_id.parse().map_err(invalid("claim.speaker_id"))?).await?
                }
                Some(Input::Pause(_)) => session.with_call(|call| call.set_paused(true)).await?,
                Some(Input::Resume(_)) => session.with_call(|call| call.set_paused(false)).await?,
                Some(Input::Start(_)) => return Err(invalid("start")("a call takes only one start message")),
                // tonic shows a cancelled stream as a clean end.
                None if outbox.is_closed() => return Err(ServerError::ClientGone),
                None => {
                    session.with_call(|call| call.handle_end()).await?;
                    has_ended = true;
                }
            }
        }
    }

    async fn start(&self, start: &api::Start, outbox: &Outbox) -> Result<Session, ServerError> {
        let call_id = if start.call_id.is_empty() { Uuid::now_v7().to_string() } else { start.call_id.clone() };
        let id: CallId = call_id.parse().map_err(invalid("start.call_id"))?;
        let speaker = convert::optional("start.speaker_id", &start.speaker_id)?;
        let (format, policy) = (convert::audio_format("start.format", start.format)?, convert::policy(start.policy)?);

        let settings = CallSettings { format, policy, continuous: start.continuous };
        let loaded = self.models.active();
        // Calls in flight wait their turn. They are never decided without the network.
        if loaded.bundle.engine.embedding.is_some() && slow_queue() >= self.most_network_queue {
            return Err(ServerError::Overloaded);
        }
        let mut session = Session::new(Arc::clone(&self.store), loaded, id, settings);
        match speaker {
            _ if !self.readiness.is_store_up() => return Err(StoreError::Unusable.into()),
            Some(speaker) => session.claim(speaker).await?,
            // Another verifier may still reach the store, so the caller is told before they speak.
            None => _ = self.store.pool_version().await?,
        }
        let bundle_version = session.bundle_version().to_string();
        send(outbox, Event::Started(api::Started { call_id, bundle_version, policy: Some(policy.into()) })).await?;
        Ok(session)
    }
}

async fn send(outbox: &Outbox, event: Event) -> Result<(), ServerError> {
    outbox.send(Ok(api::VerifyResponse { event: Some(event) })).await.map_err(|_| ServerError::ClientGone)
}

/// A call's inputs, with runs of waiting audio joined, so that tiny messages cost little.
struct Inbox {
    stream: Streaming<api::VerifyRequest>,
    /// What ended the last run of audio.
    held: Option<Received>,
}

impl Inbox {
    async fn next(&mut self) -> Result<Option<Input>, ServerError> {
        let received = match self.held.take() {
            Some(held) => held,
            None => self.stream.next().await,
        };
        let Some(request) = received.transpose()? else { return Ok(None) };
        Ok(Some(
            match request.input.ok_or("the message is empty, or of an unknown kind").map_err(invalid("input"))? {
                Input::Audio(first) => Input::Audio(self.with_waiting_audio(first)),
                other => other,
            },
        ))
    }

    fn with_waiting_audio(&mut self, first: Bytes) -> Bytes {
        let mut audio = Vec::from(first);
        for _ in 0..BATCH_MESSAGES {
            if audio.len() >= BATCH_BYTES {
                break;
            }
            match futures_util::FutureExt::now_or_never(self.stream.next()) {
                Some(Some(Ok(api::VerifyRequest { input: Some(Input::Audio(more)) }))) => {
                    audio.extend_from_slice(&more)
                }
                other => {
                    self.held = other;
                    break;
                }
            }
        }
        audio.into()
    }
}
