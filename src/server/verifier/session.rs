//! Drives one [`Call`] for any transport: feeds it, and turns its events into the API's once the store allows them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;

use super::calls::Calls;
use super::client::{Client, Inputs, Outbox};
use super::held_speech::HeldSpeechWriter;
use super::recorder::CallRecorder;
use crate::call;
use crate::call::{Call, CallSettings};
use crate::decision::Reason;
use crate::ids::SpeakerId;
use crate::server::api::verify_request::Input;
use crate::server::api::verify_response::Event;
use crate::server::compute::compute_heavy;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::server::models::loaded::{ClaimLookup, ClaimedSpeaker, LoadedBundle};
use crate::server::{api, telemetry};
use crate::signals::{Alert, SignalSettings};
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
    held_speech: Option<HeldSpeechWriter>,
    /// Events that the client has no room for yet, and scores that stay hidden until the attempt is known to count.
    unsent: VecDeque<Event>,
    with_log_likelihoods: bool,
    bytes_per_second: usize,
    audio_bytes: usize,
}

impl<'a> Session<'a> {
    pub async fn start(
        calls: &'a Calls,
        loaded: Arc<LoadedBundle>,
        recorder: &'a mut CallRecorder,
        client: &'a mut Client,
        start: &api::Start,
    ) -> Result<Self, ServerError> {
        let speaker = convert::optional("start.speaker_id", &start.speaker_id)?;
        let settings = CallSettings {
            format: convert::audio_format("start.format", start.format)?,
            policy: convert::policy("start.policy", start.policy, calls.config.policy)?,
            continuous: start.continuous,
            signals: SignalSettings {
                detects_replay: calls.config.signals.replay,
                detects_speaker_change: calls.config.signals.speaker_change,
                ..SignalSettings::ALL
            },
        };
        let started = api::Started {
            call_id: recorder.id.as_str().into(),
            bundle_version: recorder.bundle.to_string(),
            policy: Some(settings.policy.into()),
            shadow: calls.config.lockout.is_none(),
        };
        let mut session = Self {
            call: Call::new(Arc::clone(&loaded.bundle), settings),
            held_speech: start.hold_speech.then(HeldSpeechWriter::new),
            unsent: [Event::Started(started)].into(),
            with_log_likelihoods: start.include_log_likelihoods,
            bytes_per_second: settings.format.bytes_per_second(),
            audio_bytes: 0,
            calls,
            loaded,
            recorder,
            client,
        };
        if !calls.readiness.is_store_up() {
            return Err(StoreError::Unusable.into());
        }
        if start.hold_speech {
            // A call id may be used again after a transfer, and the speech held for it then may be someone else's.
            calls.store.erase_held_speech(&session.recorder.id).await?;
            *session.call.tap() = Some(Vec::new());
        }
        match speaker {
            Some(speaker) => session.claim(speaker).await?,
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
            if reason == Reason::ShuttingDown && self.recorder.is_accepted && !self.call.is_over() {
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
        self.recorder.close(self.call.take_fingerprint()).await;
        // A client that already has its decision gets a clean end, not an error.
        if cut_short == Some(Reason::ShuttingDown)
            || (self.call.is_over() && cut_short.is_none() && self.held_speech.is_none())
        {
            ending = Ok(());
        }
        ending
    }

    async fn read_inputs(&mut self, inputs: &mut impl Inputs) -> Result<(), ServerError> {
        self.send_events().await?;
        while self.wants_input() {
            let is_lingering = self.call.is_over() && self.held_speech.is_none() && !self.client.is_adapter();
            let next = self.client.timeouts.wait(inputs.next());
            let input = match is_lingering {
                true => tokio::time::timeout(LINGER, next).await.unwrap_or(Ok(None))?,
                false => next.await?,
            };
            match input.transpose()? {
                Some(Input::Audio(bytes)) => self.score_audio(&bytes).await?,
                Some(Input::Claim(claim)) => {
                    self.claim_late(claim.speaker_id.parse().map_err(invalid("claim.speaker_id"))?).await?;
                    self.store_held_speech().await;
                    self.send_events().await?;
                }
                Some(Input::Pause(_)) => {
                    self.call.set_paused(true);
                    self.store_held_speech().await;
                }
                Some(Input::Resume(_)) => self.call.set_paused(false),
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

    /// Speech after an accept could be replayed later, so it is still read and fingerprinted if the client sends it
    /// regardless, as an adapter or a recording does.
    fn wants_input(&self) -> bool {
        let comes_anyway = || self.client.is_adapter() || self.is_recording();
        !self.call.is_over() || self.held_speech.is_some() || (self.call.is_remembering() && comes_anyway())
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
        if let Some((reason, refusal)) = self.recorder.check_erasure().await {
            self.call.handle_abort(reason);
            Box::pin(self.send_events()).await?;
            return Err(refusal.into());
        }
        if self.is_recording() {
            self.calls.yield_to_live_calls().await;
        }
        Ok(())
    }

    async fn claim(&mut self, speaker: SpeakerId) -> Result<(), ServerError> {
        if self.recorder.speaker.is_some() {
            return Err(invalid("claim")("the call has already claimed a speaker"));
        }
        let (speaker, watchlist_rate) = (self.recorder.speaker.insert(speaker), self.calls.config.signals.watchlist);
        let ClaimLookup { claimed, pool_version } =
            telemetry::timed("claim", self.loaded.claim(speaker, watchlist_rate)).await?;
        self.recorder.pool_version = pool_version;
        if claimed.as_ref().is_err_and(|reason| *reason == Reason::OptedOut) {
            *self.call.tap() = None;
        }
        self.call.handle_claim(claimed.map(|ClaimedSpeaker { account, enrolled }| {
            self.recorder.claimed = Some(enrolled);
            account
        }));
        Ok(())
    }

    /// A call that has begun ends with a decision, even if the store has since gone down.
    async fn claim_late(&mut self, speaker: SpeakerId) -> Result<(), ServerError> {
        match self.claim(speaker).await {
            Err(ServerError::Store(error)) if error.is_outage() => {
                self.call.handle_claim(Err(Reason::StoreUnavailable))
            }
            claimed => claimed?,
        }
        Ok(())
    }

    async fn store_held_speech(&mut self) {
        if let Some(held_speech) = &mut self.held_speech {
            held_speech.flush(self.calls, self.recorder, &mut self.call).await;
        }
    }

    async fn send_events(&mut self) -> Result<(), ServerError> {
        self.gather_events().await?;
        let Some(outbox) = &self.client.outbox else {
            self.unsent.clear();
            return Ok(());
        };
        while self.unsent.front().is_some_and(|event| !(self.recorder.hides_scores && matches!(event, Event::Score(_))))
        {
            let room = self.client.timeouts.wait(outbox.reserve()).await?.map_err(|_| ServerError::ClientGone)?;
            room.send(self.unsent.pop_front().expect("it was just seen"));
        }
        Ok(())
    }

    /// Handles every event that the input so far gives, running the speaker network whenever the call asks for it.
    async fn gather_events(&mut self) -> Result<(), ServerError> {
        loop {
            match (self.call.poll_event(), &mut self.call) {
                // Boxed, since this future is large and most audio gives no event. Inline, it would enlarge every call's task.
                (Some(event), _) => Box::pin(self.handle_event(event)).await,
                (None, call) => match call.poll_request() {
                    Some(request) => call.handle_result(compute_heavy(|| request.run()).await?),
                    None => return Ok(()),
                },
            }
        }
    }

    async fn handle_event(&mut self, event: call::Event) {
        let speech = match &event {
            call::Event::Score(score) => Some(score.speech),
            call::Event::Decision(made) => {
                (!made.speech.is_zero() || made.reason.is_failed_attempt()).then_some(made.speech)
            }
            call::Event::Alert { .. } => None,
        };
        if let Some(speech) = speech
            && let Err(reason) = self.recorder.reserve_attempt(speech).await
        {
            return self.call.handle_refusal(reason);
        }
        match event {
            call::Event::Score(score) => {
                self.unsent.push_back(Event::Score(convert::score(score, self.with_log_likelihoods)))
            }
            call::Event::Decision(made) => {
                let record =
                    self.recorder.decide(made, self.call.fraudster().cloned(), self.call.take_fingerprint()).await;
                if self.recorder.hides_scores {
                    self.call.handle_silence();
                    self.unsent.retain(|event| !matches!(event, Event::Score(_)));
                }
                self.unsent.push_back(Event::Decision(record.into()));
            }
            call::Event::Alert { alert: Alert::SpeakerChange, audio } => {
                let alert =
                    self.recorder.alert(Action::SpeakerChange, "someone else has taken over", Some(audio)).await;
                self.unsent.extend(alert.map(Event::Alert));
            }
        }
    }
}
