//! From evidence to the WGC and WAC scores, and from those to a calibrated log-likelihood ratio.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cohort::Cohort;
use super::cues::Cues;
use super::evidence::{Evidence, Novelty, NoveltyCues};
use super::logistic::fit_logistic;
use super::threshold::ScoredLook;
use super::trial::{FitError, Trial, thinned_folds};
use super::two_sided::{Combination, NormalisedScores, RisingDiscriminant};

/// The paper thins its trials likewise, because kernel methods grow quickly with them.
const MOST_EXAMPLES_PER_CLASS: usize = 5000;
/// The speech at which a score is half way from its early weight to its late one.
const HALF_WAY_FRAMES: f32 = 400.0;

const INPUTS: usize = 8;
/// The inputs that grow with the match. None may have a negative weight.
const RISING_INPUTS: usize = 6;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Scores {
    /// Scaled so that genuine training calls average 1, and impostors' -1.
    pub wgc: f32,
    pub wac: f32,
    /// The natural log of how much likelier the speech is from the claimed speaker than from an impostor.
    pub log_likelihood_ratio: f32,
}

/// How evidence is brought to one scale.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ScoreNormalisation {
    pub(crate) usual_spread: f32,
    pub(crate) usual_novelty: NoveltyCues,
    /// What each novelty cue adds to an impostor's score beyond what the cohort shows. It matters most
    /// with no own speakers, when the cues are the only sign of an unfamiliar set-up.
    pub(crate) novelty_bias: NoveltyCues,
}

impl ScoreNormalisation {
    fn fit(impostors: &[&Trial]) -> Self {
        let count = impostors.len();
        let cohorts: Vec<_> = impostors
            .iter()
            .map(|trial| NormalisedScores::centre_and_spread(trial.last_look(), &trial.cohort))
            .collect();
        let usual_spread = cohorts.iter().map(|(_, spread)| spread).sum::<f32>() / count as f32;
        let usual_novelty: NoveltyCues = std::array::from_fn(|cue| {
            (impostors.iter().map(|trial| f64::from(trial.novelty.cues[cue])).sum::<f64>() / count as f64) as f32
        });
        let cues = DMatrix::from_fn(count, usual_novelty.len(), |n, cue| {
            f64::from(impostors[n].novelty.cues[cue] - usual_novelty[cue])
        });
        let leads = DVector::from_fn(count, |n, _| f64::from(impostors[n].last_look().speaker - cohorts[n].0));
        let slopes = cues.svd(true, true).solve(&leads, 1e-9).expect("both sides were asked for");
        Self { usual_spread, usual_novelty, novelty_bias: std::array::from_fn(|cue| slopes[cue].max(0.0) as f32) }
    }

    fn normalised(&self, evidence: &Evidence, cohort: &Cohort, novelty: Novelty) -> NormalisedScores {
        let added = |cue: usize| self.novelty_bias[cue] * (novelty.cues[cue] - self.usual_novelty[cue]);
        let discount: f32 = (0..novelty.cues.len()).map(added).sum();
        // An enrolment that is unusually like the training speech gains at most one spread by it.
        NormalisedScores::new(evidence, cohort, self.usual_spread, discount.max(-self.usual_spread))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Scorer {
    pub(crate) normalisation: ScoreNormalisation,
    pub(crate) wgc: RisingDiscriminant,
    pub(crate) wac: RisingDiscriminant,
    pub(crate) weights: [f32; INPUTS],
}

impl Scorer {
    fn scores_and_inputs(&self, evidence: &Evidence, cohort: &Cohort, novelty: Novelty) -> (Scores, [f32; INPUTS]) {
        let normalised = self.normalisation.normalised(evidence, cohort, novelty);
        let (wgc, wac, lead) = (self.wgc.score(&normalised), self.wac.score(&normalised), normalised.lead());
        let late = evidence.frames as f32 / (evidence.frames as f32 + HALF_WAY_FRAMES);
        let early = 1.0 - late;
        let inputs = [wgc * early, wgc * late, wac * early, wac * late, lead * early, lead * late, early, late];
        let log_likelihood_ratio = self.weights.iter().zip(inputs).map(|(weight, input)| weight * input).sum();
        (Scores { wgc, wac, log_likelihood_ratio }, inputs)
    }

    pub fn scores(&self, evidence: &Evidence, cohort: &Cohort, novelty: Novelty) -> Scores {
        self.scores_and_inputs(evidence, cohort, novelty).0
    }

    pub fn looks(&self, Trial { cohort, novelty, looks, .. }: &Trial) -> Vec<ScoredLook> {
        let look = |look| ScoredLook {
            log_likelihood_ratio: self.scores(look, cohort, *novelty).log_likelihood_ratio,
            cues: Cues::new(look, cohort, *novelty),
        };
        looks.iter().map(look).collect()
    }

    pub fn fit(trials: &[&Trial]) -> Result<Self, FitError> {
        let folds = thinned_folds(trials, MOST_EXAMPLES_PER_CLASS, |trial| (trial.fold, trial.is_genuine))?;
        let impostors: Vec<&Trial> = trials.iter().copied().filter(|trial| !trial.is_genuine).collect();
        let normalisation = ScoreNormalisation::fit(&impostors);
        let examples = folds.map(|fold| {
            let normalised = |n: usize, trial: &Trial| {
                normalisation.normalised(&trial.looks[n % trial.looks.len()], &trial.cohort, trial.novelty)
            };
            fold.iter().enumerate().map(|(n, trial)| (trial.is_genuine, normalised(n, trial))).collect()
        });
        let [wgc, wac] =
            [Combination::Geometric, Combination::Arithmetic].map(|kind| RisingDiscriminant::fit(kind, &examples));
        let mut scorer = Scorer { normalisation, wgc, wac, weights: [0.0; INPUTS] };

        // Neighbouring looks say nearly the same, so a few from each call are enough.
        let examples = trials.par_iter().enumerate().flat_map_iter(|(n, trial)| {
            let looks = trial.looks.iter().skip(n % 4).step_by(4);
            looks.map(|look| (trial.is_genuine, scorer.scores_and_inputs(look, &trial.cohort, trial.novelty).1))
        });
        scorer.weights = fit_logistic(&examples.collect::<Vec<_>>(), RISING_INPUTS);
        Ok(scorer)
    }

    pub fn is_valid(&self) -> bool {
        let Self { normalisation, wgc, wac, weights } = self;
        let numbers = weights.iter().chain(&normalisation.usual_novelty).chain(&normalisation.novelty_bias);
        normalisation.usual_spread > 0.0
            && wgc.is_valid()
            && wac.is_valid()
            && numbers.sum::<f32>().is_finite()
            && weights[..RISING_INPUTS].iter().all(|&weight| weight >= 0.0)
    }
}
