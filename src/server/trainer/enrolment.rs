//! Enrols a speaker from a stream, or adds to their speech.

use std::sync::Arc;

use tonic::Streaming;

use super::Service;
use super::speakers::past_time;
use crate::decision::Reason;
use crate::ids::SpeakerId;
use crate::server::api::enroll_request::Input;
use crate::server::api::{self, EnrollMode};
use crate::server::error::{ServerError, invalid};
use crate::server::{compute, compute_slowly, convert, telemetry};
use crate::store::{Change, Refusal, SpeakerSpeech, StoreError};
use crate::training::{EnrolmentAudio, EnrolmentError, LEAST_ADDED_SPEECH, add_speech, voiceprint};

/// Audio is gathered to this size before it is decoded, so that tiny messages cost little.
const BATCH_BYTES: usize = 64 << 10;

type Requests = Streaming<api::EnrollRequest>;

impl Service {
    pub(super) async fn enroll(&self, mut stream: Requests) -> Result<api::EnrollResponse, ServerError> {
        let Some(Input::Start(start)) = stream.message().await?.and_then(|message| message.input) else {
            return Err(invalid("start")("the first message must be start, before any audio"));
        };
        let speaker: SpeakerId = start.speaker_id.parse().map_err(invalid("start.speaker_id"))?;
        let result = self.enrol(&speaker, start, stream).await;
        telemetry::enrolment_ended(result.is_ok());
        if let Err(
            cause @ (ServerError::Enrolment(_)
            | ServerError::Store(StoreError::Refused(Refusal::Locked | Refusal::OptedOut))),
        ) = &result
        {
            self.store.log_refused_enrolment(&speaker, &cause.to_string()).await?;
        }
        result
    }

    async fn enrol(
        &self,
        speaker: &SpeakerId,
        start: api::EnrollStart,
        stream: Requests,
    ) -> Result<api::EnrollResponse, ServerError> {
        let consent_at = past_time("start.consent_time", start.consent_time)?;
        let (change, earlier) = match EnrollMode::try_from(start.mode).map_err(invalid("start.mode"))? {
            EnrollMode::Unspecified => (Change::New, None),
            EnrollMode::Import => (Change::Import, None),
            EnrollMode::Replace => (Change::Replace, None),
            EnrollMode::Add => {
                let (enrolled, speech) = self.store.kept_speech(speaker).await?.unzip();
                (Change::Add(enrolled), speech)
            }
        };
        let permit = self.store.permit(speaker.clone(), change).await?;
        let audio = receive_audio(stream).await?;

        let loaded = self.models.active();
        let earlier = match earlier {
            Some(speech) => Some((loaded.claim(speaker).await?.0.map_err(changed)?.0, speech)),
            None => None,
        };
        let (bundle, least_speech) = (Arc::clone(&loaded.bundle), self.config.least_enrolment_speech);
        let (speech, voiceprint, other_voice) = compute_slowly(move || -> Result<_, EnrolmentError> {
            let enrolment = audio.finish();
            enrolment.check(if earlier.is_some() { LEAST_ADDED_SPEECH } else { least_speech })?;
            let speech = match earlier {
                None => SpeakerSpeech { from_enrolment: enrolment.speech.len(), recordings: enrolment.speech },
                Some((claim, mut speech)) => {
                    let added_before = speech.recordings.split_off(speech.from_enrolment);
                    speech.recordings.extend(add_speech(&bundle, &claim, added_before, enrolment.speech)?);
                    speech
                }
            };
            let voiceprint = voiceprint(&bundle.engine, &speech.recordings)?;
            Ok((speech, voiceprint, enrolment.other_voice))
        })
        .await??;
        let built = (loaded.bundle.version(), &voiceprint);
        let record = self.store.enrol(&permit, &speech, built, consent_at).await?;
        Ok(api::EnrollResponse { speaker: Some(record.into()), other_voice_seconds: convert::seconds(other_voice) })
    }
}

/// The speaker could be claimed when the stream began.
fn changed(_: Reason) -> StoreError {
    Refusal::ChangedMeanwhile.into()
}

/// Everything up to the commit message. A cancelled stream looks like a clean end, so only a commit will do.
async fn receive_audio(mut stream: Requests) -> Result<EnrolmentAudio, ServerError> {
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
