//! Carries erasures and revoked keys from a store to one that was restored from an older backup.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tonic::Code;

use crate::cli::client::connection::{Refused, Trainer, for_each_page, reply};
use crate::cli::output::printer::Output;
use crate::cli::output::words::{parse_time, plain_name, timestamp};
use crate::ids::{KeyName, SpeakerId};
use crate::server::api;

/// Batches are small, since the store's other changes wait for each.
const APPLIED_AT_ONCE: usize = 100;
const REVOKED: &str = "revoked";
const SOME_BAD_EXIT: u8 = 1;

#[derive(Deserialize)]
struct Line<'a> {
    /// Raw, so that a number keeps all of its digits.
    #[serde(borrow)]
    speaker_id: Option<&'a RawValue>,
    key_name: Option<String>,
    cause: String,
    erase_time: String,
}

#[derive(Clone)]
enum Entry {
    Erasure(api::Erasure),
    Revocation(api::Revocation),
}

/// An entry, and the number of its line.
type Numbered = (usize, Entry);

pub async fn print(mut trainer: Trainer) -> anyhow::Result<()> {
    let page = async |page_token| {
        let page = reply(trainer.list_erasures(api::ListErasuresRequest { page_size: 0, page_token }).await)?;
        let revocations = page.revocations.into_iter().map(Entry::Revocation);
        Ok((revocations.chain(page.erasures.into_iter().map(Entry::Erasure)).collect(), page.next_page_token))
    };
    let print = |entry| {
        let line = match entry {
            Entry::Erasure(erasure) => {
                let (cause, time) = (plain_name(erasure.cause()), timestamp(erasure.erase_time));
                json!({"speaker_id": erasure.speaker_id, "cause": cause, "erase_time": time})
            }
            Entry::Revocation(key) => {
                json!({"key_name": key.key_name, "cause": REVOKED, "erase_time": timestamp(key.revoke_time)})
            }
        };
        Output { json: true }.print(line, "")
    };
    for_each_page(page, print).await.map(drop)
}

fn parse(text: &str) -> anyhow::Result<Entry> {
    let Line { speaker_id, key_name, cause, erase_time } =
        serde_json::from_str(text).map_err(|error| match error.is_eof() {
            true => anyhow!("it is cut short"),
            false => anyhow!("{}", error.to_string().replace("line 1 ", "")),
        })?;
    // A bare date means midnight, which would leave an enrolment from earlier that day unerased.
    anyhow::ensure!(erase_time.contains(':'), "{erase_time} needs a time of day, as in 2030-12-31T23:59:59Z");
    let time = Some(parse_time(&erase_time).map_err(|hint| anyhow!(hint))?);
    if cause.eq_ignore_ascii_case(REVOKED) {
        let name: KeyName = key_name.context("a revocation needs a key_name")?.parse()?;
        return Ok(Entry::Revocation(api::Revocation { key_name: name.as_str().into(), revoke_time: time }));
    }
    let speaker: SpeakerId = match speaker_id.context("it has no speaker_id")?.get() {
        digits if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits.parse()?,
        other => serde_json::from_str::<String>(other)
            .ok()
            .context("the speaker_id is not text or a whole number")?
            .parse()?,
    };
    let Some(cause) = api::ErasureCause::from_str_name(&format!("ERASURE_CAUSE_{}", cause.to_uppercase())) else {
        bail!("{cause} is not deleted, replaced, expired, opted_out or {REVOKED}");
    };
    Ok(Entry::Erasure(api::Erasure { speaker_id: speaker.as_str().into(), cause: cause.into(), erase_time: time }))
}

#[derive(Default)]
struct Outcome {
    applied: u64,
    /// What is wrong with each bad line, by its number.
    problems: BTreeMap<usize, String>,
}

impl Outcome {
    /// The daemon refuses a whole batch for one bad entry, so such a batch is sent again in halves.
    async fn send(&mut self, trainer: &mut Trainer, entries: &[Numbered]) -> anyhow::Result<()> {
        let mut request = api::ApplyErasuresRequest::default();
        for (_, entry) in entries {
            match entry.clone() {
                Entry::Erasure(erasure) => request.erasures.push(erasure),
                Entry::Revocation(revocation) => request.revocations.push(revocation),
            }
        }
        match (trainer.apply_erasures(request).await.map(tonic::Response::into_inner), entries) {
            (Ok(api::ApplyErasuresResponse { applied_count, unknown_speaker_ids, unknown_key_names }), _) => {
                self.applied += applied_count;
                for (number, entry) in entries {
                    let (name, unknown, what) = match entry {
                        Entry::Erasure(erasure) => (&erasure.speaker_id, &unknown_speaker_ids, "nobody"),
                        Entry::Revocation(key) => (&key.key_name, &unknown_key_names, "no key"),
                    };
                    if unknown.contains(name) {
                        self.problems.insert(
                            *number,
                            format!("{name} matches {what}: it is mistyped, or newer than the backup"),
                        );
                    }
                }
            }
            (Err(status), _) if status.code() != Code::InvalidArgument => return Err(Refused(status).into()),
            (Err(status), [(number, _)]) => _ = self.problems.insert(*number, status.message().into()),
            (Err(_), _) => {
                for half in entries.chunks(entries.len().div_ceil(2)) {
                    Box::pin(self.send(trainer, half)).await?;
                }
            }
        }
        Ok(())
    }
}

/// Applies every good line, and names each bad one.
pub async fn apply(file: &Path, mut trainer: Trainer, output: Output) -> anyhow::Result<ExitCode> {
    let bytes = std::fs::read(file).with_context(|| file.display().to_string())?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let (mut erasures, mut revocations, mut read, mut outcome) = (Vec::new(), Vec::new(), 0, Outcome::default());
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        read += 1;
        match parse(line) {
            Ok(entry @ Entry::Erasure(_)) => erasures.push((number, entry)),
            Ok(entry @ Entry::Revocation(_)) => revocations.push((number, entry)),
            Err(problem) => _ = outcome.problems.insert(number, format!("{problem:#}")),
        }
    }
    // Revocations go last, since this command's own key may be among them. A file that is appended to repeats them.
    let mut seen = std::collections::HashSet::new();
    revocations.retain(|(_, entry)| matches!(entry, Entry::Revocation(key) if seen.insert(key.clone())));
    for some in erasures.chunks(APPLIED_AT_ONCE).chain(revocations.chunks(APPLIED_AT_ONCE)) {
        outcome.send(&mut trainer, some).await?;
    }

    let Outcome { applied, problems } = outcome;
    for (number, problem) in &problems {
        let object = json!({"event": "bad_line", "line": number, "message": problem});
        output.print(object, format_args!("{}, line {number}: {problem}", file.display()))?;
    }
    let object = json!({"event": "erasures_applied", "read": read, "applied": applied, "bad": problems.len()});
    output.print(
        object,
        format_args!("the store had missed {applied} of {read} erasures; bad lines: {}", problems.len()),
    )?;
    Ok(if problems.is_empty() { ExitCode::SUCCESS } else { SOME_BAD_EXIT.into() })
}
