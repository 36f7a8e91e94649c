//! Calls that are registered before their audio comes. A phone system cannot send a claim or a pause, so an
//! application sends them through any verifier, and they reach the call through the store.

use std::time::Duration;

use sqlx::Row;
use sqlx::any::AnyRow;

use crate::ids::{CallId, CheckId, Holders, SpeakerId};
use crate::store::audit::entry::{Action, entry};
use crate::store::audit::ids::Stamp;
use crate::store::database::columns::{Columns, ago, json, now};
use crate::store::database::connections::{Query, with_timeout};
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

/// How long a registration waits for its audio.
const REGISTRATION_LASTS: Duration = Duration::from_secs(600);
/// A call's watchers are told if it has had no audio by this long after its registration.
const AUDIO_EXPECTED_WITHIN: Duration = Duration::from_secs(30);

const MOST_CHECKS: usize = 100;

#[derive(Clone, PartialEq)]
pub struct PhoneCall {
    pub id: CallId,
    /// Tells this use of the id from a later one.
    registration: String,
    /// The call's options, in an encoding that only the server reads.
    pub options: Vec<u8>,
    pub claim: Option<Holders>,
    pub is_paused: bool,
    /// The further checks that it has been asked for, encoded as the options are.
    pub checks: Vec<Vec<u8>>,
}

impl PhoneCall {
    /// Whom the audit log names for the call.
    pub fn speaker(&self) -> Option<&SpeakerId> {
        self.claim.as_ref()?.first()
    }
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
    Claim(Holders),
    Pause,
    Resume,
    CheckAgain { id: CheckId, claim: Option<Holders>, request: Vec<u8> },
}

fn phone_call(row: AnyRow) -> Result<PhoneCall, StoreError> {
    Ok(PhoneCall {
        id: row.parsed("id")?,
        registration: row.try_get("registration")?,
        options: row.try_get("options")?,
        claim: row.optional("speaker")?,
        checks: row.json("checks")?,
        is_paused: row.try_get::<i64, _>("is_paused")? != 0,
    })
}

impl Store {
    /// Announces a call, replacing any earlier use of its id.
    pub async fn register_call(
        &self,
        id: &CallId,
        claim: Option<&Holders>,
        options: Vec<u8>,
    ) -> Result<(), StoreError> {
        let register = sqlx::query(
            "INSERT INTO phone_calls VALUES ($1, $2, $3, $4, $5, 0, 0, 1, '[]') ON CONFLICT (id) DO UPDATE
             SET registration = $2, registered_at = $3, options = $4, speaker = $5, is_paused = 0, is_connected = 0,
                 awaits_audio = 1, checks = '[]'",
        );
        let register = register.bind(id.as_str()).bind(Stamp::now().id).bind(now()).bind(options);
        with_timeout(async {
            let mut transaction = self.database.begin().await?;
            register.bind(claim.map(Holders::to_string)).execute(&mut *transaction).await?;
            entry(Action::Register, claim.map(|claim| &claim[0]), Some(id), "").execute(&mut *transaction).await?;
            Ok(transaction.commit().await?)
        })
        .await
    }

    /// Uses up the id's registration, if it has one.
    pub async fn connect_call(&self, id: &CallId) -> Result<Option<PhoneCall>, StoreError> {
        let connect = sqlx::query(
            "UPDATE phone_calls SET is_connected = 1 WHERE id = $1 AND is_connected = 0 AND registered_at > $2 RETURNING *",
        );
        self.change_call(connect.bind(id.as_str()).bind(ago(REGISTRATION_LASTS))).await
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

    /// Stores a control. It is also logged, since the call's verifier watches the log for changes.
    pub async fn control_call(&self, id: &CallId, control: Control) -> Result<(), StoreError> {
        let (action, claim, is_paused, detail) = match &control {
            Control::Claim(claim) => (Action::Claim, Some(claim), None, ""),
            Control::Pause => (Action::Pause, None, Some(1i64), ""),
            Control::Resume => (Action::Resume, None, Some(0), ""),
            Control::CheckAgain { id, .. } => (Action::CheckAgain, None, None, id.as_str()),
        };
        with_timeout(async {
            let mut transaction = self.database.begin().await?;
            let update = sqlx::query(
                "UPDATE phone_calls SET is_paused = COALESCE($2, is_paused), speaker = COALESCE(speaker, $3)
                 WHERE id = $1 AND (is_connected = 1 OR registered_at > $4) RETURNING *",
            );
            let update = update.bind(id.as_str()).bind(is_paused).bind(claim.map(Holders::to_string));
            let row = update.bind(ago(REGISTRATION_LASTS)).fetch_optional(&mut *transaction).await?;
            let row = row.ok_or(Refusal::NoSuchCall)?;
            let (is_connected, mut call) = (row.try_get::<i64, _>("is_connected")? != 0, phone_call(row)?);
            match &control {
                Control::Claim(claim) if call.claim.as_ref() != Some(claim) => return Err(Refusal::OtherClaim.into()),
                Control::CheckAgain { .. } if !is_connected => return Err(Refusal::NotConnected.into()),
                Control::CheckAgain { .. } if call.checks.len() >= MOST_CHECKS => {
                    return Err(Refusal::TooManyChecks.into());
                }
                Control::CheckAgain { claim, request, .. } => {
                    call.checks.push(request.clone());
                    call.claim = claim.clone().or(call.claim);
                    let update =
                        sqlx::query("UPDATE phone_calls SET checks = $2, speaker = $3 WHERE id = $1").bind(id.as_str());
                    update
                        .bind(json(&call.checks))
                        .bind(call.claim.as_ref().map(Holders::to_string))
                        .execute(&mut *transaction)
                        .await?;
                }
                _ => {}
            }
            entry(action, call.speaker(), Some(id), detail).execute(&mut *transaction).await?;
            Ok(transaction.commit().await?)
        })
        .await
    }

    /// Returns the call as it last stood.
    pub async fn end_call(&self, call: &PhoneCall) -> Result<Option<PhoneCall>, StoreError> {
        let delete = sqlx::query("DELETE FROM phone_calls WHERE id = $1 AND registration = $2 RETURNING *");
        self.change_call(delete.bind(call.id.as_str()).bind(&call.registration)).await
    }

    async fn change_call(&self, change: Query<'_>) -> Result<Option<PhoneCall>, StoreError> {
        let changed = async { Ok(change.fetch_all(&mut *self.database.writer().await?).await?) };
        with_timeout(changed).await?.pop().map(phone_call).transpose()
    }

    /// Forgets calls whose verifier died.
    pub async fn prune_calls(&self, longest_call: Duration) -> Result<(), StoreError> {
        let old = sqlx::query("DELETE FROM phone_calls WHERE is_connected = 1 AND registered_at < $1");
        self.database.execute(old.bind(ago(REGISTRATION_LASTS + longest_call))).await.map(drop)
    }
}
