//! What the store needs of a PostgreSQL server, and of whatever stands before it.
//!
//! These queries have no parameters, so they are not prepared. A pooler could mix prepared ones up.

use sqlx::{AnyConnection, Executor, Row};

use crate::store::error::StoreError;

/// A frozen process must not keep the write lock, nor others wait on it once they have given up. Transactions lock a
/// row and then read what others committed meanwhile, which a stricter isolation level would refuse.
pub const SET_UP: &str = "SET idle_in_transaction_session_timeout = '20s'; SET lock_timeout = '5s';
                          SET default_transaction_isolation = 'read committed'";
/// A busy pooler may give a client the same server connection by chance, but hardly this often.
const SESSION_CHECKS: usize = 4;

pub async fn takes_writes(connection: &mut AnyConnection) -> sqlx::Result<bool> {
    Ok(connection.fetch_one("SHOW transaction_read_only").await?.try_get::<String, _>(0)? == "off")
}

/// PgBouncer refuses a parameter that the driver always sends, until it is told to ignore it.
pub fn blame_pooler(error: StoreError) -> StoreError {
    match error.to_string().contains("unsupported startup parameter") {
        true => StoreError::Pooler("refuses a start-up parameter"),
        false => error,
    }
}

/// Fails unless each connection keeps a server process to itself. Prepared statements and [`SET_UP`] live there.
pub async fn expect_sessions(first: &mut AnyConnection, second: &mut AnyConnection) -> Result<(), StoreError> {
    let process = async |connection: &mut AnyConnection| -> sqlx::Result<i32> {
        connection.fetch_one("SELECT pg_backend_pid()").await?.try_get(0)
    };
    let own = process(first).await?;
    for _ in 0..SESSION_CHECKS {
        if process(second).await? == own || process(first).await? != own {
            return Err(StoreError::Pooler("shares sessions between its clients"));
        }
    }
    Ok(())
}
