//! Ids that sort by time, so that a period of the log is a range of its primary key.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use uuid::{ContextV7, Timestamp, Uuid};

use crate::store::database::columns::micros;

/// Ids keep their order when the clock steps back by up to this much. After a longer step, they follow the clock.
const LONGEST_STEP_BACK: Duration = Duration::from_secs(2);

/// A new version 7 UUID, and the time that it encodes.
pub struct Stamp {
    pub id: String,
    pub at: SystemTime,
}

impl Stamp {
    pub fn now() -> Self {
        static CONTEXT: Mutex<ContextV7> = Mutex::new(ContextV7::new());
        let mut context = CONTEXT.lock().unwrap_or_else(PoisonError::into_inner);
        Self::at(SystemTime::now(), &mut context)
    }

    fn at(now: SystemTime, context: &mut ContextV7) -> Self {
        let since_1970 = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let id = Uuid::new_v7(Timestamp::from_unix(&*context, since_1970.as_secs(), since_1970.subsec_nanos()));
        let at = id.get_timestamp().expect("version 7 holds a time").into();
        if at > SystemTime::UNIX_EPOCH + since_1970 + LONGEST_STEP_BACK {
            *context = ContextV7::new();
            return Self::at(now, context);
        }
        Self { id: id.to_string(), at }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_right_again_after_a_leap_and_back_and_a_small_step_keeps_the_order() {
        let mut context = ContextV7::new();
        let time = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let [first, stepped, _, back] =
            [1000, 999, 200_000_000, 1010].map(|seconds| Stamp::at(time(seconds), &mut context));
        assert!(first.id < stepped.id && stepped.id < back.id);
        assert_eq!(back.at, time(1010));
    }
}
