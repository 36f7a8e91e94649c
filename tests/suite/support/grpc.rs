use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};
use tonic::{Status, Streaming};
use tonic_types::StatusExt;
use voicegate::server::CONNECTION_WINDOW_BYTES;
use voicegate::server::api::trainer_client::TrainerClient;
use voicegate::server::api::verifier_client::VerifierClient;
use voicegate::server::api::verify_request::Input;
use voicegate::server::api::verify_response::Event;
use voicegate::server::api::{self, EnrollMode, enroll_request, watch_call_response};

use super::sounds::{SECOND, pcm16};

pub const PCM16: api::AudioFormat = api::AudioFormat {
    encoding: api::Encoding::Pcm16 as i32,
    sample_rate_hertz: 8000,
    channels: 1,
    caller_channel: None,
};

/// One connection to a daemon.
#[derive(Clone)]
pub struct Client(pub Channel);

/// The name that a refusal carries for programs.
#[track_caller]
pub fn cause<T: std::fmt::Debug>(result: Result<T, Status>) -> String {
    let status = result.unwrap_err();
    status.get_details_error_info().unwrap_or_else(|| panic!("{status}")).reason
}

pub fn start(speaker: &str) -> api::Start {
    api::Start { call_id: "call".into(), speaker_id: speaker.into(), format: Some(PCM16), ..Default::default() }
}

pub fn continuous(speaker: &str) -> api::Start {
    api::Start { continuous: true, ..start(speaker) }
}

pub fn audio(samples: &[f32]) -> Vec<Input> {
    samples.chunks(SECOND).map(|second| Input::Audio(pcm16(second).into())).collect()
}

/// An enrolment's messages, with the commit last.
pub fn enrolment(speaker: &str, samples: &[f32], mode: EnrollMode) -> Vec<enroll_request::Input> {
    use enroll_request::Input;
    let start = Input::Start(api::EnrollStart { speaker_id: speaker.into(), mode: mode.into(), ..Default::default() });
    vec![start, Input::Recording(PCM16), Input::Audio(pcm16(samples).into()), Input::Commit(api::Commit::default())]
}

pub fn decision_in(events: &[Event]) -> api::Decision {
    let mut decisions =
        events.iter().filter_map(|event| if let Event::Decision(made) = event { Some(made) } else { None });
    let decision = decisions.next().unwrap().clone();
    assert!(decisions.next().is_none());
    decision
}

impl Client {
    pub async fn connect(url: String) -> Self {
        let endpoint = Endpoint::from_shared(url).unwrap().initial_connection_window_size(CONNECTION_WINDOW_BYTES);
        Self(endpoint.connect().await.unwrap())
    }

    pub fn trainer(&self) -> TrainerClient<Channel> {
        TrainerClient::new(self.0.clone())
    }

    pub fn verifier(&self) -> VerifierClient<Channel> {
        VerifierClient::new(self.0.clone())
    }

    pub async fn send_enrolment(&self, inputs: Vec<enroll_request::Input>) -> Result<api::EnrollResponse, Status> {
        let requests = inputs.into_iter().map(|input| api::EnrollRequest { input: Some(input) });
        Ok(self.trainer().enroll(tokio_stream::iter(requests)).await?.into_inner())
    }

    pub async fn enrol(&self, speaker: &str, samples: &[f32]) -> Result<api::EnrollResponse, Status> {
        self.send_enrolment(enrolment(speaker, samples, EnrollMode::Unspecified)).await
    }

    pub async fn replace(&self, speaker: &str, samples: &[f32]) -> Result<api::EnrollResponse, Status> {
        self.send_enrolment(enrolment(speaker, samples, EnrollMode::Replace)).await
    }

    pub async fn add(&self, speaker: &str, samples: &[f32]) -> Result<api::EnrollResponse, Status> {
        self.send_enrolment(enrolment(speaker, samples, EnrollMode::Add)).await
    }

    pub async fn opt_out(&self, speaker: &str) {
        self.trainer().opt_out_speaker(api::OptOutSpeakerRequest { speaker_id: speaker.into() }).await.unwrap();
    }

    pub async fn delete(&self, speaker: &str) -> Result<(), Status> {
        self.trainer().delete_speaker(api::DeleteSpeakerRequest { speaker_id: speaker.into() }).await.map(drop)
    }

