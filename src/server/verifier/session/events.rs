//! Turns a call's events into the API's, once the store allows them, and sends them.

use super::Session;
use crate::call;
use crate::decision::Reason;
use crate::server::api::verify_response::Event;
use crate::server::compute::compute_heavy;
use crate::server::error::ServerError;
use crate::server::messages::convert;
use crate::signals::Alert;
use crate::store::Action;

impl Session<'_> {
    pub(super) async fn send_events(&mut self) -> Result<(), ServerError> {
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
    pub(super) async fn gather_events(&mut self) -> Result<(), ServerError> {
        loop {
            match (self.call.poll_event(), &mut self.call) {
                // Boxed, since this future is large and most audio gives no event. Inline, it would enlarge every call's task.
                (Some(event), _) => Box::pin(self.handle_event(event)).await?,
                (None, call) => match call.poll_request() {
                    Some(request) => call.handle_result(compute_heavy(|| request.run()).await?),
                    None => return Ok(()),
                },
            }
        }
    }

    async fn handle_event(&mut self, event: call::Event) -> Result<(), ServerError> {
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
            self.call.handle_refusal(reason);
            return Ok(());
        }
        match event {
            call::Event::Score(score) => {
                let speaker = self.recorder.holder(score.holder);
                self.unsent.push_back(Event::Score(convert::score(score, speaker, self.with_log_likelihoods)))
            }
            call::Event::Decision(made) => {
                if made.reason == Reason::Match {
                    self.client.grant.confirm().await?;
                }
                let record =
                    self.recorder.decide(made, self.call.fraudster().cloned(), self.call.take_fingerprint()).await;
                if let Some(fingerprint) = self.call.take_used_up_fingerprint() {
                    self.recorder.remember_unaccepted(fingerprint).await;
                }
                if self.recorder.hides_scores {
                    self.call.handle_silence();
                    self.unsent.retain(|event| !matches!(event, Event::Score(_)));
                }
                self.client.has_decision = true;
                self.unsent.push_back(Event::Decision(record.into()));
            }
            call::Event::Alert { alert, audio } => {
                let (action, detail) = match &alert {
                    Alert::SpeakerChange => (Action::SpeakerChange, "someone else has taken over"),
                    Alert::Watchlist(fraudster) => (Action::WatchlistHit, fraudster.as_str()),
                };
                let alert = self.recorder.alert(action, detail, Some(audio)).await;
                self.unsent.extend(alert.map(Event::Alert));
            }
        }
        Ok(())
    }
}
