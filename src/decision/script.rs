//! Guards enrolments that say a few words over and over. An impostor who says the same words, such as
//! digits, matches them far better than their voice deserves.

use serde::{Deserialize, Serialize};

use super::cohort::COHORT_SIZE;
use super::evidence::mean_and_deviation;

/// How far above free speech's repetition the surcharge begins, and where it is whole, in deviations.
const DOUBTFUL_DEVIATIONS: [f32; 2] = [1.25, 3.0];
/// A real script can be narrower than any that training simulates, so the surcharge goes on rising to this.
const MOST_DOUBT: f32 = 1.5;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScriptGuard {
    pub(crate) doubtful_repetition: [f32; 2],
    /// What a shared vocabulary adds to the threshold, with no own speakers to show it.
    pub(crate) whole: f32,
}

impl ScriptGuard {
    pub fn new(free_repetitions: &[f32], whole: f32) -> Self {
        let (mean, deviation) = mean_and_deviation(free_repetitions);
        let doubtful_repetition = DOUBTFUL_DEVIATIONS.map(|count| mean + count * deviation.max(1e-3));
        Self { doubtful_repetition, whole: whole.max(0.0) }
    }

    /// For a population whose usual repetition the thresholds already allow for.
    pub fn recentred(&self, repetitions: &[f32]) -> Self {
        Self::new(repetitions, self.whole)
    }

    pub fn is_valid(&self) -> bool {
        let [begins, full] = self.doubtful_repetition;
        begins < full && (full - begins).is_finite() && (0.0..f32::INFINITY).contains(&self.whole)
    }

    /// It fades as own speakers come, since a cohort that says the same words takes out more of their effect.
    pub fn surcharge(&self, repetition: f32, own_speakers: usize) -> f32 {
        let [begins, full] = self.doubtful_repetition;
        let doubt = ((repetition - begins) / (full - begins)).clamp(0.0, MOST_DOUBT);
        doubt * self.whole * COHORT_SIZE as f32 / (COHORT_SIZE + own_speakers) as f32
    }
}
