//! The other end of a call, as its session sees it.

use futures_util::Stream;
use tokio::sync::mpsc;

use super::timeouts::Timeouts;
use crate::server::access::grant::Grant;
use crate::server::api::verify_request::Input;
use crate::server::api::verify_response::Event;
use crate::server::error::ServerError;
use crate::store::PhoneCall;

/// Where a call's events wait for the client to read them.
pub type Outbox = mpsc::Sender<Event>;

/// A call's messages. Polling must be cancel-safe, since a timeout may drop a wait for the next one.
pub trait Inputs: Stream<Item = Result<Input, ServerError>> + Unpin + Send {}

impl<T: Stream<Item = Result<Input, ServerError>> + Unpin + Send> Inputs for T {}

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    /// The client speaks the API itself, so it is told of errors and stops sending once it has its answer.
    Api,
    /// A phone system, through the adapter of this name. It sends audio until the caller hangs up, and the
    /// application that steers the call learns of errors from alerts.
    Adapter(&'static str),
}

impl Transport {
    /// The `transport` label in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Api => "api",
            Self::Adapter(name) => name,
        }
    }
}

pub struct Client {
    pub transport: Transport,
    /// Absent if the client's protocol has no replies.
    pub outbox: Option<Outbox>,
    pub timeouts: Timeouts,
    pub grant: Grant,
    pub registration: Option<PhoneCall>,
    pub has_decision: bool,
    /// How many checks that `ControlCall` asked for have begun.
    pub checks_begun: usize,
}

impl Client {
    pub fn is_adapter(&self) -> bool {
        self.transport != Transport::Api
    }
}
