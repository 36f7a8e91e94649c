//! Between Rust's values and the few column types that both databases have.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::store::error::StoreError;

pub fn micros(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros().try_into().unwrap_or(i64::MAX)
}

pub fn now() -> i64 {
    micros(SystemTime::now())
}

/// The time `span` ago, or 1970.
pub fn ago(span: Duration) -> i64 {
    before(now(), span)
}

/// The time `span` before `at`, or 1970.
pub fn before(at: i64, span: Duration) -> i64 {
    time(at).checked_sub(span).map_or(0, micros)
}

pub fn time(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(micros.max(0) as u64)
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored values serialise")
}

pub trait Columns {
    fn optional_time(&self, column: &str) -> Result<Option<SystemTime>, StoreError>;
    fn optional<T: FromStr>(&self, column: &'static str) -> Result<Option<T>, StoreError>;
    fn json<T: DeserializeOwned>(&self, column: &'static str) -> Result<T, StoreError>;

    fn time(&self, column: &'static str) -> Result<SystemTime, StoreError> {
        self.optional_time(column)?.ok_or(StoreError::Damaged(column))
    }

    fn parsed<T: FromStr>(&self, column: &'static str) -> Result<T, StoreError> {
        self.optional(column)?.ok_or(StoreError::Damaged(column))
    }
}

impl Columns for AnyRow {
    fn optional_time(&self, column: &str) -> Result<Option<SystemTime>, StoreError> {
        Ok(self.try_get::<Option<i64>, _>(column)?.map(time))
    }

    fn optional<T: FromStr>(&self, column: &'static str) -> Result<Option<T>, StoreError> {
        let text: Option<String> = self.try_get(column)?;
        text.map(|text| text.parse()).transpose().map_err(|_| StoreError::Damaged(column))
    }

    fn json<T: DeserializeOwned>(&self, column: &'static str) -> Result<T, StoreError> {
        serde_json::from_str(&self.try_get::<String, _>(column)?).map_err(|_| StoreError::Damaged(column))
    }
}
