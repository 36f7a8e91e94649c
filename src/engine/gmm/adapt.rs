//! MAP adaptation of the UBM's means (Reynolds et al., 2000).

use serde::{Deserialize, Serialize};

use super::adapted::AdaptedModel;
use super::nuisance::Nap;
use super::statistics::Statistics;

#[derive(Clone, Serialize, Deserialize)]
pub struct Adaptation {
    /// The frames that a mixture needs to move half way to the speaker's mean.
    pub relevance: f32,
    pub nap: Option<Nap>,
}

impl Adaptation {
    pub fn adapt(&self, statistics: &Statistics) -> AdaptedModel {
        let (offsets, scale) = match &self.nap {
            Some(nap) => nap.offsets(statistics, self.relevance),
            None => (statistics.offsets(self.relevance), 1.0),
        };
        // Undoing the shrinkage and the scaling gives back the speech's own sums.
        let pulls = (&statistics.counts + self.relevance) / scale;
        AdaptedModel::new(offsets.view(), &statistics.counts, &pulls)
    }
}
