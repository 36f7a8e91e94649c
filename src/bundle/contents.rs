//! What a bundle holds.

use std::sync::Arc;

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::voiceprint::Voiceprint;
use crate::decision::{COHORT_SIZE, Costs, Decider, Discriminant};
use crate::engine::Engine;

#[derive(Clone, Serialize, Deserialize)]
pub struct Bundle {
    pub provenance: Provenance,
    pub engine: Engine,
    /// Training speakers for cohorts. A deployment's own speakers are never copied here.
    pub pool: Vec<Arc<Voiceprint>>,
    pub decider: Decider,
    pub comparison_systems: Vec<ComparisonSystem>,
}

/// How a bundle was trained and measured.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Provenance {
    pub recipe: String,
    pub seed: u64,
    pub speakers: usize,
    pub audio_hours: f32,
    /// Who made the training speech.
    pub credit: String,
    /// On the calibration calls, across all their simulated lines.
    pub equal_error_rate: f32,
    /// How many of a deployment's own speakers it was then adapted to.
    pub adaptation_speakers: usize,
    pub has_network: bool,
}

impl Bundle {
    pub(super) fn is_valid(&self) -> bool {
        self.engine.is_valid()
            && self.pool.len() >= COHORT_SIZE
            && self.pool.iter().all(|member| self.engine.can_score(&member.model))
            && self.decider.is_valid()
            && self.comparison_systems.iter().all(ComparisonSystem::is_valid)
    }
}

/// The fitted numbers of one of the paper's systems. Only evaluations read them, and they decide no call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ComparisonSystem {
    pub name: String,
    pub centre: Array1<f32>,
    pub scale: Array1<f32>,
    pub discriminant: Option<Discriminant>,
    /// The slope and offset that make a score a log-likelihood ratio.
    pub calibration: [f32; 2],
    /// For each of [`Costs::BOTH`], the threshold that cost least on the training trials.
    pub thresholds: [f64; Costs::BOTH.len()],
}

impl ComparisonSystem {
    fn is_valid(&self) -> bool {
        self.centre.len() == self.scale.len()
            && self.discriminant.as_ref().is_none_or(|discriminant| discriminant.is_valid(self.centre.len()))
    }
}
