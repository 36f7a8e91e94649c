//! Takes in the streams that carry audio and files, within limits.

use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::{Semaphore, SemaphorePermit};
use tonic::{Request, Streaming};

use super::state::{MOST_UPLOADS, Reply, TrainerService};
use crate::audio::{AudioFormat, SAMPLE_RATE};
use crate::enrolment::{EnrolmentAudio, Moment};
use crate::server::access::denial::Denial;
use crate::server::access::grant::Grant;
use crate::server::api;
use crate::server::compute::compute;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;

/// Audio is gathered to this size before it is decoded, so that tiny messages cost little.
const BATCH_BYTES: usize = 64 << 10;
const LONG_UPLOAD_SAMPLES: usize = 300 * SAMPLE_RATE as usize;
/// Other files wait for the one whose turn it is, so it may not stall for long.
const FILE_IDLE: Duration = Duration::from_secs(60);

/// A message of a stream of recordings, after its first.
pub enum Step {
    Recording(api::AudioFormat),
    Audio(Bytes),
    /// A whole recording that is already decoded.
    Samples(Vec<f32>),
    Commit(api::Commit),
}

pub fn out_of_place() -> ServerError {
    invalid("input")(
        "the message is empty, of an unknown kind, or a second start: a stream takes only one start message",
    )
}

/// A stream that counts against the limits on uploads. It fails once it has been idle for too long, or its key is revoked.
pub struct Upload<'a, T> {
    trainer: &'a TrainerService,
    stream: Streaming<T>,
    pub grant: Grant,
    revoked: BoxFuture<'static, Denial>,
    idle: Duration,
    _place: SemaphorePermit<'a>,
    /// Held from when the upload becomes large until it is dropped, so keep it until its contents are stored.
    turn: Option<SemaphorePermit<'a>>,
}

impl TrainerService {
    pub(super) fn upload<T>(&self, request: Request<Streaming<T>>) -> Reply<Upload<'_, T>> {
        let place =
            self.uploads.try_acquire().map_err(|_| ServerError::Full { most: MOST_UPLOADS, what: "uploads" })?;
        let (grant, stream, idle) = (Grant::of(&request), request.into_inner(), self.config.limits.idle);
        Ok(Upload { trainer: self, stream, revoked: grant.revoked().boxed(), grant, idle, _place: place, turn: None })
    }
}

impl<'a, T> Upload<'a, T> {
    pub async fn message(&mut self) -> Reply<Option<T>> {
        tokio::select! {
            biased;
            denial = &mut self.revoked => Err(denial.into()),
            message = tokio::time::timeout(self.idle, self.stream.message()) => {
                Ok(message.map_err(|_| ServerError::Idle(self.idle))??)
            }
        }
    }

    async fn take_turn(&mut self, turns: &'a Semaphore) -> Reply<()> {
        if self.turn.is_none() {
            self.turn = tokio::select! {
                denial = &mut self.revoked => return Err(denial.into()),
                turn = turns.acquire() => turn.ok(),
            };
        }
        Ok(())
    }

    /// Joins the chunks of a file. It stops reading once it has over `most` bytes, which the caller then refuses.
    pub async fn file(&mut self, chunk: fn(T) -> Bytes, most: usize) -> Reply<Bytes> {
        let mut bytes = Vec::new();
        while bytes.len() <= most
            && let Some(message) = self.message().await?
        {
            self.take_turn(&self.trainer.file_uploads).await?;
            self.idle = self.idle.min(FILE_IDLE);
            bytes.extend_from_slice(&chunk(message));
        }
        Ok(bytes.into())
    }

    /// Reads a message that must come. A cancelled stream looks like a clean end, so an end before the commit is an error.
    pub async fn step(&mut self) -> Reply<T> {
        self.message().await?.ok_or(ServerError::NotCommitted)
    }
}

fn moment(api::Moment { recording, seconds }: api::Moment) -> Reply<Moment> {
    let time = Duration::try_from_secs_f64(seconds).map_err(invalid("commit.voice_at.seconds"))?;
    Ok(Moment { recording: (recording as usize).saturating_sub(1), time })
}

#[derive(Default)]
pub struct Recordings {
    audio: EnrolmentAudio,
    waiting: Vec<u8>,
}

impl Recordings {
    /// Returns all the audio once it is committed.
    pub async fn take(&mut self, step: Step, upload: &mut Upload<'_, impl Send>) -> Reply<Option<EnrolmentAudio>> {
        if self.audio.samples() > LONG_UPLOAD_SAMPLES {
            upload.take_turn(&upload.trainer.long_uploads).await?;
        }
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
            Step::Commit(_) => None,
        };
        let Self { mut audio, waiting } = std::mem::take(self);
        let decode = move || {
            audio.push(&waiting)?;
            format.into_iter().try_for_each(|format| audio.begin_recording(format))?;
            Ok::<_, ServerError>(audio)
        };
        let mut audio = compute(decode).await??;
        match step {
            Step::Commit(commit) => {
                audio.voice_at = commit.voice_at.map(moment).transpose()?;
                return Ok(Some(audio));
            }
            Step::Samples(samples) => self.waiting = bytemuck::cast_slice(&samples).to_vec(),
            _ => {}
        }
        self.audio = audio;
        Ok(None)
    }
}
