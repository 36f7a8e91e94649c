//! Adds voices to the watchlist and to the agents, and takes them off.

use std::sync::Arc;
use std::time::Duration;

use super::state::{Reply, TrainerService};
use super::uploads::{Recordings, Step, Upload, out_of_place};
use crate::decision::Policy;
use crate::enrolment::{EnrolmentError, LEAST_AGENT_SPEECH, VoiceSearch, voiceprint};
use crate::features::{KeptSpeech, frames_in};
use crate::ids::{AgentId, FraudsterId};
use crate::server::api;
use crate::server::compute::compute_heavy;
use crate::server::error::invalid;
use crate::server::messages::convert;
use crate::server::messages::paging::Page;
use crate::signals::Agents;
use crate::store::{Listed, ListedId};

/// A fraudster seldom stays on the line for long.
const LEAST_FRAUDSTER_SPEECH: Duration = Duration::from_secs(6);
/// Added speech pushes the oldest recordings out once an entry has this much.
const MOST_FRAUDSTER_SPEECH: Duration = Duration::from_secs(120);

/// A message of an upload, after its id.
enum Message {
    Step(Step),
    HeldCall(String),
}

/// Reads the messages of either method, which differ in their types and in the `more` that one has.
macro_rules! messages {
    ($input:path $(, $more:ident => $made:expr)?) => {
        |request| {
            use $input as Input;
            Some(Message::Step(match request.input? {
                Input::Recording(format) => Step::Recording(format),
                Input::Audio(bytes) => Step::Audio(bytes),
                Input::Commit(commit) => Step::Commit(commit),
                $(Input::$more(value) => return Some($made(value)),)?
                _ => return None,
            }))
        }
    };
}

const ID_FIRST: &str = "the first message must be the id, before any audio";

/// How one list's recordings become a voiceprint.
struct Intake<Id, Request> {
    message: fn(Request) -> Option<Message>,
    /// The entry that they are added to, with its speech.
    earlier: Option<(Listed<Id>, Vec<KeptSpeech>)>,
    least_speech: Duration,
    /// Whose speech is left out.
    agents: Arc<Agents>,
}

impl TrainerService {
    pub(super) async fn add_fraudster(
        &self,
        upload: &mut Upload<'_, api::AddFraudsterRequest>,
    ) -> Reply<api::AddFraudsterResponse> {
        use api::add_fraudster_request::Input as First;
        let (id, is_new) = match upload.step().await?.input {
            Some(First::FraudsterId(id)) => (id, true),
            Some(First::ExistingFraudsterId(id)) => (id, false),
            _ => return Err(invalid("fraudster_id")(ID_FIRST)),
        };
        let id: FraudsterId = id.parse().map_err(invalid("fraudster_id"))?;
        let (earlier, least_speech) = if is_new {
            id.check_new().map_err(invalid("fraudster_id"))?;
            (None, LEAST_FRAUDSTER_SPEECH.min(self.config.least_enrolment_speech))
        } else {
            (Some(self.store.listed_speech(&id).await?), Policy::LEAST_SPEECH)
        };
        let intake = Intake::<_, api::AddFraudsterRequest> {
            message: messages!(api::add_fraudster_request::Input, HeldCallId => Message::HeldCall),
            earlier,
            least_speech,
            agents: self.models.active().pool().await?.agents,
        };
        let fraudster = Some(self.add_listed(&id, upload, intake).await?.into());
        Ok(api::AddFraudsterResponse { fraudster, speaker_ids: self.report_speakers_like(id).await? })
    }

    pub(super) async fn add_agent(
        &self,
        upload: &mut Upload<'_, api::AddAgentRequest>,
    ) -> Reply<api::AddAgentResponse> {
        let Some(api::add_agent_request::Input::AgentId(id)) = upload.step().await?.input else {
            return Err(invalid("agent_id")(ID_FIRST));
        };
        let id: AgentId = id.parse().map_err(invalid("agent_id"))?;
        id.check_new().map_err(invalid("agent_id"))?;
        let intake = Intake::<_, api::AddAgentRequest> {
            message: messages!(api::add_agent_request::Input),
            earlier: None,
            least_speech: LEAST_AGENT_SPEECH,
            agents: Arc::default(),
        };
        Ok(api::AddAgentResponse { agent: Some(self.add_listed(&id, upload, intake).await?.into()) })
    }

