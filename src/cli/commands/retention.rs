//! `voicegate retention`.

use serde_json::json;

use crate::cli::client::connection::{Server, reply};
use crate::cli::output::printer::Output;
use crate::cli::output::words::{plain_name, timestamp, whole_seconds};
use crate::server::api::{self, RetentionHold};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say how much is due to be erased for its age, and whether that is held
    Show,
    /// Erase what is due, even if it is held. Check the trainer's clock first: this cannot be undone
    Release,
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<()> {
        let mut trainer = server.trainer().await?;
        let (event, retention) = match self {
            Self::Show => ("due", reply(trainer.get_retention(api::GetRetentionRequest {}).await)?.retention),
            Self::Release => {
                ("erased", reply(trainer.release_retention(api::ReleaseRetentionRequest {}).await)?.retention)
            }
        };
        let retention @ api::Retention { due_speakers, due_audit_events, sweep_time, .. } =
            retention.unwrap_or_default();
        let hold = (retention.hold() != RetentionHold::Unspecified).then(|| plain_name(retention.hold()));
        let mut text = format!("{due_speakers} voiceprints and {due_audit_events} audit events are {event}");
        if let (Self::Show, Some(hold)) = (self, &hold) {
            text += &format!(
                "\nThey are held ({}). The last sweep was at {}.\nIf the trainer's clock, expiry_days and audit_days are \
                 right: voicegate retention release",
                hold.replace('_', " "),
                whole_seconds(sweep_time)
            );
        }
        let object = json!({
            "event": event,
            "speakers": due_speakers,
            "audit_events": due_audit_events,
            "hold": hold,
            "sweep_time": timestamp(sweep_time),
        });
        output.print_lines(object, &text)
    }
}
