//! Looks speakers up, and changes their locks and consent.

use std::time::{Duration, SystemTime};

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::enrolled::Enrolled;
use super::tombstones::{ErasureCause, KEEP_LOCK};
use crate::decision::Reason;
use crate::features::duration_of;
use crate::ids::SpeakerId;
use crate::store::audit::entry::{Action, log};
use crate::store::calls::attempts;
use crate::store::database::columns::{Columns, ago, micros, now, time};
use crate::store::database::connections::with_timeout;
use crate::store::error::{Refusal, StoreError};
use crate::store::handle::Store;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpeakerState {
    Enrolled,
    Locked,
    Expired,
    OptedOut,
}

impl SpeakerState {
    /// Why a call that claims a speaker in this state is not scored.
    pub fn refusal_reason(state: Option<Self>) -> Option<Reason> {
        match state {
            Some(Self::Enrolled) => None,
            Some(Self::Locked) => Some(Reason::Locked),
            Some(Self::Expired) => Some(Reason::Expired),
            Some(Self::OptedOut) => Some(Reason::OptedOut),
            None => Some(Reason::NotEnrolled),
        }
    }
}

/// What has happened to a speaker since a call claimed them, so that it may not be scored any longer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bar {
    Deleted,
    OptedOut,
    Replaced,
    Expired,
    Locked,
    /// Locked for too many attempts, of which the call's own may be one.
    LockedOut,
}

impl Bar {
    /// The decision of a call that it ends, and the error that follows.
    pub fn ending(self) -> (Reason, Refusal) {
        match self {
            Self::Deleted => (Reason::NotEnrolled, Refusal::NoSuchSpeaker),
            Self::OptedOut => (Reason::OptedOut, Refusal::OptedOut),
            Self::Replaced => (Reason::NotEnrolled, Refusal::Replaced),
            Self::Expired => (Reason::Expired, Refusal::Expired),
            Self::Locked | Self::LockedOut => (Reason::Locked, Refusal::Locked),
        }
    }
}

#[derive(Debug, Clone)]
pub struct SpeakerRecord {
    pub id: SpeakerId,
    pub state: SpeakerState,
    pub speech: Duration,
    pub enrolled_at: Option<SystemTime>,
    pub consent_at: Option<SystemTime>,
    /// The time of the last accept or change of speech, from which expiry is counted.
    pub used_at: Option<SystemTime>,
    pub expires_at: Option<SystemTime>,
    pub locked_at: Option<SystemTime>,
    /// When a lock for too many attempts ends.
    pub locked_until: Option<SystemTime>,
    pub erased_at: Option<SystemTime>,
}

impl Store {
    /// Reads a row of `speakers`. A speaker is expired as soon as that is due, even before a trainer erases the row.
    pub(in crate::store) fn speaker_record(&self, row: &AnyRow) -> Result<SpeakerRecord, StoreError> {
        let (used_at, locked_at) = (row.try_get("used_at")?, row.optional_time("locked_at")?);
        let locked_until = row.optional_time("locked_until")?.filter(|&until| until > SystemTime::now());
        Ok(SpeakerRecord {
            id: row.parsed("id")?,
            state: match locked_at.or(locked_until) {
                Some(_) => SpeakerState::Locked,
                None if used_at < ago(self.expiry) => SpeakerState::Expired,
                None => SpeakerState::Enrolled,
            },
            speech: duration_of(row.try_get::<i64, _>("speech_frames")? as usize),
            enrolled_at: row.optional_time("enrolled_at")?,
            consent_at: row.optional_time("consent_at")?,
            used_at: Some(time(used_at)),
            expires_at: time(used_at).checked_add(self.expiry),
            locked_at,
            locked_until,
            erased_at: None,
        })
    }

