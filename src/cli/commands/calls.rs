//! `voicegate calls`.

use std::process::ExitCode;

use super::verify::{Options, OtherSpeakers, PolicyArgs, exit_code};
use crate::cli::client::connection::{Server, Verifier, next_watched, reply};
use crate::cli::output::printer::Output;
use crate::server::api;
use crate::server::api::control_call_request::Control;
use crate::server::api::watch_call_response::Event;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Announce a call, so that it can be steered by its id
    Register {
        /// The id that the phone system or the gRPC client gives the call
        call_id: String,
        /// Who the caller claims to be, if that is known yet
        speaker: Option<String>,
        #[command(flatten)]
        options: Options,
        /// Keep a gRPC call open after its decision, so that it can check again
        #[arg(long)]
        keep_open: bool,
    },
    /// Say who the caller of a registered call claims to be
    Claim {
        call_id: String,
        speaker: String,
        #[command(flatten)]
        others: OtherSpeakers,
    },
    /// Check a call again, on only the speech that follows, and wait for that decision. It exits as `verify` does
    Check {
        call_id: String,
        /// Who the caller claims to be now [default: the last claim]
        speaker: Option<String>,
        #[command(flatten)]
        others: OtherSpeakers,
        #[command(flatten)]
        policy: PolicyArgs,
        /// Print the check's id, and return at once
        #[arg(long)]
        no_wait: bool,
    },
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
        /// Wait for the decision of this check, and pass over any other
        #[arg(long, value_name = "CHECK_ID", conflicts_with = "follow")]
        check: Option<String>,
    },
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<ExitCode> {
        let mut verifier = server.verifier().await?;
        let (call_id, control, event) = match self {
            Self::Watch { call_id, check: Some(check), .. } => {
                return watch_check(verifier, call_id, &check, output).await;
            }
            Self::Watch { call_id, follow, check: None } => {
                let earlier = api::ListDecisionsRequest { call_id: call_id.clone(), ..Default::default() };
                let mut outdated = reply(verifier.list_decisions(earlier).await)?.decisions;
                outdated.pop();
                let is_last = |made: &api::Decision| outdated.iter().all(|old| old.decision_id != made.decision_id);
                return watch(verifier, call_id, output, |_| true, (!follow).then_some(is_last)).await;
            }
            Self::Check { call_id, speaker, others, policy, no_wait } => {
                let (speaker_id, policy) = (speaker.unwrap_or_default(), policy.message()?);
                let check = api::CheckAgain { speaker_id, or_speaker_ids: others.ids, policy, ..Default::default() };
                let request =
                    api::ControlCallRequest { call_id: call_id.clone(), control: Some(Control::CheckAgain(check)) };
                let check_id = reply(verifier.control_call(request).await)?.check_id;
                if no_wait {
                    return output.done("checking", "check_id", &check_id).map(|()| ExitCode::SUCCESS);
                }
                return watch_check(verifier, call_id, &check_id, output).await;
            }
            Self::Register { call_id, speaker, options, keep_open } => {
                let api::Start { policy, continuous, hold_speech, or_speaker_ids, .. } = options.start()?;
                let (speaker_id, id) = (speaker.unwrap_or_default(), call_id.clone());
                let request = api::RegisterCallRequest {
                    call_id,
                    speaker_id,
                    or_speaker_ids,
                    policy,
                    continuous,
                    hold_speech,
                    keep_open,
                };
                reply(verifier.register_call(request).await)?;
                return output.done("registered", "call_id", &id).map(|()| ExitCode::SUCCESS);
            }
            Self::Claim { call_id, speaker, others } => {
                (call_id, Control::Claim(api::Claim { speaker_id: speaker, or_speaker_ids: others.ids }), "claimed")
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

async fn watch_check(
    mut verifier: Verifier,
    call_id: String,
    check_id: &str,
    output: Output,
) -> anyhow::Result<ExitCode> {
    let is_ours = |made: &api::Decision| made.check_id == check_id;
    // A watcher is not sent a check that a later one has followed.
    let so_far = api::ListDecisionsRequest { call_id: call_id.clone(), ..Default::default() };
    match reply(verifier.list_decisions(so_far).await)?.decisions.into_iter().rfind(is_ours) {
        Some(made) => output.decision(&made).map(|()| exit_code(made.outcome())),
        None => watch(verifier, call_id, output, is_ours, Some(is_ours)).await,
    }
}

/// Prints the call's alerts, and each decision that `is_shown`. With `is_last`, it stops at that decision or at a failure.
async fn watch(
    mut verifier: Verifier,
    call_id: String,
    output: Output,
    is_shown: impl Fn(&api::Decision) -> bool,
    is_last: Option<impl Fn(&api::Decision) -> bool>,
) -> anyhow::Result<ExitCode> {
    let mut events = reply(verifier.watch_call(api::WatchCallRequest { call_id }).await)?;
    while let Some(response) = next_watched(&mut events).await? {
        match response.event {
            Some(Event::Decision(decision)) if is_shown(&decision) => {
                output.decision(&decision)?;
                if is_last.as_ref().is_some_and(|is_last| is_last(&decision)) {
                    return Ok(exit_code(decision.outcome()));
                }
            }
            Some(Event::Alert(alert)) => {
                output.alert(&alert)?;
                if alert.kind() == api::AlertKind::CallFailed && is_last.is_some() {
                    break;
                }
            }
            _ => {}
        }
    }
    anyhow::bail!("the call ended without a decision")
}
