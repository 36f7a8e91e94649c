//! Streams audio files to the daemon.

use std::time::{Duration, Instant};

use anyhow::Context;
use bytes::Bytes;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;
use tonic_types::StatusExt;

use super::connection::{LARGEST_MESSAGE_BYTES, Refused, Server, Trainer, reply};
use crate::audio::AudioFile;
use crate::server::api::{self, enroll_request, verify_request, verify_response};

const QUEUED_MESSAGES: usize = 8;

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
    /// One take of a voice that is compiled in.
    pub fn built_in(take: &'static [u8]) -> anyhow::Result<Self> {
        Ok(Self { name: "a built-in voice".into(), audio: AudioFile::new(std::io::Cursor::new(take), None)? })
    }

    pub fn open(path: &std::path::Path, channel: Option<u32>) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        Ok(Self { audio: AudioFile::open(path, channel).context(name.clone())?, name })
    }

    /// Sends the audio in chunks. It stops early, with no error, once `send` returns false.
    fn stream(mut self, pace: Pace, mut send: impl FnMut(Bytes) -> bool) -> anyhow::Result<()> {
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

impl Server {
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

/// Enrols from `recordings`. `first` holds the start message, and the ids of any calls with held speech.
pub async fn enrol(
    mut trainer: Trainer,
    first: Vec<enroll_request::Input>,
    commit: api::Commit,
    recordings: impl Iterator<Item = anyhow::Result<Recording>> + Send + 'static,
) -> anyhow::Result<api::EnrollResponse> {
    use enroll_request::Input;
    let messages = UploadMessages {
        first,
        format: Input::Recording,
        audio: Input::Audio,
        commit: Input::Commit(commit),
        request: |input| api::EnrollRequest { input: Some(input) },
    };
    upload(messages, recordings, async |requests| trainer.enroll(requests).await).await
}

/// How to make the messages of one of the methods that take recordings.
pub struct UploadMessages<Input, Request> {
    /// Sent before any recording.
    pub first: Vec<Input>,
    pub format: fn(api::AudioFormat) -> Input,
    pub audio: fn(Bytes) -> Input,
    pub commit: Input,
    pub request: fn(Input) -> Request,
}

/// Commits only once every recording has been read whole.
pub async fn upload<Input: Send + 'static, Request: Send + 'static, Response>(
    UploadMessages { first, format, audio, commit, request }: UploadMessages<Input, Request>,
    recordings: impl Iterator<Item = anyhow::Result<Recording>> + Send + 'static,
    method: impl AsyncFnOnce(ReceiverStream<Request>) -> Result<tonic::Response<Response>, Status>,
) -> anyhow::Result<Response> {
    let (sender, requests) = mpsc::channel(QUEUED_MESSAGES);
    let feeder = tokio::task::spawn_blocking(move || {
        let send = |input| sender.blocking_send(request(input)).is_ok();
        first.into_iter().all(send);
        for recording in recordings {
            let recording = recording?;
            send(format(recording.audio.format().into()));
            recording.stream(Pace { chunk: Duration::from_secs(1), speed: None }, |bytes| send(audio(bytes)))?;
        }
        send(commit);
        anyhow::Ok(())
    });
    let response = method(ReceiverStream::new(requests)).await;
    match (reply(response), feeder.await?) {
        // The daemon can refuse before any audio. A file's fault matters only where it left the stream unfinished.
        (Err(refusal), _) if refusal.downcast_ref().is_some_and(|Refused(s)| s.get_details_error_info().is_some()) => {
            Err(refusal)
        }
        (response, fed) => fed.and(response),
    }
}
