//! A claimed speaker with their cohort. The daemon, `eval` and training all assemble it here.

mod claimed;
mod list;
mod pool;
mod search;
mod similarity;

pub use claimed::Claim;
pub use list::{Entry, Likeness, Probe, VoiceList};
pub use pool::{CohortPool, MOST_OWN_SPEAKERS, Neighbourhood, OwnPool};
pub use search::SpeakerSearch;
pub use similarity::HeardVoice;
