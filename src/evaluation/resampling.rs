//! Confidence intervals. Trials share speakers, so they are not independent, and it is speakers who are drawn again.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::Serialize;

const RESAMPLES: usize = 200;

/// A figure, and the range that holds 95% of its values when the speakers are drawn again.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// Resampling cannot show what never happened. None in n independent `tries` still allows a rate of 3/n.
    pub fn allowing_for_unseen(self, tries: usize) -> Self {
        let unseen = (3.0 / tries as f64).min(1.0);
        Self { low: self.low.min(1.0 - unseen), high: self.high.max(unseen), ..self }
    }
}

/// How many times each speaker was drawn.
pub struct Draw(Vec<f64>);

impl Draw {
    /// How many times a trial between these two speakers counts.
    pub fn weight(&self, claimed: usize, caller: usize) -> f64 {
        self.0[claimed] * if claimed == caller { 1.0 } else { self.0[caller] }
    }
}

/// The first draw is the speakers as they stand.
pub struct Draws(Vec<Draw>);

impl Draws {
    /// `speakers` gives the number of each speaker, in any order and any number of times.
    pub fn new(speakers: impl Iterator<Item = usize>) -> Self {
        let mut present: Vec<usize> = speakers.collect();
        present.sort_unstable();
        present.dedup();
        let (mut rng, size) = (ChaCha8Rng::seed_from_u64(0), present.last().map_or(0, |last| last + 1));
        let draw = |_| {
            let mut counts = vec![0.0; size];
            present.iter().for_each(|_| counts[present[rng.random_range(0..present.len())]] += 1.0);
            Draw(counts)
        };
        Self(std::iter::once(Draw(vec![1.0; size])).chain((0..RESAMPLES).map(draw)).collect())
    }

    pub fn original(&self) -> &Draw {
        &self.0[0]
    }

    pub fn estimates<const N: usize>(&self, figures: impl Fn(&Draw) -> [f64; N] + Sync) -> [Estimate; N] {
        let values: Vec<[f64; N]> = self.0.par_iter().map(&figures).collect();
        std::array::from_fn(|figure| {
            let value = values[0][figure];
            let mut drawn: Vec<f64> =
                values[1..].iter().map(|values| values[figure]).filter(|v| v.is_finite()).collect();
            drawn.sort_by(f64::total_cmp);
            let quantile = |share: f64| drawn.get((share * drawn.len() as f64) as usize).copied().unwrap_or(value);
            Estimate { value, low: quantile(0.025), high: quantile(0.975) }
        })
    }
}
