//! Calls that are registered before their audio comes. A phone system cannot send a claim or a pause, so an
//! application sends them through any verifier, and they reach the call through the store.

use std::time::Duration;

use sqlx::Row;
use sqlx::any::AnyRow;

use crate::ids::{CallId, SpeakerId};
use crate::store::audit::entry::{Action, entry};
use crate::store::audit::ids::Stamp;
use crate::store::database::columns::{Columns, ago, now};
use crate::store::database::connections::with_timeout;
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

/// How long a registration waits for its audio.
const REGISTRATION_LASTS: Duration = Duration::from_secs(600);
/// A call's watchers are told if it has had no audio by this long after its registration.
const AUDIO_EXPECTED_WITHIN: Duration = Duration::from_secs(30);

#[derive(Clone, PartialEq)]
pub struct PhoneCall {
    pub id: CallId,
    /// Tells this use of the id from a later one.
    registration: String,
    /// The call's options, in an encoding that only the server reads.
    pub options: Vec<u8>,
    pub speaker: Option<SpeakerId>,
    pub is_paused: bool,
}

/// How a registered call has failed to come.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Overdue {
    #[error("the call has not connected in the {} s since it was registered", AUDIO_EXPECTED_WITHIN.as_secs())]
    Unconnected,
    #[error("the call has connected, but has sent no audio in the {} s since it was registered", AUDIO_EXPECTED_WITHIN.as_secs())]
    Silent,
    #[error("the call did not connect within {} minutes, so its registration has lapsed", REGISTRATION_LASTS.as_secs() / 60)]
    Lapsed,
}

pub enum Control {
    Claim(SpeakerId),
    Pause,
    Resume,
}

fn phone_call(row: AnyRow) -> Result<PhoneCall, StoreError> {
    Ok(PhoneCall {
        id: row.parsed("id")?,
        registration: row.try_get("registration")?,
        options: row.try_get("options")?,
        speaker: row.optional("speaker")?,
        is_paused: row.try_get::<i64, _>("is_paused")? != 0,
    })
}

impl Store {
    /// Announces a call, replacing any earlier use of its id.
    pub async fn register_call(
        &self,
        id: &CallId,
        speaker: Option<&SpeakerId>,
        options: Vec<u8>,
    ) -> Result<(), StoreError> {
        let register = sqlx::query(
            "INSERT INTO phone_calls VALUES ($1, $2, $3, $4, $5, 0, 0, 1) ON CONFLICT (id) DO UPDATE
             SET registration = $2, registered_at = $3, options = $4, speaker = $5, is_paused = 0, is_connected = 0,
                 awaits_audio = 1",
        );
        let register = register.bind(id.as_str()).bind(Stamp::now().id).bind(now()).bind(options);
        with_timeout(async {
            let mut transaction = self.database.begin().await?;
            register.bind(speaker.map(SpeakerId::as_str)).execute(&mut *transaction).await?;
            entry(Action::Register, speaker, Some(id), "").execute(&mut *transaction).await?;
            Ok(transaction.commit().await?)
        })
        .await
    }

    /// Uses up the id's registration, if it has one.
    pub async fn connect_call(&self, id: &CallId) -> Result<Option<PhoneCall>, StoreError> {
        let connect = sqlx::query(
            "UPDATE phone_calls SET is_connected = 1 WHERE id = $1 AND is_connected = 0 AND registered_at > $2 RETURNING *",
        );
        let connect = connect.bind(id.as_str()).bind(ago(REGISTRATION_LASTS));
        with_timeout(async {
            connect.fetch_all(&mut *self.database.writer().await?).await?.pop().map(phone_call).transpose()
        })
        .await
    }

