//! `voicegate calls`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use tokio::time::timeout;

use super::verify::{Options, exit_code};
use crate::cli::client::connection::{NO_ANSWER, Refused, Server, reply};
use crate::cli::output::printer::Output;
use crate::server::api;
use crate::server::api::control_call_request::Control;
use crate::server::api::watch_call_response::Event;

/// Two of the daemon's heartbeats, and some slack.
const LONGEST_SILENCE: Duration = Duration::from_secs(40);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Announce a call, so that it can be steered by its id
    Register {
        /// AudioSocket's UUID, Twilio's call SID, or a gRPC call's id
        call_id: String,
        /// Who the caller claims to be, if that is known yet
        speaker: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Say who the caller of a registered call claims to be
    Claim { call_id: String, speaker: String },
    /// Ignore a registered call for now
    Pause { call_id: String },
    /// End a pause
    Resume { call_id: String },
    /// Print a call's events as they come, up to its latest decision so far, or its next, or a failure. It exits as `verify` does
    Watch {
        call_id: String,
        /// Go on until interrupted
        #[arg(long)]
        follow: bool,
    },
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<ExitCode> {
        let mut verifier = server.verifier().await?;
        let (call_id, control, event) = match self {
            Self::Watch { call_id, follow } => {
                let earlier = api::ListDecisionsRequest { call_id: call_id.clone(), ..Default::default() };
                let mut outdated = reply(verifier.list_decisions(earlier).await)?.decisions;
                outdated.pop();
                let mut events = reply(verifier.watch_call(api::WatchCallRequest { call_id }).await)?;
                while let Some(response) =
                    timeout(LONGEST_SILENCE, events.message()).await.context(NO_ANSWER)?.map_err(Refused)?
                {
                    match &response.event {
                        Some(Event::Decision(decision)) => output.decision(decision),
                        Some(Event::Alert(alert)) => output.alert(alert),
                        Some(Event::Heartbeat(_)) | None => Ok(()),
                    }?;
                    match response.event.filter(|_| !follow) {
                        Some(Event::Decision(decision))
                            if outdated.iter().any(|old| old.decision_id == decision.decision_id) => {}
                        Some(Event::Decision(decision)) => return Ok(exit_code(decision.outcome())),
                        Some(Event::Alert(alert)) if alert.kind() == api::AlertKind::CallFailed => break,
                        _ => {}
                    }
                }
                anyhow::bail!("the call ended without a decision");
            }
            Self::Register { call_id, speaker, options } => {
                let api::Start { policy, continuous, hold_speech, .. } = options.start()?;
                let (speaker_id, id) = (speaker.unwrap_or_default(), call_id.clone());
                let request = api::RegisterCallRequest { call_id, speaker_id, policy, continuous, hold_speech };
                reply(verifier.register_call(request).await)?;
                return output.done("registered", "call_id", &id).map(|()| ExitCode::SUCCESS);
            }
            Self::Claim { call_id, speaker } => {
                (call_id, Control::Claim(api::Claim { speaker_id: speaker }), "claimed")
            }
            Self::Pause { call_id } => (call_id, Control::Pause(api::Pause {}), "paused"),
            Self::Resume { call_id } => (call_id, Control::Resume(api::Resume {}), "resumed"),
        };
        reply(
            verifier.control_call(api::ControlCallRequest { call_id: call_id.clone(), control: Some(control) }).await,
        )?;
        output.done(event, "call_id", &call_id).map(|()| ExitCode::SUCCESS)
    }
}
