//! Connections, and all that differs between SQLite and PostgreSQL.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use sqlx::any::{AnyArguments, AnyConnectOptions, AnyPoolOptions, AnyRow};
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, ConnectOptions, Connection, Executor};
use tokio::time::{Instant, timeout};

use super::postgres;
use crate::store::error::{StoreError, file_error};

pub type Query<'a> = sqlx::query::Query<'a, Any, AnyArguments>;
pub type Transaction = sqlx::Transaction<'static, Any>;

static MIGRATOR: Migrator = sqlx::migrate!("src/store/migrations");

/// How long anything that a call waits on may take.
const TIMEOUT: Duration = Duration::from_secs(5);
const READERS: u32 = 4;
const POSTGRES_WRITERS: u32 = 6;
const SCRUB_TRIES: usize = 8;

const SQLITE_SET_UP: &str = "PRAGMA busy_timeout = 5000; PRAGMA secure_delete = on; PRAGMA synchronous = full";
/// A checkpoint holds up writers while it waits for readers, so it must not wait long.
const SCRUBBER_SET_UP: &str = "PRAGMA busy_timeout = 200";

pub struct Database {
    readers: AnyPool,
    writers: AnyPool,
    /// A connection for clearing SQLite's write-ahead log. PostgreSQL has none.
    scrubber: Option<AnyPool>,
    /// Connections to PostgreSQL from before this moment are not used again.
    renewed_at: Arc<ArcSwap<Instant>>,
}

fn pool(connections: u32, set_up: &'static str) -> AnyPoolOptions {
    AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(TIMEOUT)
        .after_connect(move |connection, _| Box::pin(async move { connection.execute(set_up).await.map(drop) }))
}

/// Connects without a pool, since a pool would report any failure to connect as a timeout.
async fn connect(url: &str) -> Result<(AnyConnectOptions, AnyConnection), StoreError> {
    sqlx::any::install_default_drivers();
    let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
    let connection = with_timeout(async { Ok(options.connect().await?) }).await?;
    Ok((options, connection))
}

/// Also refuses a pooler that the store cannot work behind.
async fn connect_to_postgres(url: &str) -> Result<(AnyConnectOptions, AnyConnection), StoreError> {
    let (options, mut first) = connect(url).await.map_err(postgres::blame_pooler)?;
    let mut second = connect(url).await?.1;
    with_timeout(postgres::expect_sessions(&mut first, &mut second)).await?;
    Ok((options, first))
}

fn sqlite_url(file: &Path) -> Result<String, StoreError> {
    let file = std::path::absolute(file).map_err(file_error(file))?;
    Ok(format!("sqlite://{}?mode=rwc", url::Url::from_file_path(file).expect("it is absolute").path()))
}

async fn migrate(url: &str, set_up: &'static str) -> Result<AnyConnectOptions, StoreError> {
    let (options, mut connection) = connect(url).await?;
    connection.execute(set_up).await?;
    MIGRATOR.run_direct(None, &mut connection, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(found) => {
            StoreError::NewerSchema { found, known: MIGRATOR.iter().map(|known| known.version).max().unwrap_or(0) }
        }
        error => StoreError::Migration(error),
    })?;
    connection.close().await?;
    Ok(options)
}

pub async fn with_timeout<T>(work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    timeout(TIMEOUT, work).await.unwrap_or(Err(StoreError::Silent))
}

/// Holds a lock on `name` until the transaction ends. It may be a transaction's first statement.
pub async fn lock_name(connection: &mut AnyConnection, name: &str) -> Result<(), StoreError> {
    let lock = match connection.backend_name() {
        "PostgreSQL" => sqlx::query("SELECT 1 FROM pg_advisory_xact_lock(hashtextextended($1, 0))").bind(name),
        // SQLite has one lock, which any write takes.
        _ => sqlx::query("UPDATE state SET pool_version = 0 WHERE 1 = 0"),
    };
    Ok(lock.execute(connection).await.map(drop)?)
}

/// A pause between the batches of a long task. SQLite has no queue for its lock, so other processes need gaps.
pub async fn pause_between_batches() {
    tokio::time::sleep(Duration::from_millis(20)).await;
}

impl Database {
    pub async fn sqlite(file: &Path) -> Result<Self, StoreError> {
        let options = migrate(&sqlite_url(file)?, "PRAGMA journal_mode = wal").await?;
        let open = |size, set_up| pool(size, set_up).test_before_acquire(false).connect_lazy_with(options.clone());
        // One writer, so that this process's writes queue here and not in SQLite's busy loop.
        let (readers, writers) = (open(READERS, SQLITE_SET_UP), open(1, SQLITE_SET_UP));
        let renewed_at = Arc::new(ArcSwap::from_pointee(Instant::now()));
        Ok(Self { readers, writers, scrubber: Some(open(1, SCRUBBER_SET_UP)), renewed_at })
    }

    pub async fn has_tables(sqlite_file: &Path) -> Result<bool, StoreError> {
        let mut connection = connect(&sqlite_url(sqlite_file)?).await?.1;
        let found = connection.fetch_optional("SELECT 1 FROM sqlite_schema WHERE name = 'state'").await?;
        connection.close().await?;
        Ok(found.is_some())
    }

