//! What the stages of one training run share: its settings, its random numbers and its threads.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rayon::prelude::*;

use super::recipe::Recipe;
use crate::engine::network::Network;

/// The sizes that a UBM may have.
pub const MIXTURES: std::ops::RangeInclusive<usize> = 8..=2048;

/// More groups than one for this many accounts would only meet the same pairs of voices again.
const ACCOUNTS_PER_GROUP: usize = 12;

#[derive(Clone, Default)]
pub struct TrainingSettings {
    pub recipe: Recipe,
    /// the UBM's size, where it is not the recipe's.
    pub mixtures: Option<usize>,
    pub seed: u64,
    pub credit: String,
    pub network: Option<Network>,
}

impl TrainingSettings {
    /// How many groups share each kind of condition in a fold with this many `accounts`. The paper's set-ups
    /// are slow to score, so they play fewer.
    pub(super) fn groups_per_kind(&self, accounts: usize) -> usize {
        let most = match self.recipe {
            Recipe::Standard => 8,
            _ => 2,
        };
        (accounts / ACCOUNTS_PER_GROUP).clamp(1, most)
    }
}

/// Hears how a long job goes. It may stop the job by unwinding.
pub trait Progress: Sync {
    fn begin(&self, stage: &'static str, steps: usize);
    fn advance(&self);
}

pub struct Run<'a> {
    pub settings: &'a TrainingSettings,
    pub progress: &'a dyn Progress,
}

/// Random numbers for one task, which do not depend on what other threads draw.
pub fn task_rng(seed: u64, stage: &str, task: usize) -> ChaCha8Rng {
    let mut bytes = [0; 32];
    bytes[..8].copy_from_slice(&seed.to_le_bytes());
    bytes[8..16].copy_from_slice(&(task as u64).to_le_bytes());
    bytes[16..].iter_mut().zip(stage.bytes()).for_each(|(slot, byte)| *slot = byte);
    ChaCha8Rng::from_seed(bytes)
}

/// Works through `items` on every core, and returns the results in order.
pub fn in_parallel<T: Sync, R: Send, C: FromParallelIterator<R>>(
    progress: &dyn Progress,
    items: &[T],
    work: impl Fn(usize, &T) -> R + Sync,
) -> C {
    let results = items.par_iter().with_max_len(1).enumerate().map(|(task, item)| work(task, item));
    results.inspect(|_| progress.advance()).collect()
}

impl Run<'_> {
    pub fn rng(&self, stage: &str, task: usize) -> ChaCha8Rng {
        task_rng(self.settings.seed, stage, task)
    }

    /// A whole stage, with random numbers for each item.
    pub fn each<T: Sync, R: Send, C: FromParallelIterator<R>>(
        &self,
        stage: &'static str,
        items: &[T],
        work: impl Fn(&T, &mut ChaCha8Rng) -> R + Sync,
    ) -> C {
        self.progress.begin(stage, items.len());
        in_parallel(self.progress, items, |task, item| work(item, &mut self.rng(stage, task)))
    }
}
