//! The paper's systems. Each is a characteristic vector, and a way to weigh it.

use crate::decision::{COHORT_SIZE, Evidence, mean_and_deviation};

const T_NORM_COHORT_SIZE: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq)]
enum CohortRule {
    Closest,
    /// Half of the cohort comes from each end of the ranking.
    BothEnds,
    TNorm,
}

/// A whole utterance's evidence on those of the pool that some system reads.
#[derive(Debug, Clone)]
pub struct PaperEvidence {
    closest: Evidence,
    both_ends: Vec<f32>,
}

impl PaperEvidence {
    /// The cohort of `ranked` is the whole pool, nearest first.
    pub fn new(ranked: &Evidence) -> Self {
        let pool = ranked.cohort.iter().copied();
        let both_ends = pool.clone().take(COHORT_SIZE / 2).chain(pool.clone().rev().take(COHORT_SIZE / 2)).collect();
        Self { closest: Evidence { cohort: pool.take(T_NORM_COHORT_SIZE).collect(), ..*ranked }, both_ends }
    }

    fn under(&self, rule: CohortRule) -> &[f32] {
        match rule {
            CohortRule::Closest => &self.closest.cohort[..COHORT_SIZE],
            CohortRule::BothEnds => &self.both_ends,
            CohortRule::TNorm => &self.closest.cohort,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Characteristic {
    Ubm,
    Max(CohortRule),
    Ari(CohortRule),
    Geo(CohortRule),
    TNorm(CohortRule),
    Bengio,
    Fusion,
    Wgc(CohortRule),
    Wac(CohortRule),
}

impl Characteristic {
    fn vector(self, all: &PaperEvidence) -> Vec<f32> {
        let Evidence { speaker, ubm, .. } = all.closest;
        let cohort = |rule| all.under(rule).iter().copied();
        let moments = |rule| mean_and_deviation(all.under(rule));
        let best = |rule| cohort(rule).fold(f32::MIN, f32::max);
        let backgrounds = |rule| std::iter::once(0.0).chain(cohort(rule));
        match self {
            // Equations 3 to 6.
            Self::Ubm => vec![speaker],
            Self::Max(rule) => vec![speaker - best(rule)],
            Self::Ari(rule) => {
                let total: f32 = cohort(rule).map(|score| score.exp()).sum();
                vec![speaker - (total / cohort(rule).len() as f32).ln()]
            }
            Self::Geo(rule) => vec![speaker - moments(rule).0],
            Self::TNorm(rule) => vec![(speaker - moments(rule).0) / moments(rule).1.max(f32::EPSILON)],
            // Equation 8's two terms, in a basis where their small difference is not lost beside their size.
            Self::Bengio => vec![speaker, -ubm],
            Self::Fusion => [
                Self::Ubm,
                Self::Max(CohortRule::Closest),
                Self::Ari(CohortRule::Closest),
                Self::Ari(CohortRule::BothEnds),
                Self::Geo(CohortRule::Closest),
            ]
            .map(|ratio| ratio.vector(all)[0])
            .to_vec(),
            // Equations 11 and 14.
            Self::Wgc(rule) => backgrounds(rule).map(|background| speaker - background).collect(),
            Self::Wac(rule) => backgrounds(rule).map(|background| (background - speaker).exp()).collect(),
        }
    }

    fn dimension(self) -> usize {
        match self {
            Self::Bengio => 2,
            Self::Fusion => 5,
            Self::Wgc(_) | Self::Wac(_) => 1 + COHORT_SIZE,
            _ => 1,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Learner {
    pub is_rbf: bool,
    pub is_svm: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct System {
    name: String,
    characteristic: Characteristic,
    /// None for a plain likelihood ratio.
    pub(super) learner: Option<Learner>,
}

impl System {
    pub fn all() -> Vec<Self> {
        use Characteristic::{Ari, Bengio, Fusion, Geo, Max, TNorm, Ubm, Wac, Wgc};
        let plain = |name: &str, characteristic| Self { name: name.into(), characteristic, learner: None };
        let trained = |name: &str, characteristic, is_rbf, is_svm| Self {
            learner: Some(Learner { is_rbf, is_svm }),
            ..plain(name, characteristic)
        };
        let mut systems = vec![
            plain("gmm-ubm", Ubm),
            plain("max-20c", Max(CohortRule::Closest)),
            plain("ari-20c", Ari(CohortRule::Closest)),
            plain("ari-10c-10f", Ari(CohortRule::BothEnds)),
            plain("geo-20c", Geo(CohortRule::Closest)),
            plain("geo-10c-10f", Geo(CohortRule::BothEnds)),
            plain("tnorm-50c", TNorm(CohortRule::TNorm)),
            trained("gmm-ubm-svm", Bengio, true, true),
            trained("fusion-kfd", Fusion, true, false),
            trained("fusion-svm", Fusion, true, true),
        ];
        for (vector, characteristic) in [("wgc", Wgc as fn(_) -> _), ("wac", Wac)] {
            for (kernel, is_rbf) in [("dot", false), ("rbf", true)] {
                for (learner, is_svm) in [("kfd", false), ("svm", true)] {
                    for (cohort, rule) in [("20c", CohortRule::Closest), ("10c-10f", CohortRule::BothEnds)] {
                        let name = format!("{vector}-{kernel}-{learner}-{cohort}");
                        systems.push(trained(&name, characteristic(rule), is_rbf, is_svm));
                    }
                }
            }
        }
        systems
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The characteristic vector. A plain ratio's has one element, which is its score.
    pub fn vector(&self, evidence: &PaperEvidence) -> Vec<f32> {
        self.characteristic.vector(evidence)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().into_iter().find(|system| system.name == name)
    }

    pub(super) fn dimension(&self) -> usize {
        self.characteristic.dimension()
    }
}
