//! Drives one [`Call`] for any transport: reads its inputs, and feeds it.

mod checks;
mod controls;
mod events;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;

use self::controls::Pauses;
use super::calls::Calls;
use super::client::{Client, Inputs, Outbox};
use super::held_speech::HeldSpeechWriter;
use super::recorder::CallRecorder;
use super::registration::Registration;
use super::steering::Steering;
use super::terms::Terms;
use crate::call::Call;
use crate::decision::{NamedPolicy, Reason};
use crate::ids::SpeakerId;
use crate::server::api::verify_request::Input;
use crate::server::api::verify_response::Event;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::server::models::loaded::LoadedBundle;
use crate::server::{api, telemetry};
use crate::store::{Action, StoreError};

/// Audio further ahead of the clock than this is a recording, not a live call.
const LIVE_LEAD: Duration = Duration::from_secs(1);
/// How long the rest of an accepted recording is waited for, to be fingerprinted.
const LINGER: Duration = Duration::from_millis(250);

pub struct Session<'a> {
    calls: &'a Calls,
    loaded: Arc<LoadedBundle>,
    recorder: &'a mut CallRecorder,
    client: &'a mut Client,
    call: Call,
    /// The policy that the call started with, which a further check can only tighten.
    policy: NamedPolicy,
    /// Whether audio is read after the decision, until the client ends it.
    stays_open: bool,
    held_speech: Option<HeldSpeechWriter>,
    /// Whose the held speech is, once the call has claimed them.
    held_for: Option<SpeakerId>,
    registration: Option<Registration>,
    steering: Steering,
    pauses: Pauses,
    /// Events that the client has no room for yet, and scores that stay hidden until the attempt is known to count.
    unsent: VecDeque<Event>,
    with_log_likelihoods: bool,
    bytes_per_second: usize,
    audio_bytes: usize,
}

impl<'a> Session<'a> {
    pub async fn start(
        calls: &'a Arc<Calls>,
        loaded: Arc<LoadedBundle>,
        recorder: &'a mut CallRecorder,
        client: &'a mut Client,
        start: &api::Start,
    ) -> Result<Self, ServerError> {
        let Terms { settings, policy, claim, holds_speech, keeps_open, with_log_likelihoods } =
            Terms::new(&calls.config, start, client.registration.as_ref())?;
        recorder.policy = policy.clone();
        let mut session = Self {
            call: Call::new(Arc::clone(&loaded.bundle), settings),
            held_speech: holds_speech.then(|| HeldSpeechWriter::new(Arc::clone(calls), recorder.id.clone())),
            registration: client.registration.clone().map(|call| Registration::new(Arc::clone(&calls.store), call)),
            steering: Steering::new(Arc::clone(calls), &client.grant),
            pauses: Pauses::default(),
            unsent: VecDeque::new(),
            policy,
            stays_open: keeps_open || holds_speech || client.is_adapter(),
            held_for: None,
            with_log_likelihoods,
            bytes_per_second: settings.format.bytes_per_second(),
            audio_bytes: 0,
            calls,
            loaded,
            recorder,
            client,
        };
        session.announce_check();
        if !calls.readiness.is_store_up() {
            return Err(StoreError::Unusable.into());
        }
        if let Some(Registration { call, .. }) = &session.registration {
            session.pauses.by_control = call.is_paused;
            session.call.set_paused(call.is_paused);
            session.steering.follow_controls(call.clone());
        }
        if holds_speech {
            // A call id may be used again after a transfer, and the speech held for it then may be someone else's.
            calls.store.erase_held_speech(&session.recorder.id).await?;
            *session.call.tap() = Some(Vec::new());
        }
        match claim {
            Some(claim) => session.claim_by_client(claim).await?,
            // This read fails the call now if the store is down, so that the client can try another verifier in time.
            None => _ = calls.store.pool_version().await?,
        }
        Ok(session)
    }

    pub async fn run(mut self, inputs: &mut impl Inputs) -> Result<(), ServerError> {
        let mut ending = self.read_inputs(inputs).await;
        let cut_short = match &ending {
            Err(ServerError::ShuttingDown) => Some(Reason::ShuttingDown),
            Err(ServerError::Idle(_) | ServerError::TooLong(_)) => Some(Reason::TimedOut),
            _ => None,
        };
        if let Some(reason) = cut_short {
            if reason == Reason::ShuttingDown && self.recorder.accept.is_some() && !self.call.is_over() {
                let detail = "the daemon is shutting down, so a change of speaker would go unnoticed";
                self.unsent.extend(self.recorder.alert(Action::FailCall, detail, None).await.map(Event::Alert));
            }
            self.call.handle_abort(reason);
            self.gather_events().await?;
            while let Some((outbox, event)) = self.client.outbox.as_ref().zip(self.unsent.pop_front()) {
                let _ = outbox.try_send(event);
            }
        }
        self.store_held_speech().await;
        self.registration.iter_mut().for_each(Registration::stop_awaiting_audio);
        self.remember_the_rest().await;
        // A client that already has its decision gets a clean end, not an error.
        let is_denied = matches!(ending, Err(ServerError::Denied(_)));
        let expects_more = self.held_speech.is_some() || (self.stays_open && !self.client.is_adapter());
        if cut_short == Some(Reason::ShuttingDown)
            || (self.call.is_over() && cut_short.is_none() && !expects_more && !is_denied)
        {
            ending = Ok(());
        }
        if let Some(held_speech) = self.held_speech {
            held_speech.finish().await;
        }
        ending
    }

