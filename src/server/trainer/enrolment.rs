//! Enrols a speaker from a stream, or adds to their speech.

use std::sync::Arc;

use super::speakers::past_time;
use super::state::TrainerService;
use super::uploads::{Recordings, Step, Upload, out_of_place};
use crate::claim::VoiceList;
use crate::decision::Reason;
use crate::enrolment::{Addition, EnrolmentAudio, Vetted, Vetting};
use crate::ids::{CallId, SpeakerId};
use crate::server::api::EnrollMode;
use crate::server::api::enroll_request::Input;
use crate::server::compute::compute_heavy;
use crate::server::error::{ServerError, invalid};
use crate::server::messages::convert;
use crate::server::{api, telemetry};
use crate::signals::Screening;
use crate::store::{Attempt, Change, KeyRole, NewSpeech, Refusal, Settlement, SpeakerSpeech, StoreError};

const LONGEST_CONFIRMATION_BYTES: usize = 1000;

type Requests<'a> = Upload<'a, api::EnrollRequest>;

impl TrainerService {
    pub(super) async fn enroll(&self, stream: &mut Requests<'_>) -> Result<api::EnrollResponse, ServerError> {
        let Some(Input::Start(start)) = stream.message().await?.and_then(|message| message.input) else {
            return Err(invalid("start")("the first message must be start, before any audio"));
        };
        if start.mode() == EnrollMode::Replace || !start.confirmed_by.is_empty() {
            stream.grant.require(KeyRole::Admin)?;
        }
        let speaker: SpeakerId = start.speaker_id.parse().map_err(invalid("start.speaker_id"))?;
        self.check_if_new("start.speaker_id", &speaker).await?;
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
        stream: &mut Requests<'_>,
    ) -> Result<api::EnrollResponse, ServerError> {
        let consent_at = past_time("start.consent_time", start.consent_time)?;
        let confirmation = confirmation(&start)?;
        let (change, earlier) = match EnrollMode::try_from(start.mode).map_err(invalid("start.mode"))? {
            EnrollMode::Unspecified => (Change::New, None),
            EnrollMode::Import => (Change::Import, None),
            EnrollMode::Synthetic => (Change::Synthetic, None),
            EnrollMode::Replace => (Change::Replace, None),
            EnrollMode::Add => {
                let (enrolled, speech) = self.store.kept_speech(speaker).await?.unzip();
                (Change::Add(enrolled), speech)
            }
        };
        if matches!(change, Change::New | Change::Synthetic) {
            self.expect_no_held_expiry(speaker).await?;
        }
        let permit = self.store.permit(speaker.clone(), change).await?;
        let (audio, held_calls) = self.receive_audio(stream, speaker, consent_at.is_some()).await?;

        let loaded = self.models.active();
        let from_enrolment = earlier.as_ref().map(|speech| speech.from_enrolment);
        let addition = match earlier {
            Some(SpeakerSpeech { mut recordings, from_enrolment }) => Some(Addition {
                claim: loaded.claim(speaker, None).await?.claimed.map_err(changed)?.account.claim,
                added_before: recordings.split_off(from_enrolment),
                enrolled: recordings,
                is_confirmed: confirmation.is_some(),
            }),
            None => None,
        };
        let pool = loaded.pool().await?;
        let others = pool.own.members.iter().filter(|(id, _)| id != speaker).cloned();
        let vetting = Vetting {
            least_speech: self.config.least_enrolment_speech,
            screening: Screening::new(pool.watchlist, self.config.signals.watchlist),
            others: VoiceList::new(others, Arc::clone(&pool.own)),
            agents: pool.agents,
        };
        let attempt = self.reserve_attempt(speaker, addition.is_some() && confirmation.is_none()).await?;
        let bundle = Arc::clone(&loaded.bundle);
        let checked = compute_heavy(move || vetting.vet(&bundle, audio, addition)).await;
        if let Some(attempt) = attempt {
            let has_failed = matches!(&checked, Ok(Err(refusal)) if refusal.is_failed_attempt());
            let how = if has_failed { Settlement::Failed } else { Settlement::Void };
            telemetry::attempt_settled(self.store.settle_attempt(&attempt, how, None).await?);
        }
        let Vetted { speech: recordings, heard, voiceprint, other_voice, same_voice } = checked??;
        stream.grant.confirm().await?;
        let new = NewSpeech {
            speech: &SpeakerSpeech { from_enrolment: from_enrolment.unwrap_or(recordings.len()), recordings },
            fingerprint: &heard,
            bundle: loaded.bundle.version(),
            voiceprint: &voiceprint,
            consent_at,
            confirmation,
            same_voice: same_voice.as_ref(),
        };
        let record = self.store.enrol(&permit, new).await?;
        for call in held_calls {
            // A failure can be ignored, since held speech soon expires.
            let _ = self.store.erase_held_speech(&call).await;
        }
        Ok(api::EnrollResponse {
            speaker: Some(record.into()),
            other_voice_seconds: convert::seconds(other_voice),
            same_voice_speaker_id: same_voice.map(|id| id.as_str().into()).unwrap_or_default(),
        })
    }

