//! A call's claim and pauses, from its client or from `ControlCall`, and the orders that end it.

use super::Session;
use crate::decision::Reason;
use crate::ids::SpeakerId;
use crate::server::error::{ServerError, invalid};
use crate::server::models::loaded::{ClaimLookup, ClaimedSpeaker};
use crate::server::telemetry;
use crate::server::verifier::steering::Order;
use crate::store::{Bar, Refusal};

/// The client and `ControlCall` each end only their own pause.
#[derive(Default)]
pub(super) struct Pauses {
    pub by_client: bool,
    pub by_control: bool,
}

impl Session<'_> {
    pub(super) async fn obey(&mut self, order: Order) -> Result<(), ServerError> {
        match order {
            Order::Claim(speaker) => {
                let claimed = self.claim(speaker).await;
                return self.follow_late_claim(claimed).await;
            }
            Order::SetPaused(is_paused) => {
                self.pauses.by_control = is_paused;
                self.follow_pauses().await;
            }
            // The attempt that a call has reserved runs to its decision, even if it is the one that locks.
            Order::Barred(Bar::LockedOut) if self.recorder.holds_attempt() => {}
            // A call that is no longer scored need end only where its speech may not be kept.
            Order::Barred(bar) if self.call.is_over() && ![Bar::Deleted, Bar::OptedOut].contains(&bar) => {}
            Order::Barred(bar) => {
                let (reason, refusal) = bar.ending();
                self.call.handle_abort(reason);
                self.send_events().await?;
                return Err(refusal.into());
            }
            Order::Denied(denial) => return Err(denial.into()),
        }
        Ok(())
    }

    pub(super) async fn follow_pauses(&mut self) {
        let is_paused = self.pauses.by_client || self.pauses.by_control;
        self.call.set_paused(is_paused);
        if is_paused {
            self.store_held_speech().await;
        }
    }

    pub(super) async fn claim_by_client(&mut self, speaker: SpeakerId) -> Result<(), ServerError> {
        match &mut self.registration {
            Some(registration) => registration.share_claim(&speaker).await?,
            None if self.recorder.speaker.is_some() => {
                return Err(invalid("claim")("the call has already claimed a speaker"));
            }
            None => {}
        }
        self.claim(speaker).await
    }

    /// A registered call may get the same claim from its client and from `ControlCall`.
    async fn claim(&mut self, speaker: SpeakerId) -> Result<(), ServerError> {
        if let Some(claimed) = &self.recorder.speaker {
            return if *claimed == speaker { Ok(()) } else { Err(Refusal::OtherClaim.into()) };
        }
        let (speaker, watchlist_rate) = (self.recorder.speaker.insert(speaker), self.calls.config.signals.watchlist);
        let ClaimLookup { claimed, pool_version } =
            telemetry::timed("claim", self.loaded.claim(speaker, watchlist_rate)).await?;
        self.recorder.pool_version = pool_version;
        if claimed.as_ref().is_err_and(|reason| *reason == Reason::OptedOut) {
            *self.call.tap() = None;
        }
        self.call.handle_claim(claimed.map(|ClaimedSpeaker { account, enrolled }| {
            self.steering.follow_speaker(enrolled.clone());
            self.recorder.claimed = Some(enrolled);
            account
        }));
        Ok(())
    }

    /// A call that has begun ends with a decision, even if the store has since gone down.
    pub(super) async fn follow_late_claim(&mut self, claimed: Result<(), ServerError>) -> Result<(), ServerError> {
        match claimed {
            Err(ServerError::Store(error)) if error.is_outage() => {
                self.call.handle_claim(Err(Reason::StoreUnavailable))
            }
            claimed => claimed?,
        }
        self.store_held_speech().await;
        self.send_events().await?;
        self.remember_speech().await;
        Ok(())
    }
}
