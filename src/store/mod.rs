//! The only link between trainers and verifiers: bundles, speakers and decisions in SQLite.

mod bundles;
mod decisions;
mod key;
mod speakers;

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub use decisions::DecisionRecord;
use key::{Key, Purpose};
pub use speakers::{Enrolled, SpeakerRecord};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};
use sqlx::{Sqlite, SqlitePool, Transaction};

const DATABASE_FILE: &str = "voicegate.db";
const KEY_FILE: &str = "voicegate.key";
const READERS: u32 = 4;
/// How long a write waits for another process's.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error("the store's schema cannot be brought up to date: {0}")]
    Migration(sqlx::migrate::MigrateError),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("{} is missing, or is not the key that this data was encrypted with: restore that file", .0.display())]
    WrongKey(PathBuf),
    #[error("a stored {0} is damaged")]
    Damaged(&'static str),
    #[error("the speaker is already enrolled: ask to replace the voiceprint")]
    AlreadyEnrolled,
}

fn file_error(path: &Path) -> impl Fn(std::io::Error) -> StoreError {
    |cause| StoreError::File { path: path.to_owned(), cause }
}

pub struct Store {
    readers: SqlitePool,
    /// One connection, so that this process's writers queue here and not in SQLite's busy loop.
    writer: SqlitePool,
    key: Key,
}

impl Store {
    /// Opens the store in `folder`, and makes it if it is not there. Several processes may share one.
    pub async fn open(folder: &Path) -> Result<Self, StoreError> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(file_error(folder))?;
        // Processes that start together take turns to migrate and to make the key.
        let turn = File::open(folder).map_err(file_error(folder))?;
        let turn = tokio::task::spawn_blocking(move || turn.lock().map(|()| turn));
        let _turn = turn.await.expect("locking does not panic").map_err(file_error(folder))?;

        let options = SqliteConnectOptions::new()
            .filename(folder.join(DATABASE_FILE))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .busy_timeout(BUSY_TIMEOUT)
            .pragma("secure_delete", "on");
        let pool = |connections| SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
        let writer = pool(1).connect_with(options.clone()).await?;
        sqlx::migrate!("src/store/migrations").run(&writer).await.map_err(StoreError::Migration)?;
        let key = unlock(&writer, &folder.join(KEY_FILE)).await?;
        Ok(Self { readers: pool(READERS).connect_with(options).await?, writer, key })
    }

    async fn write(&self) -> Result<Transaction<'static, Sqlite>, StoreError> {
        // A deferred transaction that reads first fails at once if another process then writes.
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// A key is made only for a store that has none, never over existing data.
async fn unlock(database: &SqlitePool, path: &Path) -> Result<Key, StoreError> {
    let check: Option<Vec<u8>> = sqlx::query_scalar("SELECT sealed FROM state").fetch_optional(database).await?;
    let key = match path.try_exists().map_err(file_error(path))? {
        true => Key::read(path).map_err(file_error(path))?,
        false if check.is_none() => Key::create(path).map_err(file_error(path))?,
        false => return Err(StoreError::WrongKey(path.into())),
    };
    match check {
        Some(check) => key.open(Purpose::KeyCheck, &check).map_err(|_| StoreError::WrongKey(path.into()))?,
        None => {
            let check = key.seal(Purpose::KeyCheck, &());
            sqlx::query("INSERT INTO state VALUES (1, 0, $1)").bind(check).execute(database).await?;
        }
    }
    Ok(key)
}

fn to_micros(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as i64
}

fn from_micros(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(micros as u64)
}
