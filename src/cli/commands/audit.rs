//! `voicegate audit`.

use prost_types::Timestamp;
use serde_json::json;

use crate::cli::client::connection::{Server, for_each_page, reply};
use crate::cli::output::events::describe_decision;
use crate::cli::output::printer::Output;
use crate::cli::output::words::{parse_time, timestamp, whole_seconds};
use crate::server::api;

#[derive(clap::Args)]
pub struct Period {
    /// From this date or RFC 3339 time on
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub since: Option<Timestamp>,
    /// Before this date or time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub until: Option<Timestamp>,
}

#[derive(clap::Args)]
pub struct Args {
    /// Only this call
    #[arg(long, value_name = "ID")]
    call: Option<crate::ids::CallId>,
    /// Only this speaker
    #[arg(long, value_name = "ID")]
    speaker: Option<crate::ids::SpeakerId>,
    #[command(flatten)]
    period: Period,
}

pub async fn run(Args { call, speaker, period }: Args, server: &Server, output: Output) -> anyhow::Result<()> {
    let mut trainer = server.trainer().await?;
    let request = api::ListAuditEventsRequest {
        call_id: call.map(|call| call.as_str().into()).unwrap_or_default(),
        speaker_id: speaker.map(|speaker| speaker.as_str().into()).unwrap_or_default(),
        start_time: period.since,
        end_time: period.until,
        ..Default::default()
    };
    let page = async |page_token| {
        let page =
            reply(trainer.list_audit_events(api::ListAuditEventsRequest { page_token, ..request.clone() }).await)?;
        Ok((page.events, page.next_page_token))
    };
    let print = |api::AuditEvent {
                     event_id,
                     event_time,
                     action,
                     speaker_id,
                     call_id,
                     detail,
                     decision,
                     actor,
                     certificate,
                     note,
                     ..
                 }| {
        let (decision, words) = decision.as_ref().map(describe_decision).unzip();
        let words = words.map_or_else(|| detail.clone(), |words| format!("{words}\t{event_id}"));
        let text =
            format!("{}\t{action}\t{speaker_id}\t{call_id}\t{words}\t{actor}\t{note}", whole_seconds(event_time));
        let object = json!({
            "event_id": event_id,
            "event_time": timestamp(event_time),
            "action": action,
            "speaker_id": speaker_id,
            "call_id": call_id,
            "detail": detail,
            "decision": decision,
            "actor": actor,
            "certificate": certificate,
            "note": note,
        });
        output.print(object, text.trim_end())
    };
    for_each_page(page, print).await.map(drop)
}
