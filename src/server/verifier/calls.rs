//! Admits calls and sees them to their end, whatever transport they came by.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt};
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::notifier::Follower;
use super::recorder::Ledger;
use super::session::Session;
use super::timeouts::Patience;
use crate::ids::{CallId, SpeakerId};
use crate::server::api::verify_request::Input;
use crate::server::api::verify_response::Event;
use crate::server::compute::{cores, slow_queue};
use crate::server::config::Config;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::server::models::active::Models;
use crate::server::readiness::Readiness;
use crate::server::{api, telemetry};
use crate::store::{Action, Store};

pub use timeouts::Patience;

pub type Outbox = mpsc::Sender<Event>;

/// Dropping a wait for the next input must lose nothing.
pub trait Inputs: Stream<Item = Result<Input, ServerError>> + Unpin + Send {}

impl<T: Stream<Item = Result<Input, ServerError>> + Unpin + Send> Inputs for T {}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Transport {
    Api,
    Twilio,
    AudioSocket,
}

pub struct Calls {
    pub store: Arc<Store>,
    pub config: Config,
    pub follower: Follower,
    /// Calls in flight are ended.
    pub cut_off: CancellationToken,
    models: Arc<Models>,
    readiness: Arc<Readiness>,
    places: Semaphore,
    turns_for_recordings: Semaphore,
}

impl Calls {
    pub fn new(store: Arc<Store>, models: Arc<Models>, readiness: Arc<Readiness>, config: Config) -> Self {
        let (places, turns_for_recordings) = (Semaphore::new(config.limits.calls as usize), Semaphore::new(cores()));
        let (follower, cut_off) = Default::default();
        Self { store, config, follower, cut_off, models, readiness, places, turns_for_recordings }
    }

    pub fn patience(&self) -> Patience {
        Patience::new(self.config.limits, &self.cut_off)
    }

    /// Returns when no call is in flight.
    pub async fn all_ended(&self) {
        let _ = self.places.acquire_many(self.config.limits.calls).await;
    }

    /// For a client that sends `start` itself, and reads the events.
    pub async fn converse(self: Arc<Self>, mut inputs: impl Inputs, outbox: Outbox) -> Result<(), ServerError> {
        let (place, mut patience) = (self.admit()?, self.patience());
        let Some(Input::Start(start)) = patience.wait(inputs.next()).await?.transpose()? else {
            return Err(invalid("start")("the first message must be start, before any audio"));
        };
        self.run((Transport::Api, Ok(place)), &start, (&mut inputs, Some(&outbox)), &mut patience).await
    }

    /// For a client that cannot read. Whoever watches the call is told of a failure.
    pub async fn listen(
        self: &Arc<Self>,
        transport: Transport,
        start: &api::Start,
        inputs: &mut impl Inputs,
        patience: &mut Patience,
    ) -> Result<(), ServerError> {
        self.run((transport, self.admit()), start, (inputs, None), patience).await
    }

    /// Logs it, for whoever watches the call.
    pub async fn alert(
        &self,
        action: Action,
        about: (Option<&SpeakerId>, &CallId),
        what: (&str, Option<Duration>),
    ) -> Option<api::Alert> {
        let (event, stored) = self.store.log_alert(action, about, what).await;
        if let Err(error) = stored {
            tracing::error!(%error, "cannot record an alert");
        }
        self.follower.announce(about.1);
        convert::alert(event).inspect(|alert| telemetry::alerted(alert.kind()))
    }

    fn admit(&self) -> Result<SemaphorePermit<'_>, ServerError> {
        if self.readiness.draining.is_cancelled() {
            return Err(ServerError::ShuttingDown);
        }
        // Calls in flight wait their turn. They are never decided without the network.
        if self.models.active().bundle.engine.embedding.is_some() && slow_queue() >= self.config.most_network_queue {
            return Err(ServerError::Overloaded);
        }
        self.places.try_acquire().map_err(|_| ServerError::Full { most: self.config.limits.calls, what: "calls" })
    }

    async fn run(
        self: &Arc<Self>,
        (transport, place): (Transport, Result<SemaphorePermit<'_>, ServerError>),
        start: &api::Start,
        (inputs, outbox): (&mut impl Inputs, Option<&Outbox>),
        patience: &mut Patience,
    ) -> Result<(), ServerError> {
        let id = if start.call_id.is_empty() { &Uuid::now_v7().to_string() } else { &start.call_id };
        let (id, loaded) = (id.parse().map_err(invalid("start.call_id"))?, self.models.active());
        let mut ledger = Ledger::new(Arc::clone(self), id, loaded.bundle.version().clone());
        let (ending, _place) = match place {
            Ok(place) => {
                let _active = telemetry::ActiveCall::begin(transport.into());
                let session = Session::start((self, loaded), (&mut ledger, patience, outbox), start);
                let call = AssertUnwindSafe(async { session.await?.run(inputs).await }).catch_unwind();
                (call.await.unwrap_or(Err(ServerError::Panicked)), Some(place))
            }
            Err(refusal) => (Err(refusal), None),
        };
        if let Err(error) = &ending
            && (ledger.abandon(error).await || outbox.is_none())
        {
            ledger.alert(Action::FailCall, &error.to_string(), None).await;
        }
        ending
    }

    /// However many recordings are sent at once, live calls wait for no more than a second's work on each core.
    async fn give_way(&self) {
        let _turn = self.turns_for_recordings.acquire().await;
        tokio::task::yield_now().await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::*;
    use crate::audio::AudioFormat;
    use crate::server::Daemon;

    #[tokio::test]
    async fn a_panic_ends_one_call_and_frees_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let mut config = Config::local(folder.path().into());
        config.limits.calls = 1;
        let daemon = Daemon::start(config).await.unwrap();
        let start = || Ok(Input::Start(api::Start { format: Some(AudioFormat::DECODED.into()), ..Default::default() }));
        let (outbox, mut events) = mpsc::channel(8);

        let faulty = stream::iter([start()]).chain(stream::poll_fn(|_| panic!("a fault")));
        let ending = Arc::clone(&daemon.calls).converse(faulty, outbox.clone()).await;
        assert_eq!(tonic::Status::from(ending.unwrap_err()).code(), tonic::Code::Internal);

        Arc::clone(&daemon.calls).converse(stream::iter([start()]), outbox).await.unwrap();
        assert!(matches!(std::iter::from_fn(|| events.try_recv().ok()).last(), Some(Event::Decision(_))));
    }
}
