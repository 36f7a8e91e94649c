//! Carries erasures from a store to one that was restored from an older backup.

use std::path::Path;

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::cli::client::connection::{Trainer, for_each_page, reply};
use crate::cli::output::printer::Output;
use crate::cli::output::words::{parse_time, plain_name};
use crate::ids::SpeakerId;
use crate::server::api;

/// Batches are small, since the store's other changes wait for each.
const APPLIED_AT_ONCE: usize = 100;

#[derive(Serialize, Deserialize)]
struct Line {
    speaker_id: String,
    cause: String,
    erase_time: String,
}

pub async fn print(mut trainer: Trainer) -> anyhow::Result<()> {
    let page = async |page_token| {
        let page = reply(trainer.list_erasures(api::ListErasuresRequest { page_size: 0, page_token }).await)?;
        Ok((page.erasures, page.next_page_token))
    };
    let print = |erasure: api::Erasure| {
        let (cause, erase_time) = (plain_name(erasure.cause()), erasure.erase_time.unwrap_or_default().to_string());
        Output { json: true }.print(Line { speaker_id: erasure.speaker_id, cause, erase_time }, "")
    };
    for_each_page(page, print).await.map(drop)
}

fn parse(text: &str) -> anyhow::Result<api::Erasure> {
    let Line { speaker_id, cause, erase_time } = serde_json::from_str(text)?;
    speaker_id.parse::<SpeakerId>()?;
    // A bare date means midnight, which would leave an enrolment from earlier that day unerased.
    anyhow::ensure!(erase_time.contains(':'), "{erase_time} needs a time of day, as in 2030-12-31T23:59:59Z");
    let known = api::ErasureCause::from_str_name(&format!("ERASURE_CAUSE_{}", cause.to_uppercase()));
    let cause = known.with_context(|| format!("{cause} is not deleted, replaced, expired or opted_out"))?.into();
    Ok(api::Erasure { speaker_id, cause, erase_time: Some(parse_time(&erase_time).map_err(|hint| anyhow!(hint))?) })
}

/// Applies nothing unless every line can be read.
pub async fn apply(file: &Path, mut trainer: Trainer, output: Output) -> anyhow::Result<()> {
    let bytes = std::fs::read(file).with_context(|| file.display().to_string())?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let erasure =
        |(number, line): (usize, _)| parse(line).with_context(|| format!("{}, line {number}", file.display()));
    let (erasures, mut applied) = (lines.map(erasure).collect::<anyhow::Result<Vec<_>>>()?, 0);
    for some in erasures.chunks(APPLIED_AT_ONCE) {
        applied +=
            reply(trainer.apply_erasures(api::ApplyErasuresRequest { erasures: some.into() }).await)?.applied_count;
    }
    let object = json!({"event": "erasures_applied", "read": erasures.len(), "applied": applied});
    output.print(object, format_args!("the store had missed {applied} of {} erasures", erasures.len()))
}
