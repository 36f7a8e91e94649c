//! The models that a call is scored on.

use std::sync::Arc;

use crate::bundle::{Bundle, Voiceprint};
use crate::decision::{Cohort, Evidence, Judge, Policy};
use crate::engine::network::{Centre, Embedding};
use crate::engine::{SpeakerModel, Totals};

#[derive(Clone)]
pub struct Claim {
    /// The claimed speaker's, and then the cohort's.
    pub(super) voiceprints: Vec<Arc<Voiceprint>>,
    pub(super) cohort: Cohort,
    pub(super) centre: Centre,
    /// What the deployment adds to the bundle's thresholds, in nats.
    pub(super) threshold_rise: f32,
}

impl Claim {
    pub fn with_threshold_rise(self, threshold_rise: f32) -> Self {
        Self { threshold_rise, ..self }
    }

    pub fn claimed(&self) -> &Voiceprint {
        &self.voiceprints[0]
    }

    pub fn cohort(&self) -> &Cohort {
        &self.cohort
    }

    /// The claimed speaker's, and then the cohort's.
    pub fn voiceprints(&self) -> &[Arc<Voiceprint>] {
        &self.voiceprints
    }

    pub fn models(&self) -> Vec<&SpeakerModel> {
        self.voiceprints.iter().map(|voiceprint| &voiceprint.model).collect()
    }

    /// `totals` are for [`Self::models`].
    pub fn evidence(&self, totals: &Totals) -> Evidence {
        let evidence =
            Evidence::from_sums(totals.frames, totals.ubm, totals.ratios[0], totals.ratios[1..].iter().copied());
        let enrolment = &self.claimed().model.condition;
        Evidence {
            line_distance: totals.condition.distance_from(enrolment),
            shared_condition: totals.condition.shared_with(enrolment),
            similarity: self.similarity(&totals.embedding),
            ..evidence
        }
    }

    /// How like the claimed speaker's a voice is, beyond what the deployment's speakers all share.
    pub fn similarity(&self, voice: &Embedding) -> Option<f32> {
        voice.similarity(&self.claimed().model.embedding, &self.centre)
    }

    pub fn judge<'a>(&'a self, bundle: &'a Bundle, policy: Policy) -> Judge<'a> {
        bundle.decider.judge(&self.cohort, self.claimed().novelty, policy).raised_by(self.threshold_rise)
    }
}
