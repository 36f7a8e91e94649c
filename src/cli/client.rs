//! The gRPC client behind the commands.

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};
use tonic_types::StatusExt;

use crate::audio::AudioFile;
use crate::server::CONNECTION_WINDOW_BYTES;
use crate::server::api::trainer_client::TrainerClient;
use crate::server::api::verifier_client::VerifierClient;
use crate::server::api::{self, enroll_request, verify_request, verify_response};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Well under gRPC's usual limit of 4 MiB.
const LARGEST_MESSAGE_BYTES: usize = 1 << 20;
const QUEUED_MESSAGES: usize = 8;

pub type Trainer = TrainerClient<Channel>;

pub struct Server {
    url: String,
}

/// An audio file, and what to call it in an error.
pub struct Recording {
    pub name: String,
    pub audio: AudioFile,
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub chunk: Duration,
    /// How many times faster than real time to send. `None` sends as fast as the daemon takes it.
    pub speed: Option<u32>,
}

impl Recording {
    pub fn open(path: &std::path::Path, channel: Option<u32>) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        Ok(Self { audio: AudioFile::open(path, channel).context(name.clone())?, name })
    }

    /// Sends the audio in chunks. It stops early, with no error, once `send` returns false.
    fn stream(mut self, pace: Pace, mut send: impl FnMut(bytes::Bytes) -> bool) -> anyhow::Result<()> {
        let (per_second, began) = (self.audio.format().bytes_per_second() as f64, Instant::now());
        let chunk_bytes = ((per_second * pace.chunk.as_secs_f64()) as usize).clamp(1, LARGEST_MESSAGE_BYTES);
        let mut sent = 0;
        while let Some(chunk) = self.audio.read(chunk_bytes).with_context(|| self.name.clone())? {
            sent += chunk.len();
            if let Some(speed) = pace.speed {
                let due = began + Duration::from_secs_f64(sent as f64 / per_second) / speed;
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
            }
            if !send(chunk.into()) {
                break;
            }
        }
        Ok(())
    }
}

/// Prints as the daemon's own words, without tonic's wrapping.
#[derive(Debug)]
pub struct Refused(pub Status);

impl std::error::Error for Refused {}

impl std::fmt::Display for Refused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0.message() {
            "" if self.0.code() == tonic::Code::Unimplemented => {
                formatter.write_str("the daemon does not run the role that serves this command")
            }
            "" => write!(formatter, "{}", self.0.code()),
            message => formatter.write_str(message),
        }
    }
}

pub fn reply<T>(response: Result<tonic::Response<T>, Status>) -> anyhow::Result<T> {
    Ok(response.map_err(Refused)?.into_inner())
}

pub fn in_chunks<T>(file: &bytes::Bytes, message: fn(bytes::Bytes) -> T) -> tokio_stream::Iter<std::vec::IntoIter<T>> {
    let messages: Vec<T> = file.chunks(LARGEST_MESSAGE_BYTES).map(|chunk| message(file.slice_ref(chunk))).collect();
    tokio_stream::iter(messages)
}

/// `page` takes a token, and returns items and the next token. Returns how many items there were.
pub async fn for_each_page<T>(
    mut page: impl AsyncFnMut(String) -> anyhow::Result<(Vec<T>, String)>,
    mut each: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<usize> {
    let (mut token, mut count) = (String::new(), 0);
    loop {
        let items;
        (items, token) = page(token).await?;
        count += items.len();
        items.into_iter().try_for_each(&mut each)?;
        if token.is_empty() {
            return Ok(count);
        }
    }
}

impl Server {
    pub fn new(url: String) -> Self {
        Self { url: if url.contains("://") { url } else { format!("http://{url}") } }
    }

    async fn connect(&self) -> anyhow::Result<Channel> {
        let endpoint = Endpoint::from_shared(self.url.clone()).with_context(|| format!("{} is not a URL", self.url))?;
        let endpoint =
            endpoint.connect_timeout(CONNECT_TIMEOUT).initial_connection_window_size(CONNECTION_WINDOW_BYTES);
        let channel = endpoint.connect().await.map_err(anyhow::Error::from);
        channel.map_err(|error| anyhow!("cannot reach a daemon at {}: {}", self.url, error.root_cause()))
    }

    pub async fn trainer(&self) -> anyhow::Result<Trainer> {
        Ok(TrainerClient::new(self.connect().await?))
    }

    pub async fn verifier(&self) -> anyhow::Result<VerifierClient<Channel>> {
        Ok(VerifierClient::new(self.connect().await?))
    }

    /// Streams a call, and gives each event to `each` as it comes.
    pub async fn verify(
        &self,
        start: api::Start,
        recording: Recording,
        pace: Pace,
        mut each: impl FnMut(verify_response::Event) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        use verify_request::Input;
        let mut verifier = self.verifier().await?;
        let (sender, requests) = mpsc::channel(QUEUED_MESSAGES);
        let start = api::Start { format: Some(recording.audio.format().into()), ..start };
        let feeder = tokio::task::spawn_blocking(move || {
            let send = |input| sender.blocking_send(api::VerifyRequest { input }).is_ok();
            send(Some(Input::Start(start)));
            // Closing the stream would ask for a decision on part of a bad file. An empty message ends it with none.
            recording.stream(pace, |bytes| send(Some(Input::Audio(bytes)))).inspect_err(|_| _ = send(None))
        });
        let mut responses = reply(verifier.verify(ReceiverStream::new(requests)).await)?;
        loop {
            match responses.message().await {
                Ok(Some(response)) => response.event.map_or(Ok(()), &mut each)?,
                Ok(None) => return Ok(()),
                Err(status) => {
                    drop(responses);
                    feeder.await??;
                    return Err(Refused(status).into());
                }
            }
        }
    }
}

/// Commits only once every recording has been read whole.
pub async fn enrol(
    mut trainer: Trainer,
    start: api::EnrollStart,
    recordings: impl Iterator<Item = anyhow::Result<Recording>> + Send + 'static,
) -> anyhow::Result<api::EnrollResponse> {
    use enroll_request::Input;
    let (sender, requests) = mpsc::channel(QUEUED_MESSAGES);
    let feeder = tokio::task::spawn_blocking(move || {
        let send = |input| sender.blocking_send(api::EnrollRequest { input: Some(input) }).is_ok();
        send(Input::Start(start));
        for recording in recordings {
            let recording = recording?;
            send(Input::Recording(recording.audio.format().into()));
            recording.stream(Pace { chunk: Duration::from_secs(1), speed: None }, |bytes| send(Input::Audio(bytes)))?;
        }
        send(Input::Commit(api::Commit {}));
        anyhow::Ok(())
    });
    let response = trainer.enroll(ReceiverStream::new(requests)).await;
    match (reply(response), feeder.await?) {
        // The daemon can refuse before any audio. A file's fault matters only where it left the stream unfinished.
        (Err(refusal), _) if refusal.downcast_ref().is_some_and(|Refused(s)| s.get_details_error_info().is_some()) => {
            Err(refusal)
        }
        (response, fed) => fed.and(response),
    }
}
