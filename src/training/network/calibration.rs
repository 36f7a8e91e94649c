//! The few numbers that turn one network's similarities into decisions: measured on a corpus, or already known.

use serde::{Deserialize, Serialize};

use crate::audio::{SAMPLE_RATE, VOICES};
use crate::bundle::Bundle;
use crate::decision::{Decider, Fusion};
use crate::engine::network::{Network, SEGMENT_SAMPLES};
use crate::training::corpus::Corpus;
use crate::training::error::TrainingError;
use crate::training::pipeline::{equal_error_rate, pool_speakers};
use crate::training::run::Run;
use crate::training::simulation::deployment::{BundledPool, Played, Simulation};
use crate::training::simulation::setup::Family;

const KNOWN: [&str; 1] = [include_str!("../../../assets/networks/campplus.json")];
/// Exports of one network agree far more closely than this, and different networks far less.
const SIGNATURE_TOLERANCE: f32 = 0.01;
const NEIGHBOURHOODS_PER_FOLD: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct Calibration {
    /// The cosines between the built-in voices. They tell a network whatever file it comes in.
    signature: Vec<f32>,
    /// On the calibration calls, across all their simulated lines.
    pub equal_error_rate: f32,
    pub fusion: Fusion,
}

fn signature(network: &Network) -> Vec<f32> {
    let heard =
        VOICES.each_ref().map(|voice| network.embed(&voice.takes()[0][SAMPLE_RATE as usize..][..SEGMENT_SAMPLES]));
    (0..heard.len()).flat_map(|n| heard[..n].iter().map(|other| other.dot(&heard[n])).collect::<Vec<_>>()).collect()
}

impl Calibration {
    pub fn known_for(network: &Network) -> Option<Self> {
        let own = signature(network);
        let mut known = KNOWN.iter().map(|text| serde_json::from_str::<Self>(text).expect("it is in this layout"));
        known.find(|known| known.signature.iter().zip(&own).all(|(a, b)| (a - b).abs() < SIGNATURE_TOLERANCE))
    }

    /// `bundle` has the `network` in its engine.
    pub(super) fn measure(
        bundle: &Bundle,
        network: &Network,
        corpus: &Corpus,
        run: &Run,
    ) -> Result<Self, TrainingError> {
        let families: Vec<Family> = Family::all(corpus).chain([Family::Neighbours; NEIGHBOURHOODS_PER_FOLD]).collect();
        let mut played = Played::default();
        for fold in 0..2 {
            // If the pool came from this corpus, this keeps callers out of their own cohorts. If not, it does no harm.
            let speakers = pool_speakers(corpus).iter().map(|speaker| speaker.index).collect();
            let pool = BundledPool { voiceprints: bundle.pool.clone(), speakers };
            played.extend([Simulation::new(&bundle.engine, pool, corpus, fold, run).play_all(&families, run)]);
        }
        run.progress.begin("fitting the network's decision", 1);
        let fusion = bundle.decider.fit_fusion(&played.trials)?;
        let decider = Decider { fusion: Some(fusion.clone()), ..bundle.decider.clone() };
        Ok(Self { signature: signature(network), equal_error_rate: equal_error_rate(&decider, &played.trials), fusion })
    }
}
