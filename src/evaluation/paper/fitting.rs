//! Fits the paper's systems for a bundle, and scores with what was fitted.

use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::svm::support_vector_machine;
use super::systems::{Learner, PaperEvidence, System};
use crate::bundle::{Bundle, ComparisonSystem};
use crate::decision::{Discriminant, Examples, FitError, ScoreSet, cross_validated, fit_logistic, thinned_folds};
use crate::training::{Progress, Trained, TrainingError, Utterance};

/// The paper's second experiment fits its weights on this many trials of each class.
const EXAMPLES_PER_CLASS: usize = 1551;
const FISHER_SUPPORT_PER_CLASS: usize = 100;
const SVM_PENALTY: f64 = 1.0;

/// Completes a newly trained bundle.
pub fn with_comparison_systems(trained: Trained, progress: &dyn Progress) -> Result<Bundle, TrainingError> {
    let systems = System::all();
    progress.begin("fitting other systems", systems.len());
    let fitted = systems.par_iter().map(|system| system.fit(&trained.utterances)).inspect(|_| progress.advance());
    Ok(Bundle { comparison_systems: fitted.collect::<Result<_, _>>()?, ..trained.bundle })
}

impl System {
    fn fit(&self, trials: &[Utterance]) -> Result<ComparisonSystem, FitError> {
        let folds = thinned_folds(trials, EXAMPLES_PER_CLASS, |trial| (trial.fold, trial.is_genuine))?;
        let examples = |trials: &mut dyn Iterator<Item = &Utterance>| {
            let vectors = trials.map(|trial| (trial.is_genuine, self.vector(&PaperEvidence::new(&trial.ranked))));
            Examples::collect(self.dimension(), vectors)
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
            if is_svm { support_vector_machine(&folds[0].join(&folds[1]), fisher.kernel, SVM_PENALTY) } else { fisher }
        });
        let name = self.name().into();
        let mut fitted =
            ComparisonSystem { name, centre, scale, discriminant, calibration: [1.0, 0.0], thresholds: [0.0; 2] };

        let scores = |fitted: &_| [&all.genuine, &all.impostors].map(|class| weigh(fitted, class.clone()));
        let classes = scores(&fitted).into_iter().zip([true, false]);
        let inputs =
            classes.flat_map(|(scores, class)| scores.into_iter().map(move |score| (class, [score as f32, 1.0])));
        fitted.calibration = fit_logistic(&inputs.collect::<Vec<_>>(), 1);
        let [genuine, impostors] = scores(&fitted);
        fitted.thresholds = ScoreSet::new(genuine, impostors).best_thresholds();
        Ok(fitted)
    }
}

/// Log-likelihood ratios, unless `fitted` is for no system that is known here.
pub fn scores<'a>(fitted: &ComparisonSystem, evidence: impl Iterator<Item = &'a PaperEvidence>) -> Option<Vec<f64>> {
    let system = System::named(&fitted.name).filter(|system| system.dimension() == fitted.centre.len())?;
    let vectors = evidence.map(|evidence| (true, system.vector(evidence)));
    Some(weigh(fitted, Examples::collect(system.dimension(), vectors).genuine))
}

fn weigh(fitted: &ComparisonSystem, vectors: Array2<f32>) -> Vec<f64> {
    let standard = (vectors - &fitted.centre) / &fitted.scale;
    let [slope, offset] = fitted.calibration.map(f64::from);
    // Batches bound the size of the kernel matrix.
    let scores = standard.axis_chunks_iter(Axis(0), 256).flat_map(|batch| match &fitted.discriminant {
        Some(discriminant) => discriminant.scores(batch),
        None => batch.column(0).mapv(f64::from),
    });
    scores.map(|score| slope * score + offset).collect()
}
