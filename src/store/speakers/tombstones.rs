//! The record of each speaker's last erasure, which outlives their data.

use std::time::SystemTime;

use sqlx::AnyConnection;
use sqlx::any::AnyRow;

use crate::ids::SpeakerId;
use crate::store::database::columns::Columns;
use crate::store::error::StoreError;

/// Sets the lock of an expired speaker, whose row in `speakers` is gone. It takes the time and the speaker's id.
pub const KEEP_LOCK: &str = "UPDATE erasures SET locked_at = $1 WHERE speaker = $2 AND cause = 'expired'";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ErasureCause {
    Deleted,
    Replaced,
    Expired,
    OptedOut,
}

#[derive(Debug, Clone)]
pub struct Erasure {
    pub speaker: SpeakerId,
    pub cause: ErasureCause,
    pub erased_at: SystemTime,
}

pub fn erasure(row: &AnyRow) -> Result<Erasure, StoreError> {
    Ok(Erasure { speaker: row.parsed("speaker")?, cause: row.parsed("cause")?, erased_at: row.time("erased_at")? })
}

pub async fn last_erasure(connection: &mut AnyConnection, speaker: &SpeakerId) -> Result<Option<Erasure>, StoreError> {
    let query = sqlx::query("SELECT * FROM erasures WHERE speaker = $1").bind(speaker.as_str());
    query.fetch_optional(connection).await?.as_ref().map(erasure).transpose()
}
