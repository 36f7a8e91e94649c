//! What reaches a call from elsewhere than its client: controls, and changes to its key or its speaker.

use std::sync::Arc;

use prost::Message;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::calls::Calls;
use super::notifier;
use crate::ids::Holders;
use crate::server::access::denial::Denial;
use crate::server::access::grant::{Grant, RECHECK_PERIOD};
use crate::server::api;
use crate::store::{Bar, Enrolled, PhoneCall};

const QUEUED_ORDERS: usize = 4;

pub enum Order {
    Claim(Holders),
    CheckAgain(api::CheckAgain),
    SetPaused(bool),
    /// It comes again for as long as it holds.
    Barred {
        enrolment: String,
        bar: Bar,
    },
    Denied(Denial),
}

/// Each source has a task of its own, so that it is heard while no audio comes. Dropping this ends them.
pub struct Steering {
    calls: Arc<Calls>,
    sender: mpsc::Sender<Order>,
    orders: mpsc::Receiver<Order>,
    sources: JoinSet<()>,
    speakers: JoinSet<()>,
}

impl Steering {
    pub fn new(calls: Arc<Calls>, grant: &Grant) -> Self {
        let ((sender, orders), mut sources) = (mpsc::channel(QUEUED_ORDERS), JoinSet::new());
        let (revoked, denials) = (grant.revoked(), sender.clone());
        sources.spawn(async move { _ = denials.send(Order::Denied(revoked.await)).await });
        Self { calls, sender, orders, sources, speakers: JoinSet::new() }
    }

    /// It is cancel-safe.
    pub async fn next(&mut self) -> Order {
        self.orders.recv().await.expect("this holds a sender")
    }

    pub fn forget_speakers(&mut self) {
        self.speakers = JoinSet::new();
    }

    pub fn follow_speaker(&mut self, claimed: Enrolled) {
        let (calls, orders) = (Arc::clone(&self.calls), self.sender.clone());
        self.speakers.spawn(async move {
            loop {
                tokio::time::sleep(RECHECK_PERIOD).await;
                if calls.readiness.is_store_up()
                    && let Ok(Some(bar)) = Box::pin(calls.store.bar(&claimed)).await
                {
                    let _ = orders.send(Order::Barred { enrolment: claimed.enrolment.clone(), bar }).await;
                }
            }
        });
    }

    /// Turns each change that `ControlCall` stores into an order.
    pub fn follow_controls(&mut self, mut known: PhoneCall) {
        let (calls, orders) = (Arc::clone(&self.calls), self.sender.clone());
        self.sources.spawn(async move {
            let mut news = calls.notifier.subscribe(&known.id);
            while news.changed().await.is_ok() {
                let call = match calls.store.phone_call(&known).await {
                    Ok(Some(call)) => call,
                    // The id has been registered again, for another call.
                    Ok(None) => return,
                    Err(_) => {
                        tokio::time::sleep(notifier::POLL).await;
                        news.mark_changed();
                        continue;
                    }
                };
                let pause = (call.is_paused != known.is_paused).then_some(Order::SetPaused(call.is_paused));
                let checks = call.checks.iter().skip(known.checks.len());
                let checks: Vec<_> = checks.flat_map(|asked| api::CheckAgain::decode(&asked[..])).collect();
                // A check that names its own speakers replaces the stored claim.
                let is_first_claim = known.claim.is_none() && checks.iter().all(|check| check.speaker_id.is_empty());
                let claim = call.claim.clone().filter(|_| is_first_claim).map(Order::Claim);
                for order in pause.into_iter().chain(claim).chain(checks.into_iter().map(Order::CheckAgain)) {
                    let _ = orders.send(order).await;
                }
                known = call;
            }
        });
    }
}
