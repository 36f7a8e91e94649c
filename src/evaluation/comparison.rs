//! Says whether a candidate bundle is worse than the active one.

use serde::{Deserialize, Serialize};

use super::lists::{Audio, ListedTrial, Recording, TrialList};
use super::{EvaluationError, Setting, Summary, SystemScores, evaluate};
use crate::bundle::Bundle;
use crate::decision::Decider;
use crate::training::{HeldOutSpeaker, Progress};

/// Half of these impostors are of the other sex and never get in, so this is about the default policy's 1%.
const TOLERABLE_IMPOSTORS: f64 = 0.005;
/// Differences within these are chance, on so few speakers.
const ERROR_RATIO_SLACK: f64 = 1.1;
const EQUAL_ERROR_SLACK: f64 = 0.005;
const GENUINE_SLACK: f64 = 0.05;
/// The share of its genuine accepts that a bundle may give up to bring false accepts down.
const PRICE_OF_SAFETY: f64 = 0.25;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Measurement {
    pub equal_error_rate: f64,
    pub impostors_accepted: f64,
    pub genuine_accepted: f64,
    /// The low and high end for each of those in turn.
    pub intervals: Option<[[f64; 2]; 3]>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Comparison {
    pub population: String,
    pub speakers: usize,
    pub active: Measurement,
    pub candidate: Measurement,
}

impl Comparison {
    /// Each speaker who calls claims to be each of those who do.
    pub fn new(
        population: &str,
        speakers: &[HeldOutSpeaker],
        [active, candidate]: [&Bundle; 2],
        progress: &dyn Progress,
    ) -> Result<Self, EvaluationError> {
        Ok(Self {
            population: population.into(),
            speakers: speakers.iter().filter(|speaker| !speaker.calls.is_empty()).count(),
            active: measure(active, speakers, progress)?,
            candidate: measure(candidate, speakers, progress)?,
        })
    }

    pub fn worse_because(&self) -> Option<&'static str> {
        let (old, new) = (self.active, self.candidate);
        let mends_false_accepts =
            old.impostors_accepted > TOLERABLE_IMPOSTORS.max(ERROR_RATIO_SLACK * new.impostors_accepted);
        let may_lose = GENUINE_SLACK + if mends_false_accepts { PRICE_OF_SAFETY * old.genuine_accepted } else { 0.0 };
        if new.impostors_accepted > TOLERABLE_IMPOSTORS.max(ERROR_RATIO_SLACK * old.impostors_accepted) {
            Some("it accepts more impostors")
        } else if new.equal_error_rate > ERROR_RATIO_SLACK * old.equal_error_rate + EQUAL_ERROR_SLACK {
            Some("its equal error rate is higher")
        } else if new.genuine_accepted < old.genuine_accepted - may_lose {
            Some("it accepts fewer genuine callers")
        } else {
            None
        }
    }
}

fn measure(
    bundle: &Bundle,
    speakers: &[HeldOutSpeaker],
    progress: &dyn Progress,
) -> Result<Measurement, EvaluationError> {
    let mut list = TrialList::default();
    for (speaker, held_out) in speakers.iter().enumerate() {
        let recording = |samples: &Vec<f32>| Recording {
            name: "a held-out speaker's recording".into(),
            audio: Audio::Samples(samples.clone()),
            speaker,
        };
        list.models.push(recording(&held_out.enrolment));
        for call in &held_out.calls {
            let (claimed, test) = ((0..speakers.len()).filter(|&n| !speakers[n].calls.is_empty()), list.tests.len());
            list.trials.extend(claimed.map(|model| ListedTrial { model, test, is_genuine: model == speaker }));
            list.tests.push(recording(call));
        }
    }
    let results = evaluate(bundle, list, &Setting::default(), progress)?;
    if let Some(failure) = results.failures_to_enrol.first() {
        return Err(EvaluationError::NoSpeech(failure.name.clone()));
    }
    let Summary { systems, calls, .. } = Summary::new(&results, &[SystemScores::new(bundle, Decider::NAME, &results)?]);
    let people = speakers.iter().filter(|speaker| !speaker.calls.is_empty()).count();
    let figures = [
        (systems.first().map(|system| system.eer), people),
        (calls.impostors_accepted, people * (people - 1) / 2),
        (calls.genuine_accepted, people),
    ];
    let figures = figures.map(|(rate, tries)| rate.expect("several speakers call").allowing_for_unseen(tries));
    let [equal_error_rate, impostors_accepted, genuine_accepted] = figures.map(|figure| figure.value);
    let intervals = Some(figures.map(|figure| [figure.low, figure.high]));
    Ok(Measurement { equal_error_rate, impostors_accepted, genuine_accepted, intervals })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(active: [f64; 3], candidate: [f64; 3]) -> Option<&'static str> {
        let [active, candidate] =
            [active, candidate].map(|[equal_error_rate, impostors_accepted, genuine_accepted]| Measurement {
                equal_error_rate,
                impostors_accepted,
                genuine_accepted,
                intervals: None,
            });
        Comparison { population: String::new(), speakers: 0, active, candidate }.worse_because()
    }

    #[test]
    fn more_impostors_are_worse_whatever_else_improves() {
        assert_eq!(verdict([0.05, 0.004, 0.8], [0.02, 0.009, 0.95]), Some("it accepts more impostors"));
        assert_eq!(verdict([0.05, 0.001, 0.8], [0.05, 0.004, 0.85]), None);
    }

    #[test]
    fn genuine_callers_may_be_lost_only_to_keep_impostors_out() {
        assert_eq!(verdict([0.05, 0.03, 0.95], [0.05, 0.004, 0.8]), None);
        assert_eq!(verdict([0.05, 0.03, 0.95], [0.05, 0.0, 0.0]), Some("it accepts fewer genuine callers"));
        assert_eq!(verdict([0.05, 0.004, 0.95], [0.05, 0.001, 0.8]), Some("it accepts fewer genuine callers"));
    }
}