    pub(in crate::store) async fn speaker_in(
        &self,
        connection: &mut AnyConnection,
        speaker: &SpeakerId,
    ) -> Result<Option<SpeakerRecord>, StoreError> {
        let query = sqlx::query("SELECT * FROM speakers WHERE id = $1").bind(speaker.as_str());
        if let Some(row) = query.fetch_optional(&mut *connection).await? {
            return self.speaker_record(&row).map(Some);
        }
        let query = sqlx::query("SELECT * FROM erasures WHERE speaker = $1").bind(speaker.as_str());
        let Some(erasure) = query.fetch_optional(connection).await? else { return Ok(None) };
        let locked_at = erasure.optional_time("locked_at")?;
        let state = match erasure.parsed("cause")? {
            ErasureCause::OptedOut => SpeakerState::OptedOut,
            ErasureCause::Expired if locked_at.is_some() => SpeakerState::Locked,
            ErasureCause::Expired => SpeakerState::Expired,
            ErasureCause::Deleted | ErasureCause::Replaced => return Ok(None),
        };
        Ok(Some(SpeakerRecord {
            id: speaker.clone(),
            state,
            speech: Duration::ZERO,
            enrolled_at: None,
            consent_at: None,
            used_at: None,
            expires_at: None,
            locked_at,
            locked_until: None,
            erased_at: erasure.optional_time("erased_at")?,
        }))
    }

    /// `None` for someone who never enrolled, or was deleted.
    pub async fn speaker(&self, speaker: &SpeakerId) -> Result<Option<SpeakerRecord>, StoreError> {
        with_timeout(async { self.speaker_in(&mut *self.database.reader().await?, speaker).await }).await
    }

    pub async fn bar(&self, claimed: &Enrolled) -> Result<Option<Bar>, StoreError> {
        let Some(record) = self.speaker(&claimed.speaker).await? else { return Ok(Some(Bar::Deleted)) };
        Ok(match record.state {
            SpeakerState::OptedOut => Some(Bar::OptedOut),
            SpeakerState::Expired => Some(Bar::Expired),
            _ if record.locked_at.is_some() => Some(Bar::Locked),
            _ if record.enrolled_at != Some(time(claimed.enrolled_at)) => Some(Bar::Replaced),
            SpeakerState::Locked => Some(Bar::LockedOut),
            SpeakerState::Enrolled => None,
        })
    }

    /// Up to `most` speakers with a voiceprint whose ids come after `after`, and hold the text `search`.
    pub async fn speakers(&self, search: &str, after: &str, most: u32) -> Result<Vec<SpeakerRecord>, StoreError> {
        let query = "SELECT * FROM speakers WHERE id > $1 AND LOWER(id) LIKE LOWER($3) ESCAPE '!' ORDER BY id LIMIT $2";
        let pattern = format!("%{}%", search.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
        let rows = self.database.all(sqlx::query(query).bind(after).bind(i64::from(most)).bind(pattern)).await?;
        rows.iter().map(|row| self.speaker_record(row)).collect()
    }

    pub async fn set_locked(&self, speaker: &SpeakerId, is_locked: bool) -> Result<SpeakerRecord, StoreError> {
        let (updates, at) = (["UPDATE speakers SET locked_at = $1 WHERE id = $2", KEEP_LOCK], is_locked.then(now));
        self.update_speaker(speaker, &updates, at, if is_locked { Action::Lock } else { Action::Unlock }, "").await
    }

    pub async fn record_consent(&self, speaker: &SpeakerId, at: SystemTime) -> Result<SpeakerRecord, StoreError> {
        let (update, detail) = ("UPDATE speakers SET consent_at = $1 WHERE id = $2", prost_types::Timestamp::from(at));
        self.update_speaker(speaker, &[update], Some(micros(at)), Action::Consent, &detail.to_string()).await
    }

    /// Each of `updates` takes the time and the speaker's id. They are tried until one finds a row.
    async fn update_speaker(
        &self,
        speaker: &SpeakerId,
        updates: &[&'static str],
        at: Option<i64>,
        action: Action,
        detail: &str,
    ) -> Result<SpeakerRecord, StoreError> {
        let (mut transaction, mut is_updated) = (self.database.begin_exclusive().await?, false);
        for &update in updates {
            let update = sqlx::query(update).bind(at).bind(speaker.as_str());
            is_updated = is_updated || update.execute(&mut *transaction).await?.rows_affected() > 0;
        }
        if action == Action::Unlock {
            attempts::clear(&mut transaction, speaker).await?;
        }
        let record = self.speaker_in(&mut transaction, speaker).await?.ok_or(Refusal::NoSuchSpeaker)?;
        if !is_updated {
            let refusal = if record.state == SpeakerState::OptedOut { Refusal::OptedOut } else { Refusal::Expired };
            return Err(refusal.into());
        }
        log(&mut transaction, action, Some(speaker), detail).await?;
        transaction.commit().await?;
        Ok(record)
    }
}
