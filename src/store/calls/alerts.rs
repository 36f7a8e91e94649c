//! Logs what happens to a call apart from its decision, such as a change of speaker or a failure.

use std::time::Duration;

use crate::ids::{CallId, FraudsterId, SpeakerId};
use crate::store::audit::actor::Actor;
use crate::store::audit::entry::{Action, Entry, log};
use crate::store::audit::events::AuditEvent;
use crate::store::audit::ids::Stamp;
use crate::store::error::StoreError;
use crate::store::handle::Store;

pub struct Alert<'a> {
    pub action: Action,
    pub call: &'a CallId,
    pub speaker: Option<&'a SpeakerId>,
    pub detail: &'a str,
    /// How far into the call's audio it happened, where that is known.
    pub audio: Option<Duration>,
}

impl Store {
    /// Raises an alert for each of the `speakers` who have this entry's voice.
    pub async fn log_listed_speakers(&self, fraudster: &FraudsterId, speakers: &[SpeakerId]) -> Result<(), StoreError> {
        let mut transaction = self.database.begin().await?;
        for speaker in speakers {
            log(&mut transaction, Action::WatchlistSpeaker, Some(speaker), fraudster.as_str()).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Returns the event even if it could not be stored, since the call's client must still be told.
    pub async fn log_alert(&self, alert: Alert<'_>) -> (AuditEvent, Result<(), StoreError>) {
        let (Alert { action, call, speaker, detail, audio }, stamp) = (alert, Stamp::now());
        let event = AuditEvent {
            id: stamp.id.clone(),
            at: stamp.at,
            action: <&str>::from(action).into(),
            speaker: speaker.cloned(),
            call: Some(call.clone()),
            detail: detail.replace('\0', ""),
            actor: Actor::clone(&Actor::current()),
            decision: None,
            audio,
        };
        let insert = Entry { stamp, action, speaker, call: Some(call), detail }.insert(&["audio_micros"]);
        let stored = self.database.execute(insert.bind(audio.map(|audio| audio.as_micros() as i64))).await;
        (event, stored.map(drop))
    }
}
