//! The `Trainer` service.

use std::sync::Arc;

use tonic::{Request, Response, Status, Streaming};

use super::api::enroll_request::Input;
use super::error::{ServerError, invalid};
use super::models::Models;
use super::{api, compute, convert, telemetry};
use crate::bundle::{BundleError, BundleFile, LARGEST_BUNDLE_BYTES};
use crate::ids::SpeakerId;
use crate::store::Store;
use crate::training::{EnrolmentAudio, EnrolmentError, voiceprint};

/// Audio is gathered to this size before it is decoded, so that tiny messages cost little.
const BATCH_BYTES: usize = 64 << 10;

pub struct Service {
    pub store: Arc<Store>,
    pub models: Arc<Models>,
}

#[tonic::async_trait]
impl api::trainer_server::Trainer for Service {
    async fn enroll(
        &self,
        request: Request<Streaming<api::EnrollRequest>>,
    ) -> Result<Response<api::EnrollResponse>, Status> {
        let result = self.enrol_from(request.into_inner()).await;
        telemetry::enrolment_ended(result.is_ok());
        Ok(Response::new(result?))
    }

    async fn list_speakers(
        &self,
        request: Request<api::ListSpeakersRequest>,
    ) -> Result<Response<api::ListSpeakersResponse>, Status> {
        let size = convert::page_size(request.get_ref().page_size);
        let records = self.store.speakers(&request.get_ref().page_token, size).await.map_err(ServerError::from)?;
        let speakers: Vec<api::Speaker> = records.into_iter().map(Into::into).collect();
        let next_page_token = convert::next_page_token(&speakers, size, |speaker| &speaker.speaker_id);
        Ok(Response::new(api::ListSpeakersResponse { speakers, next_page_token }))
    }

    async fn delete_speaker(
        &self,
        request: Request<api::DeleteSpeakerRequest>,
    ) -> Result<Response<api::DeleteSpeakerResponse>, Status> {
        let speaker = request.get_ref().speaker_id.parse().map_err(invalid("speaker_id"))?;
        if !self.store.delete_speaker(&speaker).await.map_err(ServerError::from)? {
            return Err(ServerError::NoSuchSpeaker.into());
        }
        Ok(Response::new(api::DeleteSpeakerResponse {}))
    }

    async fn publish_bundle(
        &self,
        request: Request<Streaming<api::PublishBundleRequest>>,
    ) -> Result<Response<api::PublishBundleResponse>, Status> {
        let (mut chunks, mut bytes) = (request.into_inner(), Vec::new());
        // A cancelled upload looks like a finished one, but then the checksum fails.
        while let Some(message) = chunks.message().await? {
            bytes.extend_from_slice(&message.chunk);
            if bytes.len() > LARGEST_BUNDLE_BYTES {
                return Err(ServerError::from(BundleError::TooLarge).into());
            }
        }
        let bundle = compute(|| BundleFile::decode(bytes.into())).await?.map_err(ServerError::from)?;
        let bundle_version = bundle.version().to_string();
        self.models.publish(bundle).await?;
        Ok(Response::new(api::PublishBundleResponse { bundle_version }))
    }
}

impl Service {
    async fn enrol_from(&self, mut stream: Streaming<api::EnrollRequest>) -> Result<api::EnrollResponse, ServerError> {
        let Some(Input::Start(start)) = stream.message().await?.and_then(|message| message.input) else {
            return Err(invalid("start")("the first message must be start, before any audio"));
        };
        let speaker: SpeakerId = start.speaker_id.parse().map_err(invalid("start.speaker_id"))?;
        let audio = receive_audio(stream).await?;

        let bundle = Arc::clone(&self.models.active().bundle);
        let version = bundle.version().clone();
        let (enrolment, voiceprint) = compute(move || -> Result<_, EnrolmentError> {
            let enrolment = audio.finish();
            enrolment.check()?;
            let voiceprint = voiceprint(&bundle.engine, &enrolment.speech)?;
            Ok((enrolment, voiceprint))
        })
        .await??;
        let record = self.store.enrol(&speaker, &enrolment.speech, (&version, &voiceprint), start.replace).await?;
        Ok(api::EnrollResponse {
            speaker: Some(record.into()),
            other_voice_seconds: convert::seconds(enrolment.other_voice),
        })
    }
}

/// Everything up to the commit message. A cancelled stream looks like a clean end, so only a commit will do.
async fn receive_audio(mut stream: Streaming<api::EnrollRequest>) -> Result<EnrolmentAudio, ServerError> {
    let (mut audio, mut waiting) = (EnrolmentAudio::default(), Vec::new());
    loop {
        let (next_format, is_committed) = match stream.message().await?.ok_or(ServerError::NotCommitted)?.input {
            Some(Input::Audio(bytes)) => {
                waiting.extend_from_slice(&bytes);
                if waiting.len() < BATCH_BYTES {
                    continue;
                }
                (None, false)
            }
            Some(Input::Recording(format)) => (Some(convert::audio_format("recording", Some(format))?), false),
            Some(Input::Commit(_)) => (None, true),
            Some(Input::Start(_)) => return Err(invalid("start")("an enrolment takes only one start message")),
            None => return Err(invalid("input")("the message is empty, or of an unknown kind")),
        };
        let bytes = std::mem::take(&mut waiting);
        let step = move || {
            audio.push(&bytes)?;
            next_format.into_iter().for_each(|format| audio.begin_recording(format));
            Ok::<_, ServerError>(audio)
        };
        audio = compute(step).await??;
        if is_committed {
            return Ok(audio);
        }
    }
}
