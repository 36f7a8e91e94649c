//! Prints an entry of the watchlist or of the agents.

use prost_types::Timestamp;
use serde_json::json;

use super::printer::Output;
use super::words::{timestamp, whole_seconds};

impl Output {
    pub fn listed(self, id_field: &str, id: &str, seconds: f64, added: Option<Timestamp>) -> anyhow::Result<()> {
        let object = json!({id_field: id, "speech_seconds": seconds, "create_time": timestamp(added)});
        self.print(object, format_args!("{id}\t{seconds:.1} s of speech\tadded {}", whole_seconds(added)))
    }
}
