//! A call's claim and pauses, from its client or from `ControlCall`, and the orders that end it.

use super::Session;
use crate::decision::Reason;
use crate::ids::Holders;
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
            // The registration's claim is for the first check, which is over.
            Order::Claim(_) if self.recorder.check.is_some() && self.recorder.claim.is_some() => {}
            Order::Claim(claim) => {
                let claimed = self.claim(claim).await;
                return self.follow_late_claim(claimed).await;
            }
            Order::CheckAgain(asked) => {
                self.client.checks_begun += 1;
                return self.check_again(&asked).await;
            }
            Order::SetPaused(is_paused) => {
                self.pauses.by_control = is_paused;
                self.follow_pauses().await;
            }
            Order::Barred { enrolment, bar } => return self.follow_bar(&enrolment, bar).await,
            Order::Denied(denial) => return Err(denial.into()),
        }
        Ok(())
    }

    async fn follow_bar(&mut self, enrolment: &str, bar: Bar) -> Result<(), ServerError> {
        // A joint claim goes on for the others, and the store would withdraw an accept of this one.
        let matters =
            self.recorder.note_bar(enrolment).is_some_and(|has_nobody_left| has_nobody_left || bar == Bar::OptedOut);
        match bar {
            _ if !matters => {}
            // The attempt that a call has reserved runs to its decision, even if it is the one that locks.
            Bar::LockedOut if self.recorder.holds_attempt() => {}
            // A call that is no longer scored need end only where it holds speech that may not be kept.
            Bar::Deleted | Bar::OptedOut if self.call.is_over() && self.held_speech.is_none() => {
                self.call.handle_erasure()
            }
            Bar::Replaced | Bar::Expired | Bar::Locked | Bar::LockedOut if self.call.is_over() => {}
            _ => {
                let (reason, refusal) = bar.ending();
                self.call.handle_abort(reason);
                self.send_events().await?;
                return Err(refusal.into());
            }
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

    pub(super) async fn claim_by_client(&mut self, claim: Holders) -> Result<(), ServerError> {
        match &mut self.registration {
            Some(registration) => registration.share_claim(&claim).await?,
            None if self.recorder.claim.is_some() => {
                return Err(invalid("claim")("the call has already claimed a speaker"));
            }
            None => {}
        }
        self.claim(claim).await
    }

    /// A registered call may get the same claim from its client and from `ControlCall`.
    pub(super) async fn claim(&mut self, claim: Holders) -> Result<(), ServerError> {
        if let Some(claimed) = &self.recorder.claim {
            return if *claimed == claim { Ok(()) } else { Err(Refusal::OtherClaim.into()) };
        }
        self.recorder.claim = Some(claim.clone());
        self.assign_held_speech(&claim).await?;
        let (mut accounts, mut watchlist, watchlist_rate) = (Vec::new(), None, self.calls.config.signals.watchlist);
        for speaker in claim.iter() {
            let ClaimLookup { claimed, pool_version, screening } =
                telemetry::timed("claim", self.loaded.claim(speaker, watchlist_rate)).await?;
            (self.recorder.pool_version, watchlist) = (pool_version, screening);
            if claimed.as_ref().is_err_and(|reason| *reason == Reason::OptedOut) {
                *self.call.tap() = None;
            }
            accounts.push(claimed.map(|ClaimedSpeaker { account, enrolled }| {
                self.steering.follow_speaker(enrolled.clone());
                self.recorder.enrolled.push(enrolled);
                account
            }));
        }
        self.call.handle_joint_claim(accounts, watchlist);
        Ok(())
    }

    /// Once a call has claimed two people, nobody knows whose its speech is, so none of it is kept.
    async fn assign_held_speech(&mut self, claim: &Holders) -> Result<(), ServerError> {
        let owner = claim.sole().filter(|speaker| self.held_for.as_ref().is_none_or(|owner| owner == *speaker));
        self.held_for = owner.cloned();
        if let Some(writer) = self.held_speech.take_if(|_| owner.is_none()) {
            *self.call.tap() = None;
            writer.finish().await;
            self.calls.store.erase_held_speech(&self.recorder.id).await?;
        }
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
