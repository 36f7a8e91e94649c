//! `voicegate speakers`.

pub mod erasures;
mod export;
mod import;

use std::path::PathBuf;

use prost_types::Timestamp;
use serde_json::json;

use crate::cli::client::connection::{Server, for_each_page, reply};
use crate::cli::output::printer::Output;
use crate::cli::output::words::{parse_time, plain_name, timestamp, whole_seconds};
use crate::server::api;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the speakers who have a voiceprint
    List {
        /// Only ids that hold this text
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        search: String,
    },
    /// Say how a speaker stands
    Show { speaker: String },
    /// Save all that is held about a speaker, with their kept speech, in a new folder
    Export(export::Args),
    /// Enrol everyone in a CSV file, or in a folder that has a folder for each speaker. A second run resumes
    Import(import::Args),
    /// Make a speaker's calls inconclusive, and freeze their voiceprint
    Lock { speaker: String },
    /// End a lock, and clear the count of attempts
    Unlock { speaker: String },
    /// Record when an enrolled speaker agreed
    Consent {
        speaker: String,
        /// A date or an RFC 3339 time [default: now]
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        at: Option<Timestamp>,
    },
    /// Erase a speaker's speech and voiceprints
    Delete { speaker: String },
    /// Erase a speaker, and block their enrolment. They need not be enrolled
    OptOut { speaker: String },
    /// Let a speaker who opted out enrol again
    OptIn { speaker: String },
    /// Print each erased speaker's last erasure and each revoked API key as JSON, to keep beside backups
    Erasures,
    /// After a restore, erase and revoke again whatever a file from `erasures` says is gone. Exits 1 if a line is bad
    ApplyErasures { file: PathBuf },
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<std::process::ExitCode> {
        let mut trainer = server.trainer().await?;
        let done = |event: &str, id: &str| output.done(event, "speaker_id", id);
        match self {
            Self::Import(args) => return import::run(args, trainer, output).await,
            Self::Export(args) => export::run(args, trainer, output).await,
            Self::List { search } => {
                let page = async |page_token| {
                    let page = reply(
                        trainer
                            .list_speakers(api::ListSpeakersRequest {
                                page_size: 0,
                                page_token,
                                search: search.clone(),
                            })
                            .await,
                    )?;
                    Ok((page.speakers, page.next_page_token))
                };
                for_each_page(page, |speaker| output.speaker(Some(speaker))).await.map(drop)
            }
            Self::Show { speaker: speaker_id } => {
                output.speaker(reply(trainer.get_speaker(api::GetSpeakerRequest { speaker_id }).await)?.speaker)
            }
            Self::Lock { speaker: speaker_id } => {
                output.speaker(reply(trainer.lock_speaker(api::LockSpeakerRequest { speaker_id }).await)?.speaker)
            }
            Self::Unlock { speaker: speaker_id } => {
                output.speaker(reply(trainer.unlock_speaker(api::UnlockSpeakerRequest { speaker_id }).await)?.speaker)
            }
            Self::Consent { speaker: speaker_id, at: consent_time } => {
                let request = api::RecordConsentRequest { speaker_id, consent_time };
                output.speaker(reply(trainer.record_consent(request).await)?.speaker)
            }
            Self::Delete { speaker } => {
                reply(trainer.delete_speaker(api::DeleteSpeakerRequest { speaker_id: speaker.clone() }).await)?;
                done("deleted", &speaker)
            }
            Self::OptOut { speaker } => {
                reply(trainer.opt_out_speaker(api::OptOutSpeakerRequest { speaker_id: speaker.clone() }).await)?;
                done("opted_out", &speaker)
            }
            Self::OptIn { speaker } => {
                reply(trainer.opt_in_speaker(api::OptInSpeakerRequest { speaker_id: speaker.clone() }).await)?;
                done("opted_in", &speaker)
            }
            Self::Erasures => erasures::print(trainer).await,
            Self::ApplyErasures { file } => return erasures::apply(&file, trainer, output).await,
        }?;
        Ok(std::process::ExitCode::SUCCESS)
    }
}

impl Output {
    fn speaker(self, speaker: Option<api::Speaker>) -> anyhow::Result<()> {
        let speaker = speaker.unwrap_or_default();
        let (id, state, seconds) = (&speaker.speaker_id, plain_name(speaker.state()), speaker.speech_seconds);
        let mut object = json!({"speaker_id": id, "state": state, "speech_seconds": seconds});
        let mut text = format!("{id}\t{}\t{seconds:.1} s of speech", state.replace('_', " "));
        for (field, words, time) in [
            ("enroll_time", "enrolled", speaker.enroll_time),
            ("consent_time", "consent", speaker.consent_time),
            ("last_use_time", "last used", speaker.last_use_time),
            ("expire_time", "expires", speaker.expire_time),
            ("lock_time", "locked", speaker.lock_time),
            ("unlock_time", "unlocks", speaker.unlock_time),
            ("erase_time", "erased", speaker.erase_time),
        ] {
            object[field] = timestamp(time);
            text.extend(time.map(|time| format!("\t{words} {}", whole_seconds(Some(time)))));
        }
        self.print(object, text)
    }
}
