//! What is known at a look about the account and the call, but for how well the claimed model matches.

use serde::{Deserialize, Serialize};
use strum::EnumCount;

use super::cohort::{COHORT_SIZE, Cohort};
use super::evidence::{Evidence, Novelty, mean_and_deviation};

/// Bundles name a cue by its place here, so new ones go at the end.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::EnumCount, strum::EnumIter)]
pub enum Cue {
    /// The fields of the enrolment's [`Novelty`].
    EnrolmentMisfit,
    UnusualSounds,
    UnusualOffsets,
    UnusualResiduals,
    Repetition,
    ConditionDistance,
    /// The call's scores on the cohort's models.
    TNormMean,
    TNormSpread,
    /// The cohort's scores on the claimed model.
    ZNormMean,
    ZNormSpread,
    OwnSpeakerBias,
    /// The call's log-likelihood under the UBM.
    CallFit,
    LogFrames,
    Frames,
    LineDistance,
    SharedCondition,
    /// See [`Cohort::coldness`].
    Coldness,
    /// What the other cues add to the two-sided system's threshold. Only a fusion has it.
    TwoSidedAllowance,
}

#[derive(Debug, Clone, Copy)]
pub struct Cues([f32; Cue::COUNT]);

impl Cues {
    pub fn new(evidence: &Evidence, cohort: &Cohort, novelty: Novelty) -> Self {
        let z_norm_scores: [f32; COHORT_SIZE] = std::array::from_fn(|member| cohort.members[member].z_norm_score);
        let (t_norm, z_norm) = (mean_and_deviation(&evidence.cohort), mean_and_deviation(&z_norm_scores));
        let mut cues = [0.0; Cue::COUNT];
        for cue in <Cue as strum::IntoEnumIterator>::iter() {
            cues[cue as usize] = match cue {
                Cue::EnrolmentMisfit => novelty.cues[0],
                Cue::UnusualSounds => novelty.cues[1],
                Cue::UnusualOffsets => novelty.cues[2],
                Cue::UnusualResiduals => novelty.cues[3],
                Cue::ConditionDistance => novelty.condition_distance,
                Cue::Repetition => novelty.repetition,
                Cue::TNormMean => t_norm.0,
                Cue::TNormSpread => t_norm.1,
                Cue::ZNormMean => z_norm.0,
                Cue::ZNormSpread => z_norm.1,
                Cue::OwnSpeakerBias => cohort.own_speaker_bias,
                Cue::CallFit => evidence.ubm,
                Cue::LogFrames => (evidence.frames as f32).ln_1p(),
                Cue::Frames => evidence.frames as f32,
                Cue::LineDistance => evidence.line_distance,
                Cue::SharedCondition => evidence.shared_condition,
                Cue::Coldness => cohort.coldness(),
                Cue::TwoSidedAllowance => 0.0,
            };
        }
        Self(cues)
    }

    pub fn with(mut self, cue: Cue, value: f32) -> Self {
        self.0[cue as usize] = value;
        self
    }

    pub fn get(&self, cue: Cue) -> f32 {
        self.0[cue as usize]
    }
}
