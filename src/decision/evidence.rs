//! What an engine has found about the speech so far.

use serde::{Deserialize, Serialize};

/// How an enrolment differs from the training speech.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Novelty {
    /// From the engine. Each rises with the difference.
    pub cues: NoveltyCues,
    /// See [`crate::features::repetition`].
    pub repetition: f32,
}

pub type NoveltyCues = [f32; 3];

/// Log-likelihoods averaged over frames, since sums would overflow equation 14.
#[derive(Debug, Clone, PartialEq)]
pub struct Evidence {
    pub frames: usize,
    /// `log p(U|Ω)`.
    pub world: f32,
    /// `log p(U|λ) - log p(U|Ω)`, for the claimed speaker.
    pub speaker: f32,
    /// The same for each cohort speaker.
    pub cohort: Vec<f32>,
}

impl Evidence {
    /// From sums over `frames` frames. With none, every term is zero.
    pub fn from_sums(frames: usize, world: f64, speaker: f64, cohort: impl Iterator<Item = f64>) -> Self {
        let mean = |sum: f64| (sum / frames.max(1) as f64) as f32;
        Self { frames, world: mean(world), speaker: mean(speaker), cohort: cohort.map(mean).collect() }
    }
}

pub(super) fn mean_and_deviation(values: &[f32]) -> (f32, f32) {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / values.len() as f32).sqrt())
}
