//! The systems that Chao et al. compare. They are measured beside the deciding system, and decide no call.

mod fitting;
mod svm;
mod systems;

pub(super) use fitting::scores;
pub use fitting::with_comparison_systems;
pub use svm::support_vector_machine;
pub use systems::{PaperEvidence, System};
