//! Tells those who watch a call that the audit log has more about it. One poll of the store serves them all.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

use crate::ids::CallId;
use crate::store::Store;

pub const POLL: Duration = Duration::from_millis(150);

/// Holds how many events each call was last seen to have.
#[derive(Default)]
pub struct Notifier(Mutex<HashMap<CallId, watch::Sender<u64>>>);

impl Notifier {
    /// The receiver is marked as changed at first, and whenever there may be news.
    pub fn subscribe(&self, call: &CallId) -> watch::Receiver<u64> {
        let mut news = self.watched().entry(call.clone()).or_default().subscribe();
        news.mark_changed();
        news
    }

    /// Wakes the subscribers at once, for an event that this process has just logged.
    pub fn notify(&self, call: &CallId) {
        if let Some(count) = self.watched().get(call) {
            count.send_modify(|_| ());
        }
    }

    /// Notices the events that other processes log. It never returns.
    pub async fn poll(&self, store: &Store) {
        loop {
            tokio::time::sleep(POLL).await;
            self.watched().retain(|_, count| !count.is_closed());
            let calls: Vec<CallId> = self.watched().keys().cloned().collect();
            // An outage is reported elsewhere, and the next poll that works catches up.
            for (call, events) in store.count_events(&calls).await.unwrap_or_default() {
                if let Some(count) = self.watched().get(&call) {
                    count.send_if_modified(|count| std::mem::replace(count, events) != events);
                }
            }
        }
    }

    fn watched(&self) -> MutexGuard<'_, HashMap<CallId, watch::Sender<u64>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
