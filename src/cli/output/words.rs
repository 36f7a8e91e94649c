//! The API's names and times, as commands read and print them.

use std::fmt::Debug;

use heck::ToSnakeCase;
use prost_types::Timestamp;
use serde_json::Value;

/// `Reason::NotEnrolled` becomes `not_enrolled`.
pub fn plain_name(variant: impl Debug) -> String {
    format!("{variant:?}").to_snake_case()
}

/// Gives a time in RFC 3339, or null.
pub fn timestamp(time: Option<Timestamp>) -> Value {
    time.map(|time| time.to_string()).into()
}

/// Cuts a time down to whole seconds, for people to read.
pub fn whole_seconds(time: Option<Timestamp>) -> Timestamp {
    Timestamp { nanos: 0, ..time.unwrap_or_default() }
}

pub fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    match text {
        "now" => Ok(std::time::SystemTime::now().into()),
        _ => text.parse().map_err(|_| "write a date as 2030-12-31, a time as 2030-12-31T09:30:00Z, or now"),
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
