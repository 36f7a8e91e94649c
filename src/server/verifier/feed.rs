//! Keeps the deployment's feed numbered, and tells its readers when it grows. One poll of the store serves them all.

use std::time::Duration;

use tokio::sync::watch;

use crate::store::{FeedPosition, Store};

const POLL: Duration = Duration::from_millis(100);
/// Numbering is a write, so it is done seldom while this process has no reader.
const POLLS_SKIPPED_WHEN_UNREAD: usize = 20;

#[derive(Default)]
pub struct Feed(watch::Sender<FeedPosition>);

impl Feed {
    /// The receiver is marked as changed at first, and whenever there are new events.
    pub fn subscribe(&self) -> watch::Receiver<FeedPosition> {
        let mut news = self.0.subscribe();
        news.mark_changed();
        news
    }

    /// It never returns.
    pub async fn follow(&self, store: &Store, has_webhook: bool) {
        for poll in (0..=POLLS_SKIPPED_WHEN_UNREAD).cycle() {
            tokio::time::sleep(POLL).await;
            // An outage is reported elsewhere, and the next poll that works catches up.
            if (poll == 0 || has_webhook || !self.0.is_closed())
                && let Ok(end) = store.advance_feed().await
            {
                self.0.send_if_modified(|known| std::mem::replace(known, end) != end);
            }
        }
    }
}
