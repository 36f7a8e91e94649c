//! Adds a speaker network to a bundle. The GMMs, their cohort pool and their decision stay as they are.

mod calibration;
mod projection;

pub use calibration::Calibration;

use super::corpus::Corpus;
use super::error::TrainingError;
use super::run::{Progress, Run, TrainingSettings};
use crate::bundle::{Bundle, Provenance};
use crate::engine::Engine;
use crate::engine::network::{Network, NetworkEngine};

/// A bundle whose engine has a network that its decision does not yet listen to.
pub struct Uncalibrated<'a> {
    bundle: Bundle,
    network: &'a Network,
}

impl<'a> Uncalibrated<'a> {
    /// Any network that `base` has is replaced.
    pub fn new(base: &Bundle, network: &'a Network, progress: &dyn Progress) -> Self {
        // Known calibrations were measured with this seed's projection.
        let projection = projection::fit_projection(network, &Run { settings: &TrainingSettings::default(), progress });
        let engine = Engine::new(base.engine.gmm.clone(), Some(NetworkEngine::new(network.clone(), projection)));
        Self { bundle: Bundle { engine, ..base.clone() }, network }
    }

    pub fn measure(&self, corpus: &Corpus, seed: u64, progress: &dyn Progress) -> Result<Calibration, TrainingError> {
        let run = Run { settings: &TrainingSettings { seed, ..Default::default() }, progress };
        Calibration::measure(&self.bundle, self.network, corpus, &run)
    }

    pub fn with(self, Calibration { equal_error_rate, fusion, .. }: Calibration) -> Bundle {
        let provenance = Provenance { equal_error_rate, has_network: true, ..self.bundle.provenance };
        Bundle { provenance, decider: self.bundle.decider.with_fusion(fusion), ..self.bundle }
    }
}
