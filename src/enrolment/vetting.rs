//! Every check between an enrolment's audio and what is stored. The daemon and a pilot both take this way.

use std::sync::Arc;
use std::time::Duration;

use super::added::{Addition, LEAST_ADDED_SPEECH};
use super::audio::EnrolmentAudio;
use super::error::EnrolmentError;
use super::voiceprint::familiar_voiceprint;
use super::voices::VoiceSearch;
use crate::bundle::{Bundle, Voiceprint};
use crate::claim::{Probe, VoiceList};
use crate::features::{Fingerprint, KeptSpeech};
use crate::ids::SpeakerId;
use crate::signals::{Agents, Screening};

/// The share of new speakers who are wrongly said to have someone else's voice.
const SAME_VOICE_FALSE_ALARM_RATE: f64 = 0.01;

pub struct Vetting {
    pub least_speech: Duration,
    pub agents: Arc<Agents>,
    pub screening: Option<Screening>,
    /// Speakers who are reported if they have the same voice.
    pub others: VoiceList<SpeakerId>,
}

pub struct Vetted {
    /// All that is kept of the speaker, with any from before.
    pub speech: Vec<KeptSpeech>,
    /// Of all the new audio.
    pub heard: Fingerprint,
    pub voiceprint: Voiceprint,
    pub other_voice: Duration,
    pub same_voice: Option<SpeakerId>,
}

impl Vetting {
    pub fn vet(
        &self,
        bundle: &Bundle,
        audio: EnrolmentAudio,
        addition: Option<Addition>,
    ) -> Result<Vetted, EnrolmentError> {
        let (mut enrolment, is_new) = (audio.finish(VoiceSearch { bundle, agents: &self.agents }), addition.is_none());
        if addition.as_ref().is_some_and(|addition| !addition.is_confirmed) {
            enrolment = enrolment.without_doubt();
        }
        enrolment.check(if is_new { self.least_speech } else { LEAST_ADDED_SPEECH })?;
        let blocks: Vec<_> = enrolment.speech.iter().flat_map(|kept| kept.blocks(bundle.engine.front_end())).collect();
        let speech = match addition {
            None => enrolment.speech,
            Some(addition) => addition.with(bundle, enrolment.speech)?,
        };
        let voiceprint = familiar_voiceprint(bundle, &speech)?;

        let is_sought = self.screening.is_some() || !self.others.is_empty();
        let probe = is_sought.then(|| Probe::new(bundle, &blocks, is_new.then_some(&voiceprint.model))).flatten();
        if let Some(id) =
            self.screening.as_ref().zip(probe.as_ref()).and_then(|(list, probe)| list.fraudster_in(bundle, probe))
        {
            return Err(EnrolmentError::Watchlist(id));
        }
        let same_voice = probe.and_then(|probe| self.others.find(&probe, SAME_VOICE_FALSE_ALARM_RATE).cloned());
        let (heard, other_voice) = (Fingerprint::new(&enrolment.untrimmed), enrolment.other_voice);
        Ok(Vetted { speech, heard, voiceprint, other_voice, same_voice })
    }
}
