//! One speaker's model, and how it stands to another's.

use serde::{Deserialize, Serialize};

use crate::decision::{Neighbour, Novelty};
use crate::engine::gmm::InvalidGmm;
use crate::engine::{Engine, ModelledSpeech, SpeakerModel};
use crate::features::{Fingerprint, SpeechBlock};

#[derive(Clone, Serialize, Deserialize)]
pub struct Voiceprint {
    pub model: SpeakerModel,
    /// How unlike the bundle's training speech the enrolment was.
    pub novelty: Novelty,
    /// Recognises the enrolment's own audio. It is empty for a bundle's pool.
    pub fingerprint: Fingerprint,
    /// The mean log-likelihood ratio of the enrolment speech on its own model.
    own_score: f32,
}

impl Voiceprint {
    /// Each session is normalised on its own.
    pub fn new(engine: &Engine, sessions: &[Vec<SpeechBlock>]) -> Result<Self, InvalidGmm> {
        let ModelledSpeech { model, novelty_cues, repetition } = engine.model(sessions)?;
        let novelty =
            Novelty { cues: novelty_cues, repetition, condition_distance: model.condition.distance_from_clean() };
        Ok(Self::of_model(model, novelty))
    }

    pub fn of_model(model: SpeakerModel, novelty: Novelty) -> Self {
        Self { own_score: model.cross_scores(&model)[0], model, novelty, fingerprint: Fingerprint::default() }
    }

    pub fn with_fingerprint(self, fingerprint: Fingerprint) -> Self {
        Self { fingerprint, ..self }
    }

    /// How `member` of a cohort pool looks from this speaker.
    pub fn neighbour(&self, index: usize, member: &Self, is_own: bool) -> Neighbour {
        let [on_member, z_norm_score] = self.model.cross_scores(&member.model);
        // Equation 30. the UBM's terms cancel.
        let distance = (self.own_score - on_member) + (member.own_score - z_norm_score);
        Neighbour { index, distance, z_norm_score, is_own }
    }
}
