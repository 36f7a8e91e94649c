//! Compares voices by a network's similarity alone, which needs no cohort and is quick enough for a whole list.

use super::pool::OwnPool;
use crate::bundle::Bundle;
use crate::decision::coldness;
use crate::engine::SpeakerModel;
use crate::engine::gmm::ConditionVector;
use crate::engine::network::{Centre, Embedding};

/// A voice as a network has heard it.
#[derive(Clone, Copy)]
pub struct HeardVoice<'a> {
    pub embedding: &'a Embedding,
    pub condition: &'a ConditionVector,
}

/// What the deployment's own speakers show of all its voices.
pub struct Background {
    centre: Centre,
    coldness: f32,
}

impl Background {
    pub fn of(own: &OwnPool) -> Self {
        let (coldness, voices) =
            (coldness(own.members.len()), own.members.iter().map(|(_, member)| &member.model.embedding));
        Self { centre: Centre::of(voices, 1.0 - coldness), coldness }
    }

    /// It is absent unless a network has heard both.
    pub fn similarity(&self, voice: HeardVoice, other: &SpeakerModel) -> Option<f32> {
        voice.embedding.similarity(&other.embedding, &self.centre)
    }

    /// How far the two voices' similarity is above the one that this `rate` of strangers reach. It is absent where the
    /// bundle does not decide by similarities.
    pub fn margin(&self, bundle: &Bundle, voice: HeardVoice, other: &SpeakerModel, rate: f64) -> Option<f32> {
        let shared = voice.condition.shared_with(&other.condition);
        Some(
            self.similarity(voice, other)?
                - bundle.decider.fusion.as_ref()?.alarm_similarity(rate, self.coldness, shared),
        )
    }
}
