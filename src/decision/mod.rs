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
mod systems;
mod threshold;
mod tier;
mod trial;
mod two_sided;

pub use cohort::{COHORT_SIZE, Cohort, CohortRule, Neighbour, Ranking};
pub use discriminant::{Discriminant, Examples, Kernel};
pub use evidence::{Evidence, Novelty};
pub use judge::{Assessment, Decider, Judge, OWN_SPEAKER_TIERS};
pub use outcome::{Outcome, Reason};
pub use policy::{FalseAcceptRate, Policy, PolicyError};
pub use rates::{Costs, ScoreSet};
pub use systems::{FittedSystem, PaperEvidence, PaperTrial, System};
pub use tier::Scores;
pub use trial::{FitError, Shared, Trial};