    /// Added speech is checked against the voiceprint, so it takes one of the speaker's attempts as a call does.
    async fn reserve_attempt(&self, speaker: &SpeakerId, is_checked: bool) -> Result<Option<Attempt>, StoreError> {
        let Some(lockout) = self.config.lockout.filter(|_| is_checked) else { return Ok(None) };
        Ok(Some(self.store.reserve_attempt(speaker, &speaker.clone().into(), lockout).await?.ok_or(Refusal::Locked)?))
    }

    /// Everything up to the commit message, and the calls whose held speech is in it.
    async fn receive_audio(
        &self,
        stream: &mut Requests<'_>,
        speaker: &SpeakerId,
        has_consent: bool,
    ) -> Result<(EnrolmentAudio, Vec<CallId>), ServerError> {
        let (mut recordings, mut held_calls) = (Recordings::default(), Vec::new());
        loop {
            let step = match stream.step().await?.input {
                Some(Input::Recording(format)) => Step::Recording(format),
                Some(Input::Audio(bytes)) => Step::Audio(bytes),
                Some(Input::HeldCallId(_)) if !has_consent => {
                    return Err(invalid("start.consent_time")("a call's held speech is enrolled only with consent"));
                }
                Some(Input::HeldCallId(id)) => {
                    let call = id.parse().map_err(invalid("held_call_id"))?;
                    let samples = self.store.held_speech(&call, Some(speaker)).await?;
                    held_calls.push(call);
                    Step::Samples(samples)
                }
                Some(Input::Commit(commit)) => Step::Commit(commit),
                Some(Input::Start(_)) | None => return Err(out_of_place()),
            };
            if let Some(audio) = recordings.take(step, stream).await? {
                return Ok((audio, held_calls));
            }
        }
    }
}

fn confirmation(start: &api::EnrollStart) -> Result<Option<&str>, ServerError> {
    let problem = match start.confirmed_by.trim() {
        _ if start.confirmed_by.is_empty() => return Ok(None),
        _ if start.mode() != EnrollMode::Add => "it goes only with added speech".into(),
        how if (1..=LONGEST_CONFIRMATION_BYTES).contains(&how.len()) && !how.contains(char::is_control) => {
            return Ok(Some(how));
        }
        _ => format!("say how in one line of up to {LONGEST_CONFIRMATION_BYTES} bytes"),
    };
    Err(invalid::<String>("start.confirmed_by")(problem))
}

/// The speaker was usable when the stream began, so any reason to refuse them now is a change since then.
fn changed(reason: Reason) -> StoreError {
    if reason == Reason::Locked { Refusal::Locked } else { Refusal::ChangedMeanwhile }.into()
}
