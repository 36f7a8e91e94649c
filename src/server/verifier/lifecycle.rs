//! Takes a call from admission to its end, and settles its attempt however it ends.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt};
use tokio::sync::SemaphorePermit;
use uuid::Uuid;

use super::calls::Calls;
use super::client::{Client, Inputs, Outbox, Transport};
use super::recorder::CallRecorder;
use super::session::Session;
use crate::ids::CallId;
use crate::server::access::grant::Grant;
use crate::server::api::verify_request::Input;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::server::{api, telemetry};
use crate::store::Action;

impl Calls {
    /// Runs a call whose first input is its `start` message.
    pub async fn run_api_call(
        self: Arc<Self>,
        mut inputs: impl Inputs,
        outbox: Outbox,
        grant: Grant,
    ) -> Result<(), ServerError> {
        let permit = self.admit()?;
        let mut timeouts = self.timeouts();
        let first = tokio::select! {
            first = timeouts.wait(inputs.next()) => first?.transpose()?,
            denial = grant.revoked() => return Err(denial.into()),
        };
        let Some(Input::Start(start)) = first else {
            return Err(invalid("start")("the first message must be start, before any audio"));
        };
        let (mut registration, mut connected) = (None, None);
        if let Some(id) = convert::optional::<CallId>("start.call_id", &start.call_id)? {
            id.check_new().map_err(invalid("start.call_id"))?;
            // Most calls have no registration, and reading is cheaper than the write that connects to one.
            registration = self.store.registration(&id).await?;
            if registration.is_some() {
                connected = self.store.connect_call(&id).await?;
            }
        }
        // A registration that is in use binds a second call under its id too, but only the first call ends it.
        let registration = connected.clone().or(registration);
        let mut client = Client {
            transport: Transport::Api,
            outbox: Some(outbox),
            timeouts,
            grant,
            registration,
            has_decision: false,
            checks_begun: 0,
        };
        let ending = Arc::clone(&client.grant.actor).act(self.run(Ok(permit), &start, &mut inputs, &mut client)).await;
        // A call that failed may be tried again, and must then be bound as before. What a failure leaves is pruned later.
        let _ = match connected {
            Some(call) if client.has_decision => self.end_call(&call, client.checks_begun).await,
            Some(call) => self.store.disconnect_call(&call).await,
            None => Ok(()),
        };
        ending
    }

    /// Runs a call that an adapter has connected. Even a refusal is logged as an alert, for those who watch the call.
    pub async fn run_adapter_call(
        self: &Arc<Self>,
        start: &api::Start,
        inputs: &mut impl Inputs,
        client: &mut Client,
    ) -> Result<(), ServerError> {
        Arc::clone(&client.grant.actor).act(self.run(self.admit(), start, inputs, client)).await
    }

    async fn run(
        self: &Arc<Self>,
        admission: Result<SemaphorePermit<'_>, ServerError>,
        start: &api::Start,
        inputs: &mut impl Inputs,
        client: &mut Client,
    ) -> Result<(), ServerError> {
        let id = if start.call_id.is_empty() { &Uuid::now_v7().to_string() } else { &start.call_id };
        let (id, loaded) = (id.parse().map_err(invalid("start.call_id"))?, self.models.active());
        let mut recorder =
            CallRecorder::new(Arc::clone(self), id, loaded.bundle.version().clone(), client.grant.protocol);
        // The permit is kept until the attempt is settled, so that a shutdown waits for that too.
        let (ending, _permit) = match admission {
            Ok(permit) => {
                let _active = telemetry::ActiveCall::begin(client.transport.name());
                let session = Session::start(self, loaded, &mut recorder, client, start);
                let call = AssertUnwindSafe(async { session.await?.run(inputs).await }).catch_unwind();
                (call.await.unwrap_or(Err(ServerError::Panicked)), Some(permit))
            }
            Err(refusal) => (Err(refusal), None),
        };
        if let Err(error) = &ending
            && (recorder.abandon(error).await || client.registration.is_some())
        {
            recorder.alert(Action::FailCall, &error.to_string(), None).await;
        }
        ending
    }
}
