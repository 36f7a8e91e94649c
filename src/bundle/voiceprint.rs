//! One speaker's model, and how it stands to another's.

use serde::{Deserialize, Serialize};

use super::Engine;
use crate::decision::{Neighbour, Novelty};
use crate::embedding::Direction;
use crate::features::{Fingerprint, SpeechBlock};
use crate::gmm::{InvalidGmm, SpeakerModel};

#[derive(Clone, Serialize, Deserialize)]
pub struct Voiceprint {
    pub model: SpeakerModel,
    pub direction: Direction,
    /// How unlike the bundle's training speech the enrolment was.
    pub novelty: Novelty,
    /// Recognises the enrolment's own audio. Empty for a bundle's pool.
    pub fingerprint: Fingerprint,
    /// The mean log-likelihood ratio of the enrolment speech on its own model.
    own_score: f32,
}

impl Voiceprint {
    /// Each session is normalised on its own.
    pub fn new(engine: &Engine, sessions: &[Vec<SpeechBlock>]) -> Result<Self, InvalidGmm> {
        let (model, cues, repetition) = engine.gmm.model(sessions)?;
        let (novelty, fingerprint) = (Novelty { cues, repetition }, Fingerprint::default());
        let direction = engine.embedding.as_ref().map(|embedding| embedding.model(sessions.iter().flatten()));
        let bare = Self { model, direction: Direction::default(), novelty, fingerprint, own_score: 0.0 };
        Ok(bare.with_direction(direction.unwrap_or_default()))
    }

    pub fn with_direction(mut self, direction: Direction) -> Self {
        self.direction = direction;
        Self { own_score: self.cross_scores(&self)[0], ..self }
    }

    pub fn with_fingerprint(self, fingerprint: Fingerprint) -> Self {
        Self { fingerprint, ..self }
    }

    pub(super) fn fits(&self, engine: &Engine) -> bool {
        engine.gmm.can_score(&self.model) && self.direction.fits(engine.embedding.as_ref())
    }

    fn cross_scores(&self, other: &Self) -> [f32; 2] {
        let network = self.direction.ratio(&other.direction);
        self.model.cross_scores(&other.model).map(|gmm| gmm + network)
    }

    /// How `member` of a cohort pool looks from this speaker.
    pub fn neighbour(&self, index: usize, member: &Self, is_own: bool) -> Neighbour {
        let [on_member, mirror] = self.cross_scores(member);
        // Equation 30. The world model's terms cancel.
        let distance = (self.own_score - on_member) + (member.own_score - mirror);
        Neighbour { index, distance, mirror, is_own }
    }
}