    /// Gives the registration back, for another connection.
    pub async fn disconnect_call(&self, call: &PhoneCall) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE phone_calls SET is_connected = 0 WHERE id = $1 AND registration = $2");
        self.database.execute(update.bind(call.id.as_str()).bind(&call.registration)).await.map(drop)
    }

    /// The id's registration, whether it waits for its call or is in use.
    pub async fn registration(&self, id: &CallId) -> Result<Option<PhoneCall>, StoreError> {
        let query = sqlx::query("SELECT * FROM phone_calls WHERE id = $1 AND (is_connected = 1 OR registered_at > $2)");
        let found = self.database.optional(query.bind(id.as_str()).bind(ago(REGISTRATION_LASTS))).await?;
        found.map(phone_call).transpose()
    }

    pub async fn stop_awaiting_audio(&self, call: &PhoneCall) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE phone_calls SET awaits_audio = 0 WHERE id = $1 AND registration = $2");
        self.database.execute(update.bind(call.id.as_str()).bind(&call.registration)).await.map(drop)
    }

    /// Finds the calls that are newly overdue. Each goes to just one of the processes that ask.
    pub async fn take_overdue_calls(&self) -> Result<Vec<(PhoneCall, Overdue)>, StoreError> {
        let lapsed = sqlx::query("DELETE FROM phone_calls WHERE is_connected = 0 AND registered_at <= $1 RETURNING *");
        let late = "UPDATE phone_calls SET awaits_audio = 0 WHERE awaits_audio = 1 AND registered_at <= $1 RETURNING *";
        with_timeout(async {
            let (mut connection, mut overdue) = (self.database.writer().await?, Vec::new());
            for row in lapsed.bind(ago(REGISTRATION_LASTS)).fetch_all(&mut *connection).await? {
                overdue.push((phone_call(row)?, Overdue::Lapsed));
            }
            for row in sqlx::query(late).bind(ago(AUDIO_EXPECTED_WITHIN)).fetch_all(&mut *connection).await? {
                let how =
                    if row.try_get::<i64, _>("is_connected")? == 0 { Overdue::Unconnected } else { Overdue::Silent };
                overdue.push((phone_call(row)?, how));
            }
            Ok(overdue)
        })
        .await
    }

    /// The call as it stands now.
    pub async fn phone_call(&self, call: &PhoneCall) -> Result<Option<PhoneCall>, StoreError> {
        let query = sqlx::query("SELECT * FROM phone_calls WHERE id = $1 AND registration = $2");
        self.database.optional(query.bind(call.id.as_str()).bind(&call.registration)).await?.map(phone_call).transpose()
    }

    /// Stores a claim, pause or resume. It is also logged, since the call's verifier watches the log for changes.
    pub async fn control_call(&self, id: &CallId, control: Control) -> Result<(), StoreError> {
        let (action, speaker, is_paused) = match &control {
            Control::Claim(speaker) => (Action::Claim, Some(speaker), None),
            Control::Pause => (Action::Pause, None, Some(1i64)),
            Control::Resume => (Action::Resume, None, Some(0)),
        };
        with_timeout(async {
            let mut transaction = self.database.begin().await?;
            let update = sqlx::query(
                "UPDATE phone_calls SET is_paused = COALESCE($2, is_paused), speaker = COALESCE(speaker, $3)
                 WHERE id = $1 AND (is_connected = 1 OR registered_at > $4) RETURNING *",
            );
            let update = update.bind(id.as_str()).bind(is_paused).bind(speaker.map(SpeakerId::as_str));
            let row = update.bind(ago(REGISTRATION_LASTS)).fetch_optional(&mut *transaction).await?;
            let call = phone_call(row.ok_or(Refusal::NoSuchCall)?)?;
            if speaker.is_some() && speaker != call.speaker.as_ref() {
                return Err(Refusal::OtherClaim.into());
            }
            entry(action, call.speaker.as_ref(), Some(id), "").execute(&mut *transaction).await?;
            Ok(transaction.commit().await?)
        })
        .await
    }

    pub async fn end_call(&self, call: &PhoneCall) -> Result<(), StoreError> {
        let delete = sqlx::query("DELETE FROM phone_calls WHERE id = $1 AND registration = $2");
        self.database.execute(delete.bind(call.id.as_str()).bind(&call.registration)).await.map(drop)
    }

    /// Forgets calls whose verifier died.
    pub async fn prune_calls(&self, longest_call: Duration) -> Result<(), StoreError> {
        let old = sqlx::query("DELETE FROM phone_calls WHERE is_connected = 1 AND registered_at < $1");
        self.database.execute(old.bind(ago(REGISTRATION_LASTS + longest_call))).await.map(drop)
    }
}
