//! Begins each of a call's checks.

use super::Session;
use crate::server::api;
use crate::server::api::verify_response::Event;
use crate::server::error::ServerError;
use crate::server::messages::convert;
use crate::server::verifier::terms::Check;

impl Session<'_> {
    pub(super) fn announce_check(&mut self) {
        self.unsent.push_back(Event::Started(api::Started {
            call_id: self.recorder.id.as_str().into(),
            check_id: convert::text(self.recorder.check.as_ref()),
            bundle_version: self.recorder.bundle.to_string(),
            policy: Some(self.recorder.policy.clone().into()),
            shadow: self.calls.config.lockout.is_none(),
        }));
    }

    /// The present check ends as it would at a hang-up, so that asking again is no way around an attempt.
    pub(super) async fn check_again(&mut self, asked: &api::CheckAgain) -> Result<(), ServerError> {
        let Check { id, claim, policy } = Check::new(&self.calls.config, self.policy.clone(), asked)?;
        self.call.handle_end_of_check();
        self.send_events().await?;
        self.remember_the_rest().await;

        let claim = claim.or(self.recorder.claim.take());
        self.steering.forget_speakers();
        self.call.handle_next_check(policy.policy);
        self.recorder.begin_check(id, policy);
        self.announce_check();
        let claimed = match claim {
            Some(claim) => self.claim(claim).await,
            None => Ok(()),
        };
        self.follow_late_claim(claimed).await
    }
}
