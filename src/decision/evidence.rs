//! What an engine has found about the speech so far.

use serde::{Deserialize, Serialize};

/// How an enrolment differs from the training speech.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Novelty {
    /// From the engine. Each rises with the difference.
    pub cues: NoveltyCues,
    /// See [`crate::features::repetition`].
    pub repetition: f32,
    /// How far its condition is from that of clean speech.
    pub condition_distance: f32,
}

pub type NoveltyCues = [f32; 4];

/// Log-likelihoods averaged over frames, since sums would overflow equation 14.
#[derive(Debug, Clone, PartialEq)]
pub struct Evidence {
    pub frames: usize,
    /// `log p(U|Ω)`.
    pub ubm: f32,
    /// `log p(U|λ) - log p(U|Ω)`, for the claimed speaker.
    pub speaker: f32,
    /// The same for each cohort speaker.
    pub cohort: Vec<f32>,
    /// How far the call's condition is from the enrolment's.
    pub line_distance: f32,
    /// How far both conditions depart from clean speech in the same direction.
    pub shared_condition: f32,
    /// How like the claimed speaker's the voice is, from -1 to 1, where the engine has a measure that needs no cohort.
    pub similarity: Option<f32>,
}

impl Evidence {
    /// From sums over `frames` frames. With none, every term is zero.
    pub fn from_sums(frames: usize, ubm: f64, speaker: f64, cohort: impl Iterator<Item = f64>) -> Self {
        let mean = |sum: f64| (sum / frames.max(1) as f64) as f32;
        Self {
            frames,
            ubm: mean(ubm),
            speaker: mean(speaker),
            cohort: cohort.map(mean).collect(),
            line_distance: 0.0,
            shared_condition: 0.0,
            similarity: None,
        }
    }
}

/// How far the claimed model's score is ahead of its cohort's mean. A stranger's is about zero.
pub fn lead(claimed_and_cohort: &[f64]) -> f64 {
    let (claimed, cohort) = claimed_and_cohort.split_first().expect("there is a claimed model");
    claimed - cohort.iter().sum::<f64>() / cohort.len() as f64
}

pub fn mean_and_deviation(values: &[f32]) -> (f32, f32) {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / values.len() as f32).sqrt())
}

/// The value that `share` of `values` lie under, if there are any.
pub fn quantile(values: impl Iterator<Item = f32>, share: f32) -> Option<f32> {
    let mut values: Vec<f32> = values.collect();
    let place = (share * values.len() as f32) as usize;
    (place < values.len()).then(|| *values.select_nth_unstable_by(place, f32::total_cmp).1)
}