    pub async fn postgres(url: &str) -> Result<Self, StoreError> {
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(StoreError::Misused("a database URL starts with postgres://; for SQLite, give a data folder"));
        }
        let (options, _) = connect_to_postgres(url).await?;
        migrate(url, "SET client_min_messages = warning").await?;
        let renewed_at = Arc::new(ArcSwap::from_pointee(Instant::now()));
        let open = |size| {
            let renewed_at = Arc::clone(&renewed_at);
            // This check takes the place of the pool's own ping, and costs the same one round trip.
            let pool =
                pool(size, postgres::SET_UP).test_before_acquire(false).before_acquire(move |connection, state| {
                    let is_new = state.age < renewed_at.load().elapsed();
                    Box::pin(async move { Ok(is_new && postgres::takes_writes(connection).await?) })
                });
            pool.connect_lazy_with(options.clone())
        };
        Ok(Self { readers: open(READERS), writers: open(POSTGRES_WRITERS), scrubber: None, renewed_at })
    }

    /// After a failover, the open connections lead to a server that is gone or takes no writes.
    pub fn renew_connections(&self) {
        self.renewed_at.store(Arc::new(Instant::now()));
    }

    pub async fn expect_store(url: &str) -> Result<(), StoreError> {
        let found = connect_to_postgres(url).await?.1.execute("SELECT 1 FROM state").await;
        found.map(drop).map_err(|_| StoreError::Misused("that database holds no Voicegate store"))
    }

    pub async fn reader(&self) -> Result<TimedConnection, StoreError> {
        TimedConnection::from(&self.readers).await
    }

    pub async fn writer(&self) -> Result<TimedConnection, StoreError> {
        TimedConnection::from(&self.writers).await
    }

    pub async fn all(&self, query: Query<'_>) -> Result<Vec<AnyRow>, StoreError> {
        with_timeout(async { Ok(query.fetch_all(&mut *self.reader().await?).await?) }).await
    }

    pub async fn optional(&self, query: Query<'_>) -> Result<Option<AnyRow>, StoreError> {
        Ok(self.all(query).await?.pop())
    }

    /// Returns how many rows it changed.
    pub async fn execute(&self, query: Query<'_>) -> Result<u64, StoreError> {
        with_timeout(async { Ok(query.execute(&mut *self.writer().await?).await?.rows_affected()) }).await
    }

    /// The transaction's first statement must be a write, since SQLite may refuse to upgrade a read lock.
    pub async fn begin(&self) -> Result<Transaction, StoreError> {
        Ok(self.writers.begin().await?)
    }

    /// Begins a transaction that excludes every other such one in the deployment, by locking the one row of `state`.
    /// In PostgreSQL, decisions do not wait for it.
    pub async fn begin_exclusive(&self) -> Result<Transaction, StoreError> {
        with_timeout(async {
            let mut transaction = self.begin().await?;
            sqlx::query("UPDATE state SET pool_version = pool_version").execute(&mut *transaction).await?;
            Ok(transaction)
        })
        .await
    }

    pub async fn scrub(&self) -> Result<(), StoreError> {
        let Some(scrubber) = &self.scrubber else { return Ok(()) };
        for _ in 0..SCRUB_TRIES {
            if sqlx::query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(scrubber).await? == 0 {
                return Ok(());
            }
        }
        tracing::warn!("a long read, such as a backup, keeps the write-ahead log from being cleared for now");
        Ok(())
    }

    pub async fn back_up(&self, target: &Path) -> Result<(), StoreError> {
        self.scrubber.as_ref().ok_or(StoreError::Misused("back PostgreSQL up with pg_dump"))?;
        let target = std::path::absolute(target).map_err(file_error(target))?;
        let target = target.to_str().ok_or(StoreError::Misused("the backup's path must be UTF-8"))?;
        sqlx::query("VACUUM INTO $1").bind(target).execute(&self.readers).await?;
        Ok(())
    }

    pub async fn close(&self) {
        let pools = [&self.readers, &self.writers].into_iter().chain(&self.scrubber);
        let _ = timeout(TIMEOUT, futures_util::future::join_all(pools.map(AnyPool::close))).await;
    }
}

/// A pooled connection that is closed instead of returned if it was held for long. Its query may have timed out, and
/// the pool would then wait on it for as long as TCP does.
pub struct TimedConnection {
    connection: PoolConnection<Any>,
    since: Instant,
}

impl TimedConnection {
    async fn from(pool: &AnyPool) -> Result<Self, StoreError> {
        Ok(Self { since: Instant::now(), connection: pool.acquire().await? })
    }
}

impl Drop for TimedConnection {
    fn drop(&mut self) {
        if self.since.elapsed() > TIMEOUT / 2 {
            self.connection.close_on_drop();
        }
    }
}

impl Deref for TimedConnection {
    type Target = AnyConnection;

    fn deref(&self) -> &AnyConnection {
        &self.connection
    }
}

impl DerefMut for TimedConnection {
    fn deref_mut(&mut self) -> &mut AnyConnection {
        &mut self.connection
    }
}
