//! One call, as a state machine with no socket, clock or SQL: audio in, events out.

mod event;
mod fingerprinter;
mod intake;
mod joint;
mod live;
mod recorded;
mod screener;
mod settings;
mod verification;

pub use event::{Decision, Event, Request, Score};
pub use live::Call;
pub use recorded::RecordedCall;
pub use settings::CallSettings;
