//! Drives one [`Call`] for any transport: feeds it, and turns its events into the API's once the store allows them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;

use super::calls::{Calls, Inputs, Outbox};
use super::held_speech::Holder;
use super::recorder::Ledger;
use super::timeouts::Patience;
use crate::call;
use crate::call::{Call, CallSettings};
use crate::decision::Reason;
use crate::ids::SpeakerId;
use crate::server::api::verify_request::Input;
use crate::server::api::verify_response::Event;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::server::models::loaded::Loaded;
use crate::server::{api, compute_slowly, telemetry};
use crate::store::{Action, StoreError};

/// Audio further ahead of the clock than this is a recording, not a live call.
const LIVE_LEAD: Duration = Duration::from_secs(1);
/// How long the rest of an accepted recording is waited for, to be fingerprinted.
const LINGER: Duration = Duration::from_millis(250);

pub struct Session<'a> {
    calls: &'a Calls,
    loaded: Arc<Loaded>,
    ledger: &'a mut Ledger,
    patience: &'a mut Patience,
    /// Absent where the client cannot read.
    outbox: Option<&'a Outbox>,
    call: Call,
    holder: Option<Holder>,
    /// Scores that wait for a decision that counts, and events that wait for the client.
    unsent: VecDeque<Event>,
    with_log_likelihoods: bool,
    bytes_per_second: usize,
    audio_bytes: usize,
}

