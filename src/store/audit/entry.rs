//! Writes to the audit log.

use sqlx::AnyConnection;

use super::ids::Stamp;
use crate::ids::{CallId, SpeakerId};
use crate::store::database::columns::micros;
use crate::store::database::connections::Query;
use crate::store::error::StoreError;

/// What an event records. The names are stored and shown to clients, so they must not change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Decision,
    Mark,
    Register,
    Claim,
    Pause,
    Resume,
    SpeakerChange,
    FailCall,
    NoAudio,
    Enrol,
    Replace,
    AddSpeech,
    AddConfirmedSpeech,
    SameVoice,
    RefuseEnrolment,
    Consent,
    Lock,
    LockOut,
    Unlock,
    Delete,
    OptOut,
    OptIn,
    Expire,
    EraseAgain,
    HoldRetention,
    ReleaseRetention,
    AddBundle,
    ActivateBundle,
    RollBack,
    DeleteBundle,
    UpgradeStarter,
    ThresholdRise,
    CreateJob,
    EndJob,
    RotateKey,
    AddFraudster,
    DeleteFraudster,
    AddAgent,
    DeleteAgent,
    CreateApiKey,
    RevokeApiKey,
}

/// The columns that every event has.
pub struct Entry<'a> {
    pub stamp: Stamp,
    pub action: Action,
    pub speaker: Option<&'a SpeakerId>,
    pub call: Option<&'a CallId>,
    pub detail: &'a str,
}

impl Entry<'_> {
    /// Binds the columns as the first six parameters of `query`, in the table's order.
    pub fn bind(self, query: Query<'_>) -> Query<'_> {
        let query = query.bind(self.stamp.id).bind(micros(self.stamp.at)).bind(<&str>::from(self.action));
        let query = query.bind(self.speaker.map(SpeakerId::as_str)).bind(self.call.map(CallId::as_str));
        // PostgreSQL's text cannot hold a NUL.
        query.bind(self.detail.replace('\0', ""))
    }
}

/// The statement that logs an event as happening now.
pub fn entry(action: Action, speaker: Option<&SpeakerId>, call: Option<&CallId>, detail: &str) -> Query<'static> {
    let insert = "INSERT INTO audit (id, made_at, action, speaker, call_id, detail) VALUES ($1, $2, $3, $4, $5, $6)";
    Entry { stamp: Stamp::now(), action, speaker, call, detail }.bind(sqlx::query(insert))
}

/// Logs a change in the transaction that makes it.
pub async fn log(
    connection: &mut AnyConnection,
    action: Action,
    speaker: Option<&SpeakerId>,
    detail: &str,
) -> Result<(), StoreError> {
    entry(action, speaker, None, detail).execute(connection).await?;
    Ok(())
}
