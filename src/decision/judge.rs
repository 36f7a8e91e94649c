//! Scores each look at a call, and says when the evidence is enough.

use serde::{Deserialize, Serialize};

use super::cohort::{Cohort, DuplicateRule};
use super::cues::Cues;
use super::evidence::{Evidence, Novelty};
use super::fusion::Fusion;
use super::novelty::NoveltyLimit;
use super::outcome::Reason;
use super::policy::Policy;
use super::scorer::{Scorer, Scores};
use super::threshold::{ScoredLook, Thresholds};
use super::trial::Trial;
use crate::features::frames_in;

/// The trained system that decides calls. It holds every number that an accept depends on, but for the policy's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decider {
    pub duplicates: DuplicateRule,
    pub(crate) scorer: Scorer,
    pub thresholds: Thresholds,
    /// Before any cue is added.
    pub rejection: Rejection,
    /// Beyond this distance between their conditions, the call's line is a different one from the enrolment's.
    pub most_line_distance: f32,
    /// Beyond this distance from clean speech, a call is too poor to judge.
    pub most_condition_distance: f32,
    pub novelty_limit: NoveltyLimit,
    /// It takes over at each look that has a similarity.
    pub fusion: Option<Fusion>,
}

/// The log-likelihood ratios under which a call is rejected.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    /// While more speech may come.
    pub early: f32,
    pub last: f32,
}

impl Rejection {
    const NEVER: Self = Self { early: f32::MIN, last: f32::MIN };

    pub(super) fn is_valid(self) -> bool {
        [self.early, self.last, 0.0].is_sorted()
    }

    /// On an account's own line, whatever raises impostors raises its holder too. A few seconds may not show the line,
    /// so the early level stays.
    fn raised_by(self, allowance: f32) -> Self {
        // Evidence that favours the claim is never a reject.
        let last = (self.last + allowance).min(0.0);
        Self { early: self.early.min(last), last }
    }
}

impl Decider {
    pub const NAME: &str = "two-sided";

    pub fn is_valid(&self) -> bool {
        let Self { duplicates, scorer, thresholds, rejection, most_line_distance, most_condition_distance, .. } = self;
        (duplicates.margin + duplicates.copy_share).is_finite()
            && scorer.is_valid()
            && thresholds.is_valid()
            && rejection.is_valid()
            && self.fusion.as_ref().is_none_or(Fusion::is_valid)
            && most_line_distance.min(*most_condition_distance) >= 0.0
    }

    pub fn is_familiar(&self, condition_distance: f32) -> bool {
        condition_distance <= self.most_condition_distance
    }

    pub fn judge<'a>(&'a self, cohort: &'a Cohort, novelty: Novelty, policy: Policy) -> Judge<'a> {
        Judge { decider: self, alarm_rate: None, rise: 0.0, cohort, novelty, policy }
    }
}

/// One look at a call. It is all zeros before any speech.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Assessment {
    pub frames: usize,
    pub scores: Scores,
    /// The log-likelihood ratio that an accept needs at this look.
    pub threshold: f32,
    pub rejection: Rejection,
    pub is_on_different_line: bool,
}

/// A [`Decider`] set up for one claim under one policy.
pub struct Judge<'a> {
    decider: &'a Decider,
    alarm_rate: Option<f64>,
    rise: f32,
    cohort: &'a Cohort,
    novelty: Novelty,
    policy: Policy,
}

impl Judge<'_> {
    /// With thresholds that this `rate` of strangers on clean lines would pass. It is for alarms, and never for an accept:
    /// an impostor can choose to share a line, but a customer does not choose a fraudster's.
    pub fn for_alarms_at(self, rate: f64) -> Self {
        Self { alarm_rate: Some(rate), ..self }
    }

    /// With every threshold higher by `rise` nats.
    pub fn raised_by(self, rise: f32) -> Self {
        Self { rise, ..self }
    }

    pub fn assess(&self, evidence: &Evidence) -> Assessment {
        if evidence.frames == 0 {
            return Assessment::default();
        }
        let (decider, scores) = (self.decider, self.decider.scorer.scores(evidence, self.cohort, self.novelty));
        let cues = Cues::new(evidence, self.cohort, self.novelty);
        let two_sided = ScoredLook { log_likelihood_ratio: scores.log_likelihood_ratio, cues };
        let fused = decider.fusion.as_ref().and_then(|fusion| {
            Some((fusion.look(evidence, &two_sided, &decider.thresholds)?, &fusion.thresholds, fusion.rejection))
        });
        let (ScoredLook { log_likelihood_ratio, cues }, thresholds, rejection) =
            fused.unwrap_or((two_sided, &decider.thresholds, decider.rejection));

        let level = match self.alarm_rate {
            Some(rate) => thresholds.level_for(Trial::CLEAN, rate),
            None => thresholds.level(self.policy.false_accept_rate().fraction()),
        };
        let is_on_different_line = evidence.line_distance > decider.most_line_distance;
        Assessment {
            frames: evidence.frames,
            scores: Scores { log_likelihood_ratio, ..scores },
            threshold: thresholds.at(level, &cues) + self.rise,
            // Another line, or a wrong sample rate, can make anyone a stranger.
            rejection: if is_on_different_line {
                Rejection::NEVER
            } else {
                rejection.raised_by(thresholds.allowance(&cues))
            },
            is_on_different_line,
        }
    }

    /// The decision, where this look allows one before the audio ends.
    pub fn early_verdict(&self, look: Assessment) -> Option<Reason> {
        let is_clear = !(look.rejection.early..look.threshold).contains(&look.scores.log_likelihood_ratio);
        let (least, most) = (frames_in(self.policy.least_speech()), frames_in(self.policy.most_speech()));
        (look.frames >= most || (look.frames >= least && is_clear)).then(|| self.last_verdict(look))
    }

    /// The decision when no more speech will be heard.
    pub fn last_verdict(&self, look: Assessment) -> Reason {
        match look.scores.log_likelihood_ratio {
            _ if look.frames < frames_in(self.policy.least_speech()) => Reason::NotEnoughSpeech,
            ratio if ratio >= look.threshold => Reason::Match,
            ratio if ratio < look.rejection.last => Reason::Mismatch,
            _ if look.is_on_different_line => Reason::DifferentLine,
            _ => Reason::Uncertain,
        }
    }
}
