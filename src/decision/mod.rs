//! From per-model log-likelihoods to a calibrated decision, whichever engine made them.

mod calibration;
mod cohort;
mod cues;
mod discriminant;
mod evidence;
mod judge;
mod logistic;
mod novelty;
mod outcome;
mod policy;
mod ramps;
mod rates;
mod scorer;
mod tail;
mod threshold;
mod trial;
mod two_sided;

pub use cohort::{COHORT_SIZE, Cohort, DuplicateRule, Neighbour, Ranking};
pub use cues::Cue;
pub use discriminant::{Discriminant, Examples, Kernel, cross_validated};
pub use evidence::{Evidence, Novelty, lead, mean_and_deviation};
pub use judge::{Assessment, Decider, Judge, Rejection};
pub use logistic::fit_logistic;
pub use novelty::NoveltyLimit;
pub use outcome::{Outcome, Reason};
pub use policy::{FalseAcceptRate, Policy, PolicyError};
pub use rates::{Costs, ScoreSet};
pub use scorer::Scores;
pub(crate) use scorer::{ScoreNormalisation, Scorer};
pub use tail::Tail;
pub use threshold::{Ramp, Thresholds};
pub use trial::{FitError, Trial, thinned_folds};
pub(crate) use two_sided::{Combination, RisingDiscriminant};
