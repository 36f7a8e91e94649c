//! A bundle holds everything that training fits. A voiceprint is one speaker's model for one bundle.

mod engine;
mod file;
mod voiceprint;

use std::sync::Arc;

pub use engine::Engine;
pub use file::{BundleError, BundleFile, BundleVersion, LARGEST_BUNDLE_BYTES};
use serde::{Deserialize, Serialize};
pub use voiceprint::Voiceprint;

use crate::decision::{COHORT_SIZE, Decider, FittedSystem};

#[derive(Clone, Serialize, Deserialize)]
pub struct Bundle {
    pub provenance: Provenance,
    pub engine: Engine,
    /// Training speakers for cohorts. A deployment's own speakers are never copied here.
    pub pool: Vec<Arc<Voiceprint>>,
    pub decider: Decider,
    /// For comparison in evaluations; they decide no call.
    pub paper_systems: Vec<FittedSystem>,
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
    fn is_valid(&self) -> bool {
        self.engine.is_valid()
            && self.pool.len() >= COHORT_SIZE
            && self.pool.iter().all(|member| member.fits(&self.engine))
            && self.decider.is_valid()
            && self.paper_systems.iter().all(FittedSystem::is_valid)
    }
}