    pub async fn publish(&self, bytes: &[u8]) -> Result<String, Status> {
        let chunks: Vec<_> =
            bytes.chunks(1 << 20).map(|chunk| api::PublishBundleRequest { chunk: chunk.to_vec().into() }).collect();
        Ok(self.trainer().publish_bundle(tokio_stream::iter(chunks)).await?.into_inner().bundle_version)
    }

    pub async fn decisions(&self, call_id: &str) -> Vec<api::Decision> {
        let request = api::ListDecisionsRequest { call_id: call_id.into(), ..Default::default() };
        self.verifier().list_decisions(request).await.unwrap().into_inner().decisions
    }

    /// Returns once the headers have come, before anything is sent.
    pub async fn open(&self) -> OpenCall {
        self.try_open().await.unwrap()
    }

    async fn try_open(&self) -> Result<OpenCall, Status> {
        let (sender, requests) = mpsc::unbounded_channel();
        let responses = self.verifier().verify(UnboundedReceiverStream::new(requests)).await;
        Ok(OpenCall { sender, responses: responses?.into_inner() })
    }

    /// Returns once the daemon has taken the start message.
    pub async fn begin(&self, start: api::Start) -> OpenCall {
        let mut call = self.open().await;
        call.send([Input::Start(start)]);
        assert!(matches!(call.next().await, Some(Event::Started(_))));
        call
    }

    pub async fn watch(&self, call_id: &str) -> Watch {
        Watch(self.verifier().watch_call(api::WatchCallRequest { call_id: call_id.into() }).await.unwrap().into_inner())
    }

    pub async fn call(&self, start: api::Start, inputs: Vec<Input>) -> Result<Vec<Event>, Status> {
        let call = self.try_open().await?;
        call.send([Input::Start(start)]);
        call.send(inputs);
        call.hang_up().await
    }

    pub async fn decide(&self, speaker: &str, samples: &[f32]) -> api::Decision {
        decision_in(&self.call(start(speaker), audio(samples)).await.unwrap())
    }
}

pub struct Watch(Streaming<api::WatchCallResponse>);

impl Watch {
    async fn next(&mut self) -> watch_call_response::Event {
        loop {
            match self.event().await {
                watch_call_response::Event::Heartbeat(_) => {}
                event => return event,
            }
        }
    }

    pub async fn event(&mut self) -> watch_call_response::Event {
        self.0.message().await.unwrap().unwrap().event.unwrap()
    }

    pub async fn decision(&mut self) -> api::Decision {
        match self.next().await {
            watch_call_response::Event::Decision(made) => made,
            other => panic!("{other:?}"),
        }
    }

    pub async fn alert(&mut self) -> api::Alert {
        match self.next().await {
            watch_call_response::Event::Alert(alert) => alert,
            other => panic!("{other:?}"),
        }
    }
}

pub struct OpenCall {
    sender: mpsc::UnboundedSender<api::VerifyRequest>,
    responses: Streaming<api::VerifyResponse>,
}

impl OpenCall {
    pub fn send(&self, inputs: impl IntoIterator<Item = Input>) {
        // The server may already have ended the call.
        inputs.into_iter().all(|input| self.sender.send(api::VerifyRequest { input: Some(input) }).is_ok());
    }

    pub async fn next(&mut self) -> Option<Event> {
        self.responses.message().await.unwrap()?.event
    }

    /// Passes over the events before it.
    pub async fn decision(&mut self) -> api::Decision {
        loop {
            if let Event::Decision(made) = self.next().await.unwrap() {
                return made;
            }
        }
    }

    /// The error that ends a call which is left open, and the events before it.
    pub async fn failure(mut self) -> (Vec<Event>, Status) {
        let mut events = Vec::new();
        loop {
            match self.responses.message().await {
                Ok(response) => events.extend(response.unwrap().event),
                Err(status) => return (events, status),
            }
        }
    }

    pub async fn hang_up(self) -> Result<Vec<Event>, Status> {
        let Self { sender, mut responses } = self;
        drop(sender);
        let mut events = Vec::new();
        while let Some(response) = responses.message().await? {
            events.extend(response.event);
        }
        Ok(events)
    }
}