    async fn read_inputs(&mut self, inputs: &mut impl Inputs) -> Result<(), ServerError> {
        self.send_events().await?;
        while self.wants_input() {
            let is_lingering = self.call.is_over() && !self.stays_open;
            let next = self.client.timeouts.wait(inputs.next());
            let next = async {
                match is_lingering {
                    true => tokio::time::timeout(LINGER, next).await.unwrap_or(Ok(None)),
                    false => next.await,
                }
            };
            let input = tokio::select! {
                biased;
                order = self.steering.next() => {
                    Box::pin(self.obey(order)).await?;
                    continue;
                }
                input = next => input?,
            };
            match input.transpose()? {
                Some(Input::Audio(bytes)) => self.score_audio(&bytes).await?,
                Some(Input::Claim(claim)) => {
                    let claimed = self.claim_by_client(convert::late_claim(&claim)?).await;
                    self.follow_late_claim(claimed).await?;
                }
                Some(input @ (Input::Pause(_) | Input::Resume(_))) => {
                    self.pauses.by_client = matches!(input, Input::Pause(_));
                    self.follow_pauses().await;
                }
                Some(Input::CheckAgain(asked)) => Box::pin(self.check_again(&asked)).await?,
                Some(Input::Start(_)) => return Err(invalid("start")("a call takes only one start message")),
                // tonic shows a cancelled stream as a clean end.
                None if self.client.outbox.as_ref().is_some_and(Outbox::is_closed) => {
                    return Err(ServerError::ClientGone);
                }
                None => {
                    self.call.handle_end();
                    return self.send_events().await;
                }
            }
        }
        Ok(())
    }

    /// Speech after an accept could be replayed later, so it is still fingerprinted and screened if the client sends it
    /// regardless, as a recording does.
    fn wants_input(&self) -> bool {
        !self.call.is_over() || self.stays_open || (self.call.is_listening() && self.is_recording())
    }

    fn audio(&self) -> Duration {
        Duration::from_secs_f64(self.audio_bytes as f64 / self.bytes_per_second as f64)
    }

    fn is_recording(&self) -> bool {
        self.audio() > self.client.timeouts.elapsed() + LIVE_LEAD
    }

    /// A second of audio takes well under a millisecond, so it is scored right here.
    async fn score_audio(&mut self, bytes: &[u8]) -> Result<(), ServerError> {
        let came_at = Instant::now();
        self.registration.iter_mut().for_each(Registration::stop_awaiting_audio);
        for piece in bytes.chunks(self.bytes_per_second) {
            let earlier_seconds = self.audio_bytes / self.bytes_per_second;
            self.audio_bytes += piece.len();
            if self.audio_bytes / self.bytes_per_second > earlier_seconds {
                self.begin_second().await?;
            }
            self.call.handle_audio(piece)?;
            self.gather_events().await?;
            if !self.unsent.is_empty() && !self.is_recording() {
                telemetry::scored_after(came_at.elapsed());
            }
            self.remember_speech().await;
            self.send_events().await?;
            if HeldSpeechWriter::is_due(&mut self.call) {
                self.store_held_speech().await;
            }
            if !self.wants_input() {
                break;
            }
        }
        Ok(())
    }

    async fn begin_second(&mut self) -> Result<(), ServerError> {
        telemetry::heard_a_second();
        let longest = self.calls.config.limits.call_length;
        if self.audio() > longest {
            return Err(ServerError::TooLong(longest));
        }
        if self.is_recording() {
            self.calls.yield_to_live_calls().await;
        }
        Ok(())
    }

    async fn remember_speech(&mut self) {
        if let Some(piece) = self.call.take_fingerprint_piece() {
            Box::pin(self.recorder.remember(piece, false)).await;
        }
    }

    async fn remember_the_rest(&mut self) {
        self.recorder.remember(self.call.take_fingerprint().unwrap_or_default(), true).await;
    }

    async fn store_held_speech(&mut self) {
        if let Some(held_speech) = &self.held_speech {
            held_speech.flush(&mut self.call, self.held_for.clone()).await;
        }
    }
}
