//! Tells those who follow a call that the audit log has more about it. One poll of the store serves them all.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

use crate::ids::CallId;
use crate::store::Store;

pub const POLL: Duration = Duration::from_millis(150);

/// Holds how many events each call was last seen to have.
#[derive(Default)]
pub struct Follower(Mutex<HashMap<CallId, watch::Sender<u64>>>);

impl Follower {
    /// The receiver is marked as changed at first, and whenever there may be news.
    pub fn follow(&self, call: &CallId) -> watch::Receiver<u64> {
        let mut news = self.followed().entry(call.clone()).or_default().subscribe();
        news.mark_changed();
        news
    }

    /// For what this process has just logged, which need not wait for the poll.
    pub fn announce(&self, call: &CallId) {
        if let Some(count) = self.followed().get(call) {
            count.send_modify(|_| ());
        }
    }

    /// It never returns.
    pub async fn poll(&self, store: &Store) {
        loop {
            tokio::time::sleep(POLL).await;
            self.followed().retain(|_, count| !count.is_closed());
            let calls: Vec<CallId> = self.followed().keys().cloned().collect();
            // An outage is reported elsewhere, and the next poll that works catches up.
            for (call, events) in store.count_events(&calls).await.unwrap_or_default() {
                if let Some(count) = self.followed().get(&call) {
                    count.send_if_modified(|count| std::mem::replace(count, events) != events);
                }
            }
        }
    }

    fn followed(&self) -> MutexGuard<'_, HashMap<CallId, watch::Sender<u64>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
