//! A call's registration, from the side of the verifier that runs the call, and alerts for calls that do not come.

use std::sync::Arc;
use std::time::Duration;

use super::calls::Calls;
use crate::ids::Holders;
use crate::store::{Action, Alert, Control, Overdue, PhoneCall, Store, StoreError};

const OVERDUE_POLL: Duration = Duration::from_secs(2);

pub struct Registration {
    store: Arc<Store>,
    pub call: PhoneCall,
    awaits_audio: bool,
}

impl Registration {
    pub fn new(store: Arc<Store>, call: PhoneCall) -> Self {
        Self { store, call, awaits_audio: true }
    }

    /// Stores a claim that the call's own client made, so that `ControlCall` cannot answer OK to another.
    pub async fn share_claim(&mut self, claim: &Holders) -> Result<(), StoreError> {
        if self.call.claim.is_none() && self.store.phone_call(&self.call).await?.is_some() {
            self.store.control_call(&self.call.id, Control::Claim(claim.clone())).await?;
        }
        Ok(())
    }

    /// Keeps the call from being reported as overdue. The call does not wait for the store.
    pub fn stop_awaiting_audio(&mut self) {
        if std::mem::take(&mut self.awaits_audio) {
            let (store, call) = (Arc::clone(&self.store), self.call.clone());
            tokio::spawn(async move { store.stop_awaiting_audio(&call).await });
        }
    }
}

impl Calls {
    /// Ends the registration. Whoever waits for a check that never began is told so.
    pub async fn end_call(&self, call: &PhoneCall, checks_begun: usize) -> Result<(), StoreError> {
        if let Some(last) = self.store.end_call(call).await?
            && last.checks.len() > call.checks.len() + checks_begun
        {
            let detail = "the call ended before it could check again";
            self.alert(Alert {
                action: Action::FailCall,
                call: &call.id,
                speaker: last.speaker(),
                detail,
                audio: None,
            })
            .await;
        }
        Ok(())
    }

    /// Tells the watchers of each registered call that has not come. It never returns.
    pub async fn report_overdue(&self) {
        loop {
            tokio::time::sleep(OVERDUE_POLL).await;
            // An outage is reported elsewhere, and the next poll that works catches up.
            for (call, how) in self.store.take_overdue_calls().await.unwrap_or_default() {
                let action = if how == Overdue::Lapsed { Action::FailCall } else { Action::NoAudio };
                let (speaker, detail) = (call.speaker(), &how.to_string());
                self.alert(Alert { action, call: &call.id, speaker, detail, audio: None }).await;
            }
        }
    }
}