    async fn add_listed<Id: ListedId, Request: Send>(
        &self,
        id: &Id,
        upload: &mut Upload<'_, Request>,
        Intake { message, earlier, least_speech, agents }: Intake<Id, Request>,
    ) -> Reply<Listed<Id>> {
        let mut recordings = Recordings::default();
        let audio = loop {
            let step = match message(upload.step().await?).ok_or_else(out_of_place)? {
                Message::Step(step) => step,
                Message::HeldCall(call) => {
                    Step::Samples(self.store.held_speech(&call.parse().map_err(invalid("held_call_id"))?, None).await?)
                }
            };
            if let Some(audio) = recordings.take(step, upload).await? {
                break audio;
            }
        };
        let loaded = self.models.active();
        let bundle = Arc::clone(&loaded.bundle);
        let (earlier, earlier_speech) = earlier.unzip();
        let (built, speech) = compute_heavy(move || -> Result<_, EnrolmentError> {
            let enrolment = audio.finish(VoiceSearch { bundle: &bundle, agents: &agents });
            enrolment.check(least_speech)?;
            let mut speech = earlier_speech.unwrap_or_default();
            let room = frames_in(MOST_FRAUDSTER_SPEECH).saturating_sub(KeptSpeech::total_frames(&enrolment.speech));
            while KeptSpeech::total_frames(&speech) > room {
                speech.remove(0);
            }
            speech.extend(enrolment.speech);
            Ok((voiceprint(&bundle.engine, &speech)?, speech))
        })
        .await??;
        upload.grant.confirm().await?;
        Ok(self.store.add_listed(id, earlier.as_ref(), &speech, loaded.bundle.version(), &built).await?)
    }

    /// The messages of one page, and the next page's token.
    async fn page_of<Id: ListedId, Message: From<Listed<Id>>>(
        &self,
        page: Page,
        id_of: fn(&Message) -> &String,
    ) -> Reply<(Vec<Message>, String)> {
        let mut all = self.store.listed::<Id>().await?;
        all.sort_by(|a, b| a.id.cmp(&b.id));
        let records = all.into_iter().filter(|entry| entry.id.as_ref() > page.after.as_str()).take(page.size as usize);
        Ok(page.messages(records, id_of))
    }

    pub(super) async fn list_fraudsters(
        &self,
        request: api::ListFraudstersRequest,
    ) -> Reply<api::ListFraudstersResponse> {
        let page = Page::new(request.page_size, request.page_token)?;
        let (fraudsters, next_page_token) =
            self.page_of::<FraudsterId, api::Fraudster>(page, |entry| &entry.fraudster_id).await?;
        Ok(api::ListFraudstersResponse { fraudsters, next_page_token })
    }

    pub(super) async fn list_agents(&self, request: api::ListAgentsRequest) -> Reply<api::ListAgentsResponse> {
        let page = Page::new(request.page_size, request.page_token)?;
        let (agents, next_page_token) = self.page_of::<AgentId, api::Agent>(page, |entry| &entry.agent_id).await?;
        Ok(api::ListAgentsResponse { agents, next_page_token })
    }

    pub(super) async fn delete_fraudster(
        &self,
        request: api::DeleteFraudsterRequest,
    ) -> Reply<api::DeleteFraudsterResponse> {
        self.store
            .delete_listed::<FraudsterId>(&request.fraudster_id.parse().map_err(invalid("fraudster_id"))?)
            .await?;
        Ok(api::DeleteFraudsterResponse {})
    }

    pub(super) async fn delete_agent(&self, request: api::DeleteAgentRequest) -> Reply<api::DeleteAgentResponse> {
        self.store.delete_listed::<AgentId>(&request.agent_id.parse().map_err(invalid("agent_id"))?).await?;
        Ok(api::DeleteAgentResponse {})
    }
}

impl From<Listed<FraudsterId>> for api::Fraudster {
    fn from(Listed { id, added_at, speech, .. }: Listed<FraudsterId>) -> Self {
        let (speech_seconds, create_time) = (convert::seconds(speech), Some(added_at.into()));
        Self { fraudster_id: id.as_str().into(), speech_seconds, create_time }
    }
}

impl From<Listed<AgentId>> for api::Agent {
    fn from(Listed { id, added_at, speech, .. }: Listed<AgentId>) -> Self {
        Self {
            agent_id: id.as_str().into(),
            speech_seconds: convert::seconds(speech),
            create_time: Some(added_at.into()),
        }
    }
}
