//! How the store can fail, and what it can refuse.

use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    #[error("the database does not answer")]
    Silent,
    #[error("the store cannot be used now; the daemon's log says why")]
    Unusable,
    #[error("{} is missing beside its key: restore it, or move the key away to start with nobody enrolled", .0.display())]
    LostDatabase(PathBuf),
    #[error("{} has been emptied: restore it, or move it and its key away to start with nobody enrolled", .0.display())]
    EmptiedDatabase(PathBuf),
    #[error(
        "the database is behind a pooler, such as PgBouncer, that {0}. Connect to PostgreSQL itself, or set \
         `pool_mode = session` and `ignore_startup_parameters = extra_float_digits` in pgbouncer.ini"
    )]
    Pooler(&'static str),
    #[error("the store has schema version {found}, and this Voicegate reads up to version {known}: upgrade Voicegate")]
    NewerSchema { found: i64, known: i64 },
    #[error("the store's schema cannot be brought up to date: {0}")]
    Migration(sqlx::migrate::MigrateError),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error(
        "{0} is missing, or is not the key that this data was encrypted with: restore that key, or after a rotation add the new one"
    )]
    WrongKey(String),
    #[error("{0} is missing, or does not hold keys of 64 hexadecimal digits, parted by line breaks or commas")]
    MalformedKey(String),
    #[error("{0}")]
    Misused(&'static str),
    #[error("a stored {0} is damaged")]
    Damaged(&'static str),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl StoreError {
    /// Whether the database failed, so that the same request may work later.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Database(_) | Self::Silent)
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        if matches!(error, sqlx::Error::PoolTimedOut) { Self::Silent } else { Self::Database(error) }
    }
}

/// A request that the stored state does not allow. Clients get its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Refusal {
    #[error("there is no such speaker")]
    NoSuchSpeaker,
    #[error("the speaker is already enrolled: ask to add speech, or to replace the voiceprint")]
    AlreadyEnrolled,
    #[error("the speaker has opted out")]
    OptedOut,
    #[error("the speaker has not opted out")]
    NotOptedOut,
    #[error("the speaker is locked: unlock them first")]
    Locked,
    #[error("the speaker's voiceprint has expired: enrol them again")]
    Expired,
    #[error("the speaker counts as expired, but expiry is held for an operator: see `voicegate retention show`")]
    RetentionHeld,
    #[error("the speaker's voiceprint was replaced during the call")]
    Replaced,
    #[error("the speaker was deleted, or expired: enrol them one by one if that is meant")]
    Erased,
    #[error("someone else changed it meanwhile: look again, and retry")]
    ChangedMeanwhile,
    #[error("there is no such decision")]
    NoSuchDecision,
    #[error("there is no such bundle")]
    NoSuchBundle,
    #[error("the bundle measured worse than the active one: force it if that is meant")]
    WorseBundle,
    #[error("the bundle is the active one")]
    BundleActive,
    #[error("no earlier bundle is stored")]
    NoEarlierBundle,
    #[error("there is no such network: upload it again")]
    NoSuchNetwork,
    #[error("there is no such job")]
    NoSuchJob,
    #[error("the job has already ended")]
    JobEnded,
    #[error("that name is taken")]
    NameTaken,
    #[error("there is no such API key")]
    NoSuchKey,
    #[error("there is no such fraudster")]
    NoSuchFraudster,
    #[error("the watchlist is full: it takes {} entries", crate::signals::MOST_FRAUDSTERS)]
    WatchlistFull,
    #[error("there is no such agent")]
    NoSuchAgent,
    #[error("the list of agents is full: it takes {} entries", crate::signals::MOST_AGENTS)]
    TooManyAgents,
    #[error("no call with that id is registered")]
    NoSuchCall,
    #[error("no speech is held for that call: it was not asked for, is not yet stored, or has been erased")]
    NoHeldSpeech,
    #[error("the call has claimed another speaker")]
    OtherClaim,
    #[error("the call has not connected, so it cannot check again")]
    NotConnected,
    #[error("the call has been asked to check again too often")]
    TooManyChecks,
}

pub(super) fn file_error(path: &Path) -> impl Fn(std::io::Error) -> StoreError {
    |cause| StoreError::File { path: path.to_owned(), cause }
}
