//! Sets speakers aside, so that a candidate can be measured on voices that it was not fitted on.

use sha2::{Digest, Sha256};

use super::corpus::{Corpus, SECOND, Speaker, USUAL_ENROLMENT, floats};
use super::error::TrainingError;
use super::run::task_rng;
use super::simulation::setup::Setup;

/// Fewer would neither calibrate a threshold nor measure one.
const FEWEST_JOB_SPEAKERS: usize = 50;
const ONE_IN: usize = 5;
const MOST_HELD_OUT: usize = 60;
const CALL: usize = 20 * SECOND;
const MOST_RECORDINGS_CALLED: usize = 2;

/// Someone who enrols in a trial deployment.
pub struct HeldOutSpeaker {
    pub enrolment: Vec<f32>,
    /// Other speech than the enrolment's, each as recorded and over a simulated line. None for a bystander.
    pub calls: Vec<Vec<f32>>,
}

impl Corpus {
    /// Takes a fifth of the speakers out. The choice follows their names, so that later jobs hold out the same
    /// people, and the active bundle has not been fitted on them either.
    pub fn hold_out(&mut self) -> Result<Vec<HeldOutSpeaker>, TrainingError> {
        let mut fit: Vec<&Speaker> = self.speakers.iter().filter(|speaker| speaker.can_enrol).collect();
        if fit.len() < FEWEST_JOB_SPEAKERS {
            return Err(TrainingError::TooSmall(format!(
                "a job needs {FEWEST_JOB_SPEAKERS} speakers with enough speech to enrol, and has {}",
                fit.len()
            )));
        }
        fit.sort_by_cached_key(|speaker| (!speaker.repeats(), Sha256::digest(&speaker.name)));
        let kinds = fit.chunk_by(|a, b| a.repeats() == b.repeats());
        let chosen = kinds.flat_map(|kind| &kind[..kind.len() / ONE_IN]).take(MOST_HELD_OUT);
        let (places, speakers): (Vec<_>, _) = chosen.map(|speaker| (speaker.index, held_out(speaker, self))).collect();
        self.speakers.retain(|speaker| !places.contains(&speaker.index));
        self.number_speakers();
        Ok(speakers)
    }

    /// Speakers who only fill the cohorts of a trial deployment.
    pub fn bystanders(&self, most: usize) -> impl Iterator<Item = HeldOutSpeaker> {
        let bystander =
            |speaker: &Speaker| HeldOutSpeaker { enrolment: floats(speaker.usual_enrolment()), calls: Vec::new() };
        self.speakers.iter().take(most).map(bystander)
    }
}

fn held_out(speaker: &Speaker, corpus: &Corpus) -> HeldOutSpeaker {
    let (enrolment, others): (_, Vec<&[i16]>) = match &speaker.recordings[..] {
        [only] => {
            let (enrolment, rest) = only.split_at((only.len() * 3 / 5).min(USUAL_ENROLMENT));
            (enrolment, vec![rest])
        }
        all => (speaker.usual_enrolment(), all[1..].iter().map(Vec::as_slice).collect()),
    };
    let rng = &mut task_rng(0, "held out", speaker.index);
    let calls = others.into_iter().take(MOST_RECORDINGS_CALLED).map(|other| &other[..other.len().min(CALL)]);
    let calls = calls.flat_map(|call| [floats(call), Setup::line(corpus, rng).excerpt(call, CALL, rng)]).collect();
    HeldOutSpeaker { enrolment: floats(enrolment), calls }
}
