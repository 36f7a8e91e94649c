//! Tells when an enrolment is unlike anything that thresholds were calibrated on.

use serde::{Deserialize, Serialize};

use super::evidence::{Novelty, mean_and_deviation, quantile};

const MEASURES: usize = 5;

/// A limit on the sum of an enrolment's measures, each in its deviations over all the kinds of condition. A noisy line
/// stands out in one or two of them, and audio at the wrong sample rate in all.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct NoveltyLimit {
    weights: [f32; MEASURES],
    most: f32,
}

fn measures(Novelty { cues: [a, b, c, d], condition_distance, .. }: Novelty) -> [f32; MEASURES] {
    [a, b, c, d, condition_distance]
}

impl NoveltyLimit {
    pub const NONE: Self = Self { weights: [0.0; MEASURES], most: 0.0 };

    /// The limit that this `share` of `enrolments` are within.
    pub fn fit(enrolments: &[Novelty], share: f32) -> Option<Self> {
        let weights = std::array::from_fn(|place| {
            let values: Vec<f32> = enrolments.iter().map(|&novelty| measures(novelty)[place]).collect();
            Some(mean_and_deviation(&values).1).filter(|deviation| deviation.is_normal()).map_or(0.0, f32::recip)
        });
        let unlimited = Self { weights, most: f32::MAX };
        Some(Self { weights, most: quantile(enrolments.iter().map(|&novelty| unlimited.sum(novelty)), share)? })
    }

    pub fn allows(&self, novelty: Novelty) -> bool {
        self.sum(novelty) <= self.most
    }

    fn sum(&self, novelty: Novelty) -> f32 {
        self.weights.iter().zip(measures(novelty)).map(|(weight, value)| weight * value).sum()
    }
}
