//! Streams stored decisions and alerts: those of one call, or those of the whole deployment.

use std::collections::HashSet;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, Interval, interval_at};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::calls::Calls;
use crate::ids::CallId;
use crate::server::api::{self, watch_call_response, watch_events_response};
use crate::server::error::{ServerError, invalid};
use crate::server::messages::paging::LARGEST_PAGE;
use crate::server::messages::results::CallResult;
use crate::store::{Action, AuditFilter, FeedPosition, Store};

/// Well within the 60 s of silence after which load balancers commonly close a stream.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// The cursor before every event.
const START: &str = "start";
const EVENTS_AT_ONCE: u32 = 200;

/// The sending end of a watcher's stream.
pub struct Watcher<Message> {
    outbox: mpsc::Sender<Message>,
    /// Cancelled at shutdown, once the daemon's last call has ended.
    closed: CancellationToken,
    heartbeat: Interval,
}

impl<Message> Watcher<Message> {
    pub fn new(outbox: mpsc::Sender<Message>, closed: CancellationToken) -> Self {
        Self { outbox, closed, heartbeat: interval_at(Instant::now() + HEARTBEAT, HEARTBEAT) }
    }

    /// Sends heartbeats until there is `news`. Returns false if the client has gone.
    async fn wait<T>(
        &mut self,
        news: &mut watch::Receiver<T>,
        beat: impl Fn() -> Message,
    ) -> Result<bool, ServerError> {
        loop {
            tokio::select! {
                biased;
                _ = news.changed() => return Ok(true),
                () = self.closed.cancelled() => return Err(ServerError::ShuttingDown),
                () = self.outbox.closed() => return Ok(false),
                _ = self.heartbeat.tick() => drop(self.outbox.try_send(beat())),
            }
        }
    }

    async fn send(&mut self, message: Message) -> Result<(), ServerError> {
        self.heartbeat.reset();
        self.outbox.send(message).await.map_err(|_| ServerError::ClientGone)
    }
}

pub async fn watch_call(
    calls: &Calls,
    call: CallId,
    mut watcher: Watcher<watch_call_response::Event>,
) -> Result<(), ServerError> {
    use watch_call_response::Event;
    let (mut news, mut sent, mut is_backlog) = (calls.notifier.subscribe(&call), HashSet::new(), true);
    let (filter, mut awaited_check) = (AuditFilter { call: Some(call), ..Default::default() }, None);
    while watcher.wait(&mut news, || Event::Heartbeat(api::Heartbeat {})).await? {
        // The log is read from the start, since a verifier whose clock is behind logs events that sort before those already seen.
        let (mut after, mut events) = (Some(String::new()), Vec::new());
        while let Some(last) = after {
            let page = calls.store.audit(&filter, &last, LARGEST_PAGE).await?;
            after = page.get(LARGEST_PAGE as usize - 1).map(|event| event.id.clone());
            events.extend(page);
        }
        // An accept from before a transfer or another check says nothing of who is on the line now.
        if std::mem::take(&mut is_backlog) {
            let latest_use = events
                .iter()
                .rposition(|event| matches!(event.action.parse(), Ok(Action::Register | Action::CheckAgain)));
            sent.extend(events.drain(..latest_use.unwrap_or(0)).map(|event| event.id));
            let asked = events.first().filter(|event| event.action.parse() == Ok(Action::CheckAgain));
            awaited_check = asked.map(|event| event.detail.clone());
        }
        for event in events.into_iter().filter(|event| sent.insert(event.id.clone())) {
            awaited_check.take_if(|_| matches!(event.action.parse(), Ok(Action::Register | Action::FailCall)));
            match CallResult::of(event) {
                // The check before is decided only after the next has been asked for.
                Some(CallResult::Decision(decision))
                    if awaited_check.as_ref().is_some_and(|id| *id != decision.check_id) => {}
                Some(CallResult::Decision(decision)) => {
                    awaited_check = None;
                    watcher.send(Event::Decision(*decision)).await?
                }
                Some(CallResult::Alert(alert)) => watcher.send(Event::Alert(alert)).await?,
                None => {}
            }
        }
    }
    Ok(())
}

/// Where a reader of the feed is. Clients get the id of the last event, which a restore of the store cannot give to another.
pub struct Cursor {
    position: FeedPosition,
    text: String,
}

impl Cursor {
    pub async fn find(store: &Store, text: String) -> Result<Self, ServerError> {
        match text.as_str() {
            START => Ok(Self { position: FeedPosition::default(), text }),
            "" => {
                let position = store.advance_feed().await?;
                Ok(Self { position, text: store.feed_event_at(position).await?.unwrap_or(START.into()) })
            }
            _ => {
                let id = Uuid::parse_str(&text).map_err(|_| invalid("cursor")("no event has had such a cursor"))?;
                Ok(Self { position: store.feed_position_of(&id.to_string()).await?, text })
            }
        }
    }

    fn with(&self, event: watch_events_response::Event) -> api::WatchEventsResponse {
        api::WatchEventsResponse { cursor: self.text.clone(), event: Some(event) }
    }
}

pub async fn watch_events(
    calls: &Calls,
    mut cursor: Cursor,
    mut watcher: Watcher<api::WatchEventsResponse>,
) -> Result<(), ServerError> {
    use watch_events_response::Event;
    let (mut news, beat) = (calls.feed.subscribe(), || Event::Heartbeat(api::Heartbeat {}));
    watcher.send(cursor.with(beat())).await?;
    while watcher.wait(&mut news, || cursor.with(beat())).await? {
        let events = calls.store.feed(cursor.position, EVENTS_AT_ONCE).await?;
        if events.len() == EVENTS_AT_ONCE as usize {
            news.mark_changed();
        }
        for (position, event) in events {
            cursor = Cursor { position, text: event.id.clone() };
            match CallResult::of(event) {
                Some(CallResult::Decision(decision)) => watcher.send(cursor.with(Event::Decision(*decision))).await?,
                Some(CallResult::Alert(alert)) => watcher.send(cursor.with(Event::Alert(alert))).await?,
                None => {}
            }
        }
    }
    Ok(())
}
