//! Decides a look at which the engine has also measured how similar the two voices are.
//!
//! That similarity needs no cohort. It is fused with the two-sided ratio, and the sum has thresholds of its own.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use super::cues::Cue;
use super::evidence::Evidence;
use super::judge::Rejection;
use super::threshold::{ScoredLook, Thresholds};
use super::trial::Trial;

/// Calibration has enough strangers to measure these two rates.
const MEASURED_RATES: [f64; 2] = [0.01, 0.001];
/// What an alarm's similarity rises by: with no own speakers to show what all callers share, and for each unit of a
/// condition that the two voices share.
const ALARM_COLDNESS: f32 = 0.06;
const ALARM_SHARED_CONDITION: f32 = 0.06;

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

    /// The similarity that this `rate` of strangers reach by chance.
    ///
    /// A long list needs rates that no calibration can measure. The accepts' thresholds are extended with a caution that
    /// no voice could pass there. But the Fisher transform of strangers' cosines is close to normal, so that is extended.
    pub fn alarm_similarity(&self, rate: f64, coldness: f32, shared_condition: f32) -> f32 {
        let quantile = |rate: f64| -Normal::standard().inverse_cdf(rate) as f32;
        let [(low_quantile, low), (high_quantile, high)] = MEASURED_RATES.map(|rate| {
            let similarity = (self.thresholds.level_for(Trial::CLEAN, rate) - self.weights[1]) / self.weights[0];
            (quantile(rate), similarity.clamp(-0.99, 0.99).atanh())
        });
        let level = high + (high - low) * (quantile(rate) - high_quantile) / (high_quantile - low_quantile);
        level.tanh() + ALARM_COLDNESS * coldness + ALARM_SHARED_CONDITION * shared_condition.max(0.0)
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
