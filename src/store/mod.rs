//! The only link between trainers and verifiers: speakers, bundles, jobs and the audit log, in SQLite or PostgreSQL.

mod api_keys;
mod audit;
mod bundles;
mod calls;
mod crypto;
mod database;
mod error;
mod formats;
mod handle;
mod opening;
mod speakers;

pub use api_keys::{ApiKey, KeyRole};
pub use audit::entry::Action;
pub use audit::events::{AuditEvent, AuditFilter};
pub use audit::ids::Period;
pub use bundles::jobs::{Job, JobComparison, JobMeasurement, JobProgress, JobRequest, JobResult, JobRun, JobState};
pub use bundles::own_rates::OwnRate;
pub use bundles::versions::{Activation, BundleRecord, BundleSummary};
pub use calls::alerts::Alert;
pub use calls::attempts::{Attempt, Lockout, Settlement};
pub use calls::decisions::{DecisionRecord, Mark, MarkedCount};
pub use calls::held_speech::HeldPiece;
pub use calls::phone_calls::{Control, PhoneCall};
pub use crypto::key::new_key_text;
pub use crypto::keyring::KeySource;
pub use error::{Refusal, StoreError};
pub use handle::Store;
pub use opening::Location;
pub use speakers::enrolled::{Enrolled, SpeakerSpeech};
pub use speakers::enrolling::{Change, NewSpeech, Permit};
pub use speakers::fraudsters::{Fraudster, FraudsterVoice};
pub use speakers::pool::{PoolMember, PoolSwap};
pub use speakers::records::{SpeakerRecord, SpeakerState};
pub use speakers::sample::{SampledSpeaker, SpeakerSample};
pub use speakers::tombstones::{Erasure, ErasureCause};
pub use speakers::voiceprints::{ScannedSpeaker, StoredVoice};
