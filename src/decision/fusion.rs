//! Decides a look at which the engine has also measured how similar the two voices are.
//!
//! That similarity needs no cohort. It is fused with the two-sided ratio, and the sum has thresholds of its own.

use serde::{Deserialize, Serialize};

use super::cues::Cue;
use super::evidence::Evidence;
use super::judge::Rejection;
use super::threshold::{ScoredLook, Thresholds};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fusion {
    /// What a nat of the two-sided ratio adds to the similarity, and the most nats that count either way.
    pub(super) ratio_weight: f32,
    pub(super) most_ratio: f32,
    /// The slope and offset that make the sum a log-likelihood ratio. Impostors reach about as high on any amount of
    /// speech, so they do not change with it.
    pub(super) weights: [f32; 2],
    pub thresholds: Thresholds,
    pub rejection: Rejection,
}

impl Fusion {
    pub fn is_valid(&self) -> bool {
        let rising = [self.ratio_weight, self.most_ratio, self.weights[0]];
        rising.iter().all(|&value| value >= 0.0)
            && rising.iter().chain(&self.weights).sum::<f32>().is_finite()
            && self.thresholds.is_valid()
            && self.rejection.is_valid()
    }

    pub(super) fn inputs(&self, evidence: &Evidence, two_sided_ratio: f32) -> Option<[f32; 2]> {
        let fused = evidence.similarity? + self.ratio_weight * two_sided_ratio.clamp(-self.most_ratio, self.most_ratio);
        Some([fused, 1.0])
    }

    /// From the look as the two-sided system has it, whose `thresholds` also show what the account may share.
    pub(super) fn look(
        &self,
        evidence: &Evidence,
        two_sided: &ScoredLook,
        thresholds: &Thresholds,
    ) -> Option<ScoredLook> {
        let inputs = self.inputs(evidence, two_sided.log_likelihood_ratio)?;
        let log_likelihood_ratio = self.weights.iter().zip(inputs).map(|(weight, input)| weight * input).sum();
        let cues = two_sided.cues.with(Cue::TwoSidedAllowance, thresholds.allowance(&two_sided.cues));
        Some(ScoredLook { log_likelihood_ratio, cues })
    }
}
