//! From per-model log-likelihoods to a calibrated decision, whichever engine made them.

mod cohort;
mod discriminant;
mod evidence;
mod judge;
mod logistic;
mod outcome;
mod policy;
mod rates;
mod script;
mod threshold;
mod tier;
mod trial;
mod two_sided;

pub use cohort::{COHORT_SIZE, Cohort, Neighbour, Ranking};
pub use discriminant::{Discriminant, Examples, Kernel, cross_validated};
pub use evidence::{Evidence, Novelty, lead, mean_and_deviation};
pub use judge::{Assessment, Decider, Judge, OWN_SPEAKER_TIERS};
pub use logistic::fit_logistic;
pub use outcome::{Outcome, Reason};
pub use policy::{FalseAcceptRate, Policy, PolicyError};
pub use rates::{Costs, ScoreSet};
pub(crate) use script::ScriptGuard;
pub(crate) use threshold::{Tail, Thresholds};
pub use tier::Scores;
pub(crate) use tier::{ScoreNormalisation, Scorer, Tier};
pub use trial::{FitError, Shared, Trial, thinned_folds};
pub(crate) use two_sided::{Combination, RisingDiscriminant};
