//! Writes to the audit log.

use sqlx::{AnyConnection, AssertSqlSafe};

use super::actor::Actor;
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
    CheckAgain,
    JointClaim,
    SpeakerChange,
    FailCall,
    NoAudio,
    WatchlistHit,
    WatchlistSpeaker,
    Enrol,
    Replace,
    AddSpeech,
    AddConfirmedSpeech,
    SameVoice,
    RefuseEnrolment,
    Consent,
    Export,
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
    AddFraudsterSpeech,
    DeleteFraudster,
    AddAgent,
    DeleteAgent,
    CreateApiKey,
    RevokeApiKey,
}

impl Action {
    /// Decisions and alerts, which make up the feed.
    pub const RESULTS: [Self; 6] = [
        Self::Decision,
        Self::SpeakerChange,
        Self::FailCall,
        Self::NoAudio,
        Self::WatchlistHit,
        Self::WatchlistSpeaker,
    ];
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
    /// The statement that inserts the event, with the present actor. Values for the `more` columns must then be bound.
    pub fn insert(self, more: &[&'static str]) -> Query<'static> {
        let common = ["id", "made_at", "action", "speaker", "call_id", "detail", "actor", "certificate", "note"];
        let columns = [&common[..], &["feed_position"], more].concat();
        let places: Vec<String> = (1..=columns.len()).map(|place| format!("${place}")).collect();
        let text = format!("INSERT INTO audit ({}) VALUES ({})", columns.join(", "), places.join(", "));
        let Actor { name, certificate, note } = &*Actor::current();
        sqlx::query(AssertSqlSafe(text))
            .bind(self.stamp.id)
            .bind(micros(self.stamp.at))
            .bind(<&str>::from(self.action))
            .bind(self.speaker.map(SpeakerId::as_str))
            .bind(self.call.map(CallId::as_str))
            // PostgreSQL's text cannot hold a NUL.
            .bind(self.detail.replace('\0', ""))
            .bind(name)
            .bind(certificate)
            .bind(note)
            .bind(Action::RESULTS.contains(&self.action).then_some(0i64))
    }
}

/// The statement that logs an event as happening now.
pub fn entry(action: Action, speaker: Option<&SpeakerId>, call: Option<&CallId>, detail: &str) -> Query<'static> {
    Entry { stamp: Stamp::now(), action, speaker, call, detail }.insert(&[])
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