impl<'a> Session<'a> {
    pub async fn start(
        (calls, loaded): (&'a Calls, Arc<Loaded>),
        (ledger, patience, outbox): (&'a mut Ledger, &'a mut Patience, Option<&'a Outbox>),
        start: &api::Start,
    ) -> Result<Self, ServerError> {
        let speaker = convert::optional("start.speaker_id", &start.speaker_id)?;
        let settings = CallSettings {
            format: convert::audio_format("start.format", start.format)?,
            policy: convert::policy("start.policy", start.policy, calls.config.policy)?,
            continuous: start.continuous,
            detects_replay: calls.config.signals.replay,
            detects_speaker_change: calls.config.signals.speaker_change,
        };
        let started = api::Started {
            call_id: ledger.id.as_str().into(),
            bundle_version: ledger.bundle.to_string(),
            policy: Some(settings.policy.into()),
            shadow: calls.config.lockout.is_none(),
        };
        let mut session = Self {
            call: Call::new(Arc::clone(&loaded.bundle), settings),
            holder: start.hold_speech.then(Holder::new),
            unsent: [Event::Started(started)].into(),
            with_log_likelihoods: start.include_log_likelihoods,
            bytes_per_second: settings.format.bytes_per_second(),
            audio_bytes: 0,
            calls,
            loaded,
            ledger,
            patience,
            outbox,
        };
        if !calls.readiness.is_store_up() {
            return Err(StoreError::Unusable.into());
        }
        if start.hold_speech {
            // After a transfer, the id's earlier speech may be someone else's.
            calls.store.erase_held_speech(&session.ledger.id).await?;
            *session.call.tap() = Some(Vec::new());
        }
        match speaker {
            Some(speaker) => session.claim(speaker).await?,
            // Another verifier may still reach the store, so the caller is told before they speak.
            None => _ = calls.store.pool_version().await?,
        }
        Ok(session)
    }

    pub async fn run(mut self, inputs: &mut impl Inputs) -> Result<(), ServerError> {
        let mut ending = self.converse(inputs).await;
        let cut_short = match &ending {
            Err(ServerError::ShuttingDown) => Some(Reason::ShuttingDown),
            Err(ServerError::Idle(_) | ServerError::TooLong(_)) => Some(Reason::TimedOut),
            _ => None,
        };
        if let Some(reason) = cut_short {
            if reason == Reason::ShuttingDown && self.ledger.is_accepted && !self.call.is_over() {
                let detail = "the daemon is shutting down, so a change of speaker would go unnoticed";
                self.unsent.extend(self.ledger.alert(Action::FailCall, detail, None).await.map(Event::Alert));
            }
            self.call.handle_abort(reason);
            self.gather_events().await?;
            while let Some((outbox, event)) = self.outbox.zip(self.unsent.pop_front()) {
                let _ = outbox.try_send(event);
            }
        }
        self.hold().await;
        self.ledger.close(self.call.take_fingerprint()).await;
        // The client has been told all that it asked for.
        if cut_short == Some(Reason::ShuttingDown)
            || (self.call.is_over() && cut_short.is_none() && self.holder.is_none())
        {
            ending = Ok(());
        }
        ending
    }

    async fn converse(&mut self, inputs: &mut impl Inputs) -> Result<(), ServerError> {
        self.send_events().await?;
        while self.wants_input() {
            let next = self.patience.wait(inputs.next());
            let input = match self.call.is_over() && self.holder.is_none() && self.outbox.is_some() {
                true => tokio::time::timeout(LINGER, next).await.unwrap_or(Ok(None))?,
                false => next.await?,
            };
            match input.transpose()? {
                Some(Input::Audio(bytes)) => self.hear(&bytes).await?,
                Some(Input::Claim(claim)) => {
                    self.claim_late(claim.speaker_id.parse().map_err(invalid("claim.speaker_id"))?).await?;
                    self.hold().await;
                    self.send_events().await?;
                }
                Some(Input::Pause(_)) => {
                    self.call.set_paused(true);
                    self.hold().await;
                }
                Some(Input::Resume(_)) => self.call.set_paused(false),
                Some(Input::Start(_)) => return Err(invalid("start")("a call takes only one start message")),
                // tonic shows a cancelled stream as a clean end.
                None if self.outbox.is_some_and(Outbox::is_closed) => return Err(ServerError::ClientGone),
                None => {
                    self.call.handle_end();
                    return self.send_events().await;
                }
            }
        }
        Ok(())
    }

    /// What comes after an accept could be played back too. It is taken wherever it would come anyway.
    fn wants_input(&self) -> bool {
        let comes_anyway = || self.outbox.is_none() || self.is_recording();
        !self.call.is_over() || self.holder.is_some() || (self.call.is_remembering() && comes_anyway())
    }

    fn audio(&self) -> Duration {
        Duration::from_secs_f64(self.audio_bytes as f64 / self.bytes_per_second as f64)
    }

    fn is_recording(&self) -> bool {
        self.audio() > self.patience.elapsed() + LIVE_LEAD
    }

    /// A second of audio takes well under a millisecond, so it is scored right here.
    async fn hear(&mut self, bytes: &[u8]) -> Result<(), ServerError> {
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
            if Holder::is_due(&mut self.call) {
                self.hold().await;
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
        if let Some((reason, refusal)) = self.ledger.erasure().await {
            self.call.handle_abort(reason);
            Box::pin(self.send_events()).await?;
            return Err(refusal.into());
        }
        if self.is_recording() {
            self.calls.give_way().await;
        }
        Ok(())
    }

    async fn claim(&mut self, speaker: SpeakerId) -> Result<(), ServerError> {
        if self.ledger.speaker.is_some() {
            return Err(invalid("claim")("the call has already claimed a speaker"));
        }
        let (speaker, watchlist_rate) = (self.ledger.speaker.insert(speaker), self.calls.config.signals.watchlist);
        let (claimed, pool_version) = telemetry::timed("claim", self.loaded.claim(speaker, watchlist_rate)).await?;
        self.ledger.pool_version = pool_version;
        if claimed.as_ref().is_err_and(|reason| *reason == Reason::OptedOut) {
            *self.call.tap() = None;
        }
        self.call.handle_claim(claimed.map(|(claim, enrolled)| {
            self.ledger.claimed = Some(enrolled);
            claim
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

    async fn hold(&mut self) {
        if let Some(holder) = &mut self.holder {
            holder.flush(self.calls, self.ledger, &mut self.call).await;
        }
    }

    async fn send_events(&mut self) -> Result<(), ServerError> {
        self.gather_events().await?;
        let Some(outbox) = self.outbox else {
            self.unsent.clear();
            return Ok(());
        };
        while self.unsent.front().is_some_and(|event| !(self.ledger.is_quiet && matches!(event, Event::Score(_)))) {
            let room = self.patience.wait(outbox.reserve()).await?.map_err(|_| ServerError::ClientGone)?;
            room.send(self.unsent.pop_front().expect("it was just seen"));
        }
        Ok(())
    }

    /// Takes every event that the input so far gives.
    async fn gather_events(&mut self) -> Result<(), ServerError> {
        loop {
            match (self.call.poll_event(), &mut self.call) {
                // Seldom needed, and large.
                (Some(event), _) => Box::pin(self.take(event)).await,
                (None, call) => match call.poll_request() {
                    Some(request) => call.handle_heard(compute_slowly(|| request.run()).await?),
                    None => return Ok(()),
                },
            }
        }
    }

    async fn take(&mut self, event: call::Event) {
        let speech = match &event {
            call::Event::Score(score) => Some(score.speech),
            call::Event::Decision(made) => {
                (!made.speech.is_zero() || made.reason.is_failed_attempt()).then_some(made.speech)
            }
            call::Event::SpeakerChange { .. } => None,
        };
        if let Some(speech) = speech
            && let Err(reason) = self.ledger.allow(speech).await
        {
            return self.call.handle_refusal(reason);
        }
        match event {
            call::Event::Score(score) => {
                self.unsent.push_back(Event::Score(convert::score(score, self.with_log_likelihoods)))
            }
            call::Event::Decision(made) => {
                let record =
                    self.ledger.decide(made, self.call.fraudster().cloned(), self.call.take_fingerprint()).await;
                if self.ledger.is_quiet {
                    self.call.handle_silence();
                    self.unsent.retain(|event| !matches!(event, Event::Score(_)));
                }
                self.unsent.push_back(Event::Decision(record.into()));
            }
            call::Event::SpeakerChange { audio } => {
                let alert = self.ledger.alert(Action::SpeakerChange, "someone else has taken over", Some(audio)).await;
                self.unsent.extend(alert.map(Event::Alert));
            }
        }
    }
}
