//! A bundle's sources of evidence.

use serde::{Deserialize, Serialize};

use super::gmm::{ConditionVector, GmmEngine, GmmModel, GmmSpeech, InvalidGmm};
use super::network::{Embedding, NetworkEngine};
use crate::features::{FrontEndSettings, SpeechBlock};

#[derive(Clone, Serialize, Deserialize)]
pub struct Engine {
    pub gmm: GmmEngine,
    pub network: Option<NetworkEngine>,
}

/// One voice, as each of an engine's sources has it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SpeakerModel {
    pub(crate) gmm: GmmModel,
    pub embedding: Embedding,
    /// What the speech came through.
    pub condition: ConditionVector,
}

/// A model, and what the engine noticed about the speech that made it.
pub struct ModelledSpeech {
    pub model: SpeakerModel,
    /// Each rises as the speech is less like the training speech.
    pub novelty_cues: [f32; 4],
    /// See [`crate::features::repetition`].
    pub repetition: f32,
}

impl SpeakerModel {
    /// The mean log-likelihood ratio of this speaker's speech on `other`, and of the reverse.
    pub fn cross_scores(&self, other: &Self) -> [f32; 2] {
        let network = self.embedding.ratio(&other.embedding);
        self.gmm.cross_scores(&other.gmm).map(|gmm| gmm + network)
    }
}

impl Engine {
    pub fn new(mut gmm: GmmEngine, network: Option<NetworkEngine>) -> Self {
        gmm.front_end.keeps_audio = network.is_some();
        Self { gmm, network }
    }

    pub fn front_end(&self) -> &FrontEndSettings {
        &self.gmm.front_end
    }

    /// Whether its calls ask for [`super::SlowWork`].
    pub fn has_slow_work(&self) -> bool {
        self.network.is_some()
    }

    /// Whether it can tell what speech came through. The paper's set-ups and bundles of format 1 cannot.
    pub fn measures_conditions(&self) -> bool {
        self.gmm.conditions.is_some()
    }

    pub fn is_valid(&self) -> bool {
        self.gmm.is_valid()
            && self.front_end().keeps_audio == self.network.is_some()
            && self.network.as_ref().is_none_or(NetworkEngine::is_valid)
    }

    pub fn can_score(&self, model: &SpeakerModel) -> bool {
        self.gmm.can_score(&model.gmm) && NetworkEngine::can_score(self.network.as_ref(), &model.embedding)
    }

    /// Each session is normalised on its own.
    pub fn model(&self, sessions: &[Vec<SpeechBlock>]) -> Result<ModelledSpeech, InvalidGmm> {
        let GmmSpeech { model: gmm, condition, novelty_cues, repetition } = self.gmm.model(sessions)?;
        let model = SpeakerModel { gmm, embedding: self.embedding(sessions.iter().flatten()), condition };
        Ok(ModelledSpeech { model, novelty_cues, repetition })
    }

    /// It is empty with no network, and slow with one.
    pub fn embedding<'a>(&self, speech: impl IntoIterator<Item = &'a SpeechBlock>) -> Embedding {
        self.network.as_ref().map(|network| network.model(speech)).unwrap_or_default()
    }
}
