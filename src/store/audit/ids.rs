//! Ids that sort by time, so that a period of the log is a range of its primary key.

use std::time::SystemTime;

use uuid::Uuid;

use crate::store::database::columns::micros;

/// A new version 7 UUID, and the time that it encodes.
pub struct Stamp {
    pub id: String,
    pub at: SystemTime,
}

impl Stamp {
    pub fn now() -> Self {
        let id = Uuid::now_v7();
        Self { id: id.to_string(), at: id.get_timestamp().expect("version 7 holds a time").into() }
    }
}

/// Sorts before every id from this time on. Ids count whole milliseconds, and so do the log's times.
pub fn first_id_at(micros: i64) -> String {
    const LAST_MILLISECOND: u64 = (1 << 48) - 1;
    let millisecond = (micros as u64).div_ceil(1000).min(LAST_MILLISECOND);
    uuid::Builder::from_unix_timestamp_millis(millisecond, &[0; 10]).into_uuid().to_string()
}

/// From `since` up to, and not including, `until`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Period {
    pub since: Option<SystemTime>,
    pub until: Option<SystemTime>,
}

impl Period {
    /// The two ids that the period lies between.
    pub(in crate::store) fn ids(self) -> [String; 2] {
        [self.since.map_or(0, micros), self.until.map_or(i64::MAX, micros)].map(first_id_at)
    }
}
