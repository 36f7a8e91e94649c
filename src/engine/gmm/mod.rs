//! Gaussian mixture models: from features to per-model log-likelihoods.

mod adapt;
mod adapted;
mod condition_space;
mod densities;
mod engine;
mod estimate;
mod mixture;
mod nuisance;
mod precision;
mod residuals;
mod rows;
mod selection;
mod statistics;
mod subspace;
mod view;

pub use adapt::Adaptation;
pub use adapted::AdaptedModel;
pub(crate) use adapted::{MixtureParameters, ModelParameters};
pub use condition_space::{ConditionSpace, ConditionVector, root_shares};
pub use engine::{GmmEngine, GmmModel, GmmSpeech, LogLikelihoods};
pub use estimate::{ITERATIONS, fit_gmm};
pub use mixture::{Gmm, InvalidGmm};
pub use nuisance::{Nap, occupancy, session_deviations};
pub use residuals::Residuals;
pub use selection::{Selection, TOP_C};
pub use statistics::Statistics;
pub use subspace::leading_directions;
pub use view::{Modelling, ViewEngine};
pub(crate) use view::{SeparateModel, ViewModel};
