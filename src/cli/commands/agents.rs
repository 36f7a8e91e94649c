//! `voicegate agents`.

use std::path::PathBuf;

use crate::cli::client::connection::{Server, for_each_page, reply};
use crate::cli::client::recording::{UploadMessages, upload};
use crate::cli::client::voice::VoiceArgs;
use crate::cli::output::printer::Output;
use crate::ids::AgentId;
use crate::server::api;
use crate::server::api::add_agent_request::Input;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Keep this voice out of enrolments and accepts
    Add {
        /// Your name for the agent or the prompt
        id: AgentId,
        /// Recordings of their voice: 30 s or more, from several days
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        voice: VoiceArgs,
    },
    /// List the agents
    List,
    /// Erase an entry
    Delete { id: AgentId },
}

impl Command {
    pub async fn run(self, server: &Server, output: Output) -> anyhow::Result<()> {
        let mut trainer = server.trainer().await?;
        match self {
            Self::Add { id, files, voice } => {
                let messages = UploadMessages {
                    first: vec![Input::AgentId(id.as_str().into())],
                    format: Input::Recording,
                    audio: Input::Audio,
                    commit: Input::Commit(voice.commit()),
                    request: |input| api::AddAgentRequest { input: Some(input) },
                };
                let send = async |requests| trainer.add_agent(requests).await;
                let added = upload(messages, voice.recordings(files), send).await?;
                output.agent(added.agent.unwrap_or_default())
            }
            Self::List => {
                let page = async |page_token| {
                    let page = trainer.list_agents(api::ListAgentsRequest { page_size: 0, page_token }).await;
                    reply(page).map(|page| (page.agents, page.next_page_token))
                };
                for_each_page(page, |agent| output.agent(agent)).await.map(drop)
            }
            Self::Delete { id } => {
                reply(trainer.delete_agent(api::DeleteAgentRequest { agent_id: id.as_str().into() }).await)?;
                output.done("deleted", "agent_id", id.as_str())
            }
        }
    }
}

impl Output {
    fn agent(self, agent: api::Agent) -> anyhow::Result<()> {
        self.listed("agent_id", &agent.agent_id, agent.speech_seconds, agent.create_time)
    }
}
