//! What the starter bundle's decision does with evidence of any shape.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use voicegate::decision::{Assessment, Cohort, Evidence, FalseAcceptRate, Neighbour, Policy};

use crate::support::{ALLISON, STARTER};

#[derive(Debug, Clone)]
struct Setting {
    cohort: Cohort,
    evidence: Evidence,
}

/// Cohort scores at any level and spread, from usual ones to some that training never saw.
fn settings() -> impl Strategy<Value = Setting> {
    let side = || (-0.1..0.3f32, -7.0..0.0f32, prop::collection::vec(-1.0..1.0f32, 20));
    let scores =
        |(level, spread, shape): (f32, f32, Vec<f32>)| shape.into_iter().map(move |x| level + spread.exp() * x);
    (side(), side(), 0.0..3.0f32, 200..1500usize, -1.0..1.0f32).prop_map(
        move |(call, z_norm_score, line_distance, frames, fit)| {
            let members = scores(z_norm_score)
                .map(|z_norm_score| Neighbour { index: 0, distance: 1.0, z_norm_score, is_own: false })
                .collect();
            let evidence = Evidence {
                frames,
                ubm: 3.0 * fit - ALLISON.novelty.cues[0],
                speaker: 0.0,
                cohort: scores(call).collect(),
                line_distance,
                shared_condition: 0.0,
                similarity: None,
            };
            Setting {
                cohort: Cohort { members, own_speaker_bias: 0.05 * fit.abs(), own_speakers: Vec::new() },
                evidence,
            }
        },
    )
}

impl Setting {
    fn assess(&self, speaker: f32, rate: f64) -> Assessment {
        let policy =
            Policy::new(FalseAcceptRate::new(rate).unwrap(), Policy::LEAST_SPEECH, Policy::MOST_SPEECH).unwrap();
        STARTER
            .decider
            .judge(&self.cohort, ALLISON.novelty, policy)
            .assess(&Evidence { speaker, ..self.evidence.clone() })
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_stronger_match_never_scores_worse(setting in settings()) {
        let looks: Vec<_> = (-100..=200).map(|step| setting.assess((step as f32 / 100.0).powi(3), 0.01)).collect();
        for [weaker, stronger] in looks.array_windows() {
            let (before, after) = (weaker.scores, stronger.scores);
            prop_assert!(after.wgc >= before.wgc && after.wac >= before.wac);
            prop_assert!(after.log_likelihood_ratio >= before.log_likelihood_ratio);
            prop_assert_eq!(weaker.threshold, stronger.threshold);
        }
    }

    #[test]
    fn a_match_no_better_than_the_cohorts_never_passes(setting in settings()) {
        let scores = setting.evidence.cohort.iter().copied().chain(setting.cohort.members.iter().map(|member| member.z_norm_score));
        let look = setting.assess(scores.sum::<f32>() / 40.0, 0.01);
        prop_assert!(look.scores.log_likelihood_ratio < look.threshold, "{look:?}");
    }

    #[test]
    fn a_stricter_rate_never_lowers_the_threshold(setting in settings()) {
        let thresholds = [0.1, 0.03, 0.01, 0.001, 0.0001].map(|rate| setting.assess(0.0, rate).threshold);
        prop_assert!(thresholds.is_sorted(), "{thresholds:?}");
    }
}
