//! Every way in which the daemon can fail, and the gRPC status for each.

use std::fmt::Display;
use std::net::SocketAddr;
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use super::access::denial::Denial;
use super::telemetry;
use crate::audio::AudioError;
use crate::bundle::BundleError;
use crate::enrolment::EnrolmentError;
use crate::store::{Refusal, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("{field}: {problem}")]
    Invalid { field: &'static str, problem: String },
    #[error("the stream ended without a commit message, so nothing was stored")]
    NotCommitted,
    #[error("the daemon is too busy to take another call: try another, or try again")]
    Overloaded,
    #[error("the daemon is at its limit of {most} {what}: try another, or try again")]
    Full { most: u32, what: &'static str },
    #[error("the client sent or read nothing for {} s, which is the limit", .0.as_secs())]
    Idle(Duration),
    #[error("the call has passed the limit of {} s", .0.as_secs())]
    TooLong(Duration),
    #[error("the daemon is shutting down: try another")]
    ShuttingDown,
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("the call met a fault in the daemon")]
    Panicked,
    #[error(transparent)]
    Network(#[from] crate::engine::network::NetworkError),
    #[error("{0}")]
    Job(String),
    #[error("cannot use {} as the corpus root: {cause}", path.display())]
    CorpusRoot { path: std::path::PathBuf, cause: std::io::Error },
    #[error("the client has gone")]
    ClientGone,
    #[error(transparent)]
    Transport(#[from] Status),
    #[error(transparent)]
    Audio(#[from] AudioError),
    #[error(transparent)]
    Enrolment(#[from] EnrolmentError),
    #[error(transparent)]
    Bundle(#[from] BundleError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("an internal task failed")]
    Task(#[from] tokio::task::JoinError),
    #[error("cannot listen on {address}: {cause}")]
    Bind { address: SocketAddr, cause: std::io::Error },
    #[error("the daemon will not start like this:\n- {}", .0.join("\n- "))]
    Config(Vec<&'static str>),
    #[error("cannot use {} for TLS: {cause}", path.display())]
    Tls { path: std::path::PathBuf, cause: String },
}

impl ServerError {
    /// Counts and logs the error as the end of a call, and returns the status for its client.
    pub(super) fn report_call_failure(self) -> Status {
        let status = Status::from(self);
        telemetry::call_failed(&status);
        status
    }

    /// Whether it is the doing of the daemon or its operator, which no caller could have brought about.
    pub(super) fn is_internal(&self) -> bool {
        let is_stores = matches!(self, Self::Store(error) if !matches!(error, StoreError::Refused(_)));
        is_stores || matches!(self, Self::Task(_) | Self::Panicked | Self::ShuttingDown | Self::Denied(_))
    }

    /// The limit or rule that turned the client away, as the metrics name it.
    fn limit(&self) -> Option<&'static str> {
        Some(match self {
            Self::Overloaded | Self::Full { .. } => "capacity",
            Self::Idle(_) => "idle",
            Self::TooLong(_) => "length",
            Self::ShuttingDown => "shutting_down",
            Self::Denied(_) => "access",
            Self::Audio(AudioError::OverLimit(_)) | Self::Bundle(BundleError::TooLarge) => "size",
            Self::Transport(status) if status.code() == Code::OutOfRange => "size",
            Self::Store(StoreError::Refused(Refusal::NoSuchCall)) => "unknown_call",
            _ => return None,
        })
    }
}

/// Blames a field of the request.
pub fn invalid<P: Display>(field: &'static str) -> impl Fn(P) -> ServerError {
    move |problem| ServerError::Invalid { field, problem: problem.to_string() }
}

impl From<Refusal> for ServerError {
    fn from(refusal: Refusal) -> Self {
        Self::Store(refusal.into())
    }
}

fn code_of(refusal: Refusal) -> Code {
    use Refusal as R;
    match refusal {
        R::NoSuchSpeaker | R::NoSuchDecision | R::NoSuchBundle | R::NoSuchNetwork | R::NoSuchJob => Code::NotFound,
        R::NoSuchKey | R::NoSuchFraudster | R::NoSuchAgent | R::NoSuchCall | R::NoHeldSpeech => Code::NotFound,
        R::AlreadyEnrolled | R::NameTaken => Code::AlreadyExists,
        R::ChangedMeanwhile => Code::Aborted,
        _ => Code::FailedPrecondition,
    }
}

/// Builds a status that carries a stable name for its cause, which programs can rely on.
fn with_reason(code: Code, reason: &str, error: &ServerError) -> Status {
    Status::with_error_details(code, error.to_string(), ErrorDetails::with_error_info(reason, "voicegate", []))
}

impl From<ServerError> for Status {
    fn from(error: ServerError) -> Self {
        use ServerError as E;
        error.limit().into_iter().for_each(telemetry::refused);
        let code = match &error {
            E::Denied(denial @ (Denial::WrongRole(_) | Denial::ForeignOrigin | Denial::BadSignature(_))) => {
                return with_reason(Code::PermissionDenied, denial.into(), &error);
            }
            E::Denied(denial) => return with_reason(Code::Unauthenticated, denial.into(), &error),
            E::Transport(status) => return status.clone(),
            E::Invalid { field, problem } => {
                let details = ErrorDetails::with_bad_request_violation(*field, problem);
                return Self::with_error_details(Code::InvalidArgument, error.to_string(), details);
            }
            E::Enrolment(cause) => return with_reason(Code::InvalidArgument, cause.into(), &error),
            E::Store(StoreError::Refused(refusal)) => return with_reason(code_of(*refusal), refusal.into(), &error),
            E::Idle(_) => Code::DeadlineExceeded,
            E::Audio(AudioError::OverLimit(_)) | E::Bundle(BundleError::TooLarge) | E::TooLong(_) => Code::OutOfRange,
            E::Audio(_) | E::Bundle(_) | E::Network(_) => Code::InvalidArgument,
            E::NotCommitted => Code::Aborted,
            E::ShuttingDown => return Self::unavailable(error.to_string()),
            E::Overloaded | E::Full { .. } => Code::ResourceExhausted,
            E::ClientGone => Code::Cancelled,
            E::Store(StoreError::Damaged(_)) => Code::DataLoss,
            E::Store(_) => Code::Unavailable,
            E::Task(_)
            | E::Job(_)
            | E::CorpusRoot { .. }
            | E::Bind { .. }
            | E::Config(_)
            | E::Tls { .. }
            | E::Panicked => Code::Internal,
        };
        if matches!(code, Code::DataLoss | Code::Unavailable | Code::Internal) {
            tracing::error!(%error, "request failed");
        }
        Self::new(code, error.to_string())
    }
}
