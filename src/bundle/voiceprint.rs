//! One speaker's model, and how it stands to another's.

use serde::{Deserialize, Serialize};

use crate::decision::{Neighbour, Novelty};
use crate::features::{Fingerprint, SpeechBlock};
use crate::gmm::{GmmEngine, InvalidGmm, SpeakerModel};

#[derive(Clone, Serialize, Deserialize)]
pub struct Voiceprint {
    pub model: SpeakerModel,
    /// How unlike the bundle's training speech the enrolment was.
    pub novelty: Novelty,
    /// Recognises the enrolment's own audio. Empty for a bundle's pool.
    pub fingerprint: Fingerprint,
    /// The mean log-likelihood ratio of the enrolment speech on its own model.
    own_score: f32,
}

impl Voiceprint {
    /// Each session is normalised on its own.
    pub fn new(engine: &GmmEngine, sessions: &[Vec<SpeechBlock>]) -> Result<Self, InvalidGmm> {
        let (model, cues, repetition) = engine.model(sessions)?;
        let novelty = Novelty { cues, repetition };
        Ok(Self { novelty, fingerprint: Fingerprint::default(), own_score: model.cross_scores(&model)[0], model })
    }

    pub fn with_fingerprint(self, fingerprint: Fingerprint) -> Self {
        Self { fingerprint, ..self }
    }

    /// How `member` of a cohort pool looks from this speaker.
    pub fn neighbour(&self, index: usize, member: &Self, is_own: bool) -> Neighbour {
        let [on_member, mirror] = self.model.cross_scores(&member.model);
        // Equation 30. The world model's terms cancel.
        let distance = (self.own_score - on_member) + (member.own_score - mirror);
        Neighbour { index, distance, mirror, is_own }
    }
}
