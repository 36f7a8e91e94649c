//! Takes in the streams that carry audio and files, within limits.

use bytes::Bytes;
use tokio::sync::SemaphorePermit;
use tonic::Streaming;

use super::state::{MOST_UPLOADS, Reply, TrainerService};
use crate::audio::AudioFormat;
use crate::enrolment::EnrolmentAudio;
use crate::server::api;
use crate::server::compute::compute;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;

/// Audio is gathered to this size before it is decoded, so that tiny messages cost little.
const BATCH_BYTES: usize = 64 << 10;

/// A message of a stream of recordings, after its first.
pub enum Step {
    Recording(api::AudioFormat),
    Audio(Bytes),
    /// A whole recording that is already decoded.
    Samples(Vec<f32>),
    Commit,
}

pub fn out_of_place() -> ServerError {
    invalid("input")(
        "the message is empty, of an unknown kind, or a second start: a stream takes only one start message",
    )
}

/// A stream that counts against the limit on uploads, and fails once it has been idle for too long.
pub struct Upload<'a, T> {
    stream: Streaming<T>,
    idle: std::time::Duration,
    _permit: SemaphorePermit<'a>,
}

impl TrainerService {
    pub(super) fn upload<T>(&self, stream: Streaming<T>) -> Reply<Upload<'_, T>> {
        let permit =
            self.uploads.try_acquire().map_err(|_| ServerError::Full { most: MOST_UPLOADS, what: "uploads" })?;
        Ok(Upload { stream, idle: self.config.limits.idle, _permit: permit })
    }
}

impl<T> Upload<'_, T> {
    pub async fn message(&mut self) -> Reply<Option<T>> {
        let message = tokio::time::timeout(self.idle, self.stream.message()).await;
        Ok(message.map_err(|_| ServerError::Idle(self.idle))??)
    }

    /// Joins the chunks of a file. It stops reading once it has over `most` bytes, which the caller then refuses.
    pub async fn file(&mut self, chunk: fn(T) -> Bytes, most: usize) -> Reply<Bytes> {
        let mut bytes = Vec::new();
        while bytes.len() <= most
            && let Some(message) = self.message().await?
        {
            bytes.extend_from_slice(&chunk(message));
        }
        Ok(bytes.into())
    }

    /// Reads a message that must come. A cancelled stream looks like a clean end, so an end before the commit is an error.
    pub async fn step(&mut self) -> Reply<T> {
        self.message().await?.ok_or(ServerError::NotCommitted)
    }
}

#[derive(Default)]
pub struct Recordings {
    audio: EnrolmentAudio,
    waiting: Vec<u8>,
}

impl Recordings {
    /// Returns all the audio once it is committed.
    pub async fn take(&mut self, step: Step) -> Reply<Option<EnrolmentAudio>> {
        let format = match &step {
            Step::Recording(format) => Some(convert::audio_format("recording", Some(*format))?),
            Step::Audio(bytes) => {
                self.waiting.extend_from_slice(bytes);
                if self.waiting.len() < BATCH_BYTES {
                    return Ok(None);
                }
                None
            }
            Step::Samples(_) => Some(AudioFormat::DECODED),
            Step::Commit => None,
        };
        let Self { mut audio, waiting } = std::mem::take(self);
        let decode = move || {
            audio.push(&waiting)?;
            format.into_iter().for_each(|format| audio.begin_recording(format));
            Ok::<_, ServerError>(audio)
        };
        let audio = compute(decode).await??;
        match step {
            Step::Commit => return Ok(Some(audio)),
            Step::Samples(samples) => self.waiting = bytemuck::cast_slice(&samples).to_vec(),
            _ => {}
        }
        self.audio = audio;
        Ok(None)
    }
}
