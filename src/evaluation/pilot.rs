//! A pilot on past calls: enrols each customer from their first calls as the daemon would, and tries the rest.

use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::index;
use rayon::iter::Either;
use rayon::prelude::*;

use super::EvaluationError;
use super::lists::{Audio, ListedTrial, Recording, TrialList};
use super::run::{FailureToEnrol, Results, Setting, run_trials};
use crate::audio::AudioFormat;
use crate::bundle::{Bundle, Voiceprint};
use crate::enrolment::{
    EnrolmentAudio, EnrolmentError, LEAST_AGENT_SPEECH, LEAST_ENROLMENT_SPEECH, MOST_ENROLMENT_SAMPLES, Moment, Vetting,
};
use crate::ids::AgentId;
use crate::signals::Agents;
use crate::training::Progress;

/// A customer who has not said enough by then has failed to enrol.
pub const MOST_ENROLMENT_CALLS: usize = 5;
/// Each later call claims at most this many other accounts, so that the work grows no faster than the archive.
pub const MOST_IMPOSTOR_CLAIMS: usize = 50;

pub struct PastCall {
    pub audio: Audio,
    /// A time at which the person is talking.
    pub voice_at: Option<Duration>,
}

/// A customer or an agent.
pub struct Person {
    pub name: String,
    /// Oldest first.
    pub calls: Vec<PastCall>,
}

impl Person {
    fn failure(&self, reason: &str, message: impl ToString) -> FailureToEnrol {
        FailureToEnrol { name: self.name.clone(), reason: reason.to_lowercase(), message: message.to_string() }
    }

    fn audio(&self, calls: usize) -> Result<EnrolmentAudio, FailureToEnrol> {
        let (mut audio, bad_audio) = (EnrolmentAudio::default(), |cause: String| self.failure("bad_audio", cause));
        for (recording, call) in self.calls.iter().take(calls).enumerate() {
            let samples =
                call.audio.samples(MOST_ENROLMENT_SAMPLES + 1).map_err(|cause| bad_audio(cause.to_string()))?;
            let taken = audio.begin_recording(AudioFormat::DECODED);
            taken
                .and_then(|()| audio.push(bytemuck::cast_slice(&samples)))
                .map_err(|cause| bad_audio(cause.to_string()))?;
            audio.voice_at = audio.voice_at.or(call.voice_at.map(|time| Moment { recording, time }));
        }
        Ok(audio)
    }

    /// Takes one more call each time that there is too little speech. Also gives how many it took.
    fn enrol(&self, bundle: &Bundle, vetting: &Vetting, first: usize) -> (Result<Voiceprint, FailureToEnrol>, usize) {
        let calls = first.min(self.calls.len());
        let result = match self.audio(calls).map(|audio| vetting.vet(bundle, audio, None)) {
            Ok(Ok(vetted)) => Ok(vetted.voiceprint),
            Ok(Err(EnrolmentError::NotEnoughSpeech { .. } | EnrolmentError::AgentsVoice { .. }))
                if calls < self.calls.len().min(MOST_ENROLMENT_CALLS) =>
            {
                return self.enrol(bundle, vetting, calls + 1);
            }
            Ok(Err(refusal)) => Err(self.failure((&refusal).into(), &refusal)),
            Err(failure) => Err(failure),
        };
        (result, calls)
    }
}

fn vetting(least_speech: Duration, agents: Arc<Agents>) -> Vetting {
    Vetting { least_speech, agents, screening: None, others: Default::default() }
}

/// Each agent's voiceprint is from all their recordings. Also says why each of the others could not be added.
pub fn enrol_agents(bundle: &Bundle, agents: &[Person]) -> (Agents, Vec<String>) {
    let vetting = vetting(LEAST_AGENT_SPEECH, Arc::default());
    let entry = |agent: &Person| {
        let refused = |cause: String| format!("the agent {} was not added: {cause}", agent.name);
        let id = agent.name.parse::<AgentId>().map_err(|cause| refused(cause.to_string()))?;
        Ok((id, Arc::new(agent.enrol(bundle, &vetting, usize::MAX).0.map_err(|failure| refused(failure.message))?)))
    };
    let (entries, refusals): (Vec<_>, _) =
        agents.par_iter().map(entry).partition_map(|entry| entry.map_or_else(Either::Right, Either::Left));
    (Agents::new(entries, Arc::default()), refusals)
}

/// Every call that was not needed for an enrolment claims its own account, if there is one, and other customers'.
pub fn pilot(
    bundle: &Bundle,
    customers: &[Person],
    setting: &Setting,
    progress: &dyn Progress,
) -> Result<Results, EvaluationError> {
    progress.begin("enrolling", customers.len());
    let vetting = vetting(LEAST_ENROLMENT_SPEECH, Arc::clone(&setting.agents));
    let enrolments = customers.par_iter().map(|customer| customer.enrol(bundle, &vetting, 1));
    let enrolments: Vec<_> = enrolments.inspect(|_| progress.advance()).collect();

    let (mut list, mut own, mut failures_to_enrol) = (TrialList::default(), Vec::new(), Vec::new());
    for (speaker, (customer, (result, taken))) in customers.iter().zip(enrolments).enumerate() {
        let recording = |name: String, call: &PastCall| Recording { name, audio: call.audio.clone(), speaker };
        match result {
            Ok(voiceprint) => {
                own.push(Arc::new(voiceprint));
                list.models.push(recording(customer.name.clone(), &customer.calls[0]));
            }
            Err(failure) => failures_to_enrol.push(failure),
        }
        let later = (1..).zip(&customer.calls).skip(taken);
        list.tests.extend(later.map(|(number, call)| recording(format!("{}/{number}", customer.name), call)));
    }
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for (test, call) in list.tests.iter().enumerate() {
        let account = list.models.binary_search_by_key(&call.speaker, |model| model.speaker).ok();
        let drawn = index::sample(&mut rng, own.len(), own.len().min(MOST_IMPOSTOR_CLAIMS + 1));
        let others = drawn.into_iter().filter(|&model| Some(model) != account).take(MOST_IMPOSTOR_CLAIMS);
        let trial = |model| ListedTrial { model, test, is_genuine: Some(model) == account };
        list.trials.extend(account.into_iter().chain(others).map(trial));
    }
    Ok(Results { trials: run_trials(bundle, &list, &own, setting, progress)?, list, failures_to_enrol })
}
