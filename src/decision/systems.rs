//! The paper's systems. Each is a characteristic vector, and a way to weigh it.

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::cohort::{COHORT_SIZE, CohortRule};
use super::discriminant::{Discriminant, Examples, cross_validated};
use super::evidence::{Evidence, mean_and_deviation};
use super::logistic::fit_logistic;
use super::rates::{Costs, ScoreSet};
use super::trial::{FitError, thinned_folds};

const CLOSEST: CohortRule = CohortRule::Closest(COHORT_SIZE);
const BOTH_ENDS: CohortRule = CohortRule::ClosestAndFarthest;
const T_NORM: CohortRule = CohortRule::Closest(50);

/// The paper's second experiment fits its weights on this many trials of each class.
const EXAMPLES_PER_CLASS: usize = 1551;
const FISHER_SUPPORT_PER_CLASS: usize = 100;
const SVM_PENALTY: f64 = 1.0;

/// A whole utterance's evidence under each cohort rule that a system may ask for.
#[derive(Debug, Clone)]
pub struct PaperEvidence {
    closest: Evidence,
    both_ends: Evidence,
    t_norm: Evidence,
}

impl PaperEvidence {
    pub fn new(under: impl Fn(CohortRule) -> Evidence) -> Self {
        Self { closest: under(CLOSEST), both_ends: under(BOTH_ENDS), t_norm: under(T_NORM) }
    }

    fn under(&self, rule: CohortRule) -> &Evidence {
        match rule {
            CLOSEST => &self.closest,
            BOTH_ENDS => &self.both_ends,
            CohortRule::Closest(_) => &self.t_norm,
        }
    }
}

pub struct PaperTrial {
    pub is_genuine: bool,
    pub fold: usize,
    pub evidence: PaperEvidence,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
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
        let Evidence { speaker, world, .. } = all.closest;
        let cohort = |rule| all.under(rule).cohort.iter().copied();
        let moments = |rule| mean_and_deviation(&all.under(rule).cohort);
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
            Self::Bengio => vec![speaker, -world],
            Self::Fusion => {
                [Self::Ubm, Self::Max(CLOSEST), Self::Ari(CLOSEST), Self::Ari(BOTH_ENDS), Self::Geo(CLOSEST)]
                    .map(|ratio| ratio.vector(all)[0])
                    .to_vec()
            }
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

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Learner {
    is_rbf: bool,
    is_svm: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct System {
    name: String,
    characteristic: Characteristic,
    /// None for a plain likelihood ratio.
    learner: Option<Learner>,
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
            plain("max-20c", Max(CLOSEST)),
            plain("ari-20c", Ari(CLOSEST)),
            plain("ari-10c-10f", Ari(BOTH_ENDS)),
            plain("geo-20c", Geo(CLOSEST)),
            plain("geo-10c-10f", Geo(BOTH_ENDS)),
            plain("tnorm-50c", TNorm(T_NORM)),
            trained("gmm-ubm-svm", Bengio, true, true),
            trained("fusion-kfd", Fusion, true, false),
            trained("fusion-svm", Fusion, true, true),
        ];
        for (vector, characteristic) in [("wgc", Wgc as fn(_) -> _), ("wac", Wac)] {
            for (kernel, is_rbf) in [("dot", false), ("rbf", true)] {
                for (learner, is_svm) in [("kfd", false), ("svm", true)] {
                    for (cohort, rule) in [("20c", CLOSEST), ("10c-10f", BOTH_ENDS)] {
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

    pub fn fit(self, trials: &[PaperTrial]) -> Result<FittedSystem, FitError> {
        let folds = thinned_folds(trials, EXAMPLES_PER_CLASS, |trial| (trial.fold, trial.is_genuine))?;
        let examples = |trials: &mut dyn Iterator<Item = &PaperTrial>| {
            let vectors = trials.map(|trial| (trial.is_genuine, self.vector(&trial.evidence)));
            Examples::collect(self.characteristic.dimension(), vectors)
        };
        let (folds, all) = (folds.map(|fold| examples(&mut fold.into_iter())), examples(&mut trials.iter()));
        let centre = all.all().mean_axis(Axis(0)).ok_or(FitError)?;
        let scale = all.all().std_axis(Axis(0), 0.0).mapv(|deviation| deviation.max(f32::EPSILON));
        let standard = |class: Array2<f32>| (class - &centre) / &scale;
        let folds = folds.map(|fold| Examples { genuine: standard(fold.genuine), impostors: standard(fold.impostors) });

        let discriminant = self.learner.map(|Learner { is_rbf, is_svm }| {
            let fisher = cross_validated(&folds, is_rbf, |examples, kernel, ridge| {
                Discriminant::fisher(examples, examples.thinned(FISHER_SUPPORT_PER_CLASS).all(), kernel, ridge)
            });
            // As in the paper, the two learners share a kernel width.
            let machine =
                || Discriminant::support_vector_machine(&folds[0].join(&folds[1]), fisher.kernel, SVM_PENALTY);
            if is_svm { machine() } else { fisher.clone() }
        });
        let mut fitted =
            FittedSystem { system: self, centre, scale, discriminant, line: [1.0, 0.0], thresholds: [0.0; 2] };

        let scores = |fitted: &FittedSystem| [&all.genuine, &all.impostors].map(|class| fitted.weigh(class.clone()));
        let classes = scores(&fitted).into_iter().zip([true, false]);
        let inputs =
            classes.flat_map(|(scores, class)| scores.into_iter().map(move |score| (class, [score as f32, 1.0])));
        fitted.line = fit_logistic(&inputs.collect::<Vec<_>>(), 1);
        let [genuine, impostors] = scores(&fitted);
        fitted.thresholds = ScoreSet::new(genuine, impostors).best_thresholds();
        Ok(fitted)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FittedSystem {
    system: System,
    centre: Array1<f32>,
    scale: Array1<f32>,
    discriminant: Option<Discriminant>,
    /// The slope and offset that make a score a log-likelihood ratio.
    line: [f32; 2],
    thresholds: [f64; Costs::BOTH.len()],
}

impl FittedSystem {
    pub fn name(&self) -> &str {
        self.system.name()
    }

    /// For each of [`Costs::BOTH`], the threshold that cost least on the training trials.
    pub fn thresholds(&self) -> [f64; 2] {
        self.thresholds
    }

    pub fn is_valid(&self) -> bool {
        let dimension = self.system.characteristic.dimension();
        [self.centre.len(), self.scale.len()] == [dimension; 2]
            && self.discriminant.as_ref().is_none_or(|discriminant| discriminant.is_valid(dimension))
    }

    /// Log-likelihood ratios.
    pub fn scores<'a>(&self, evidence: impl Iterator<Item = &'a PaperEvidence>) -> Vec<f64> {
        let vectors = evidence.map(|evidence| (true, self.system.vector(evidence)));
        self.weigh(Examples::collect(self.centre.len(), vectors).genuine)
    }

    fn weigh(&self, vectors: Array2<f32>) -> Vec<f64> {
        let standard = (vectors - &self.centre) / &self.scale;
        let [slope, offset] = self.line.map(f64::from);
        // In batches, which bounds the kernel matrix.
        let scores = standard.axis_chunks_iter(Axis(0), 256).flat_map(|batch| match &self.discriminant {
            Some(discriminant) => discriminant.scores(batch),
            None => batch.column(0).mapv(f64::from),
        });
        scores.map(|score| slope * score + offset).collect()
    }
}
