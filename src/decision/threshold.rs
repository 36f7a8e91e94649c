//! Turns a false-accept rate into a threshold for one account and one look.
//!
//! How high impostors reach depends on what they can share with the account, such as a codec or a room. Cues show
//! that, and each adds to the threshold. The level under them holds the rate for the worst kind of impostor.

use serde::{Deserialize, Serialize};

use super::cues::{Cue, Cues};
use super::tail::{Caution, Tail};
use super::trial::Trial;

const SUMMARY_RATES: [f64; 6] = [1e-8, 1e-4, 1e-3, 0.01, 0.03, 0.1];

/// What one cue adds to the threshold: a straight line, cut off at both ends.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Ramp {
    pub cue: Cue,
    pub centre: f32,
    pub slope: f32,
    pub least: f32,
    pub most: f32,
}

impl Ramp {
    pub fn at(&self, cues: &Cues) -> f32 {
        (self.slope * (cues.get(self.cue) - self.centre)).max(self.least).min(self.most)
    }
}

/// One look at a call whose truth is known.
#[derive(Clone, Copy)]
pub struct ScoredLook {
    pub log_likelihood_ratio: f32,
    pub cues: Cues,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Thresholds {
    pub ramps: Vec<Ramp>,
    /// One for each kind of impostor, by its name.
    pub tails: Vec<(String, Tail)>,
}

impl Thresholds {
    pub fn is_valid(&self) -> bool {
        let is_valid = |ramp: &Ramp| (ramp.centre + ramp.slope + ramp.least).is_finite() && ramp.least <= ramp.most;
        self.ramps.iter().all(is_valid) && !self.tails.is_empty() && self.tails.iter().all(|(_, tail)| tail.is_valid())
    }

    /// Makes the rate hold for these impostors too, in place of any earlier ones of the same kind.
    pub fn hold_for(&mut self, kind: &str, calls: &[Vec<ScoredLook>], caution: Caution) {
        let margin = |look: &ScoredLook| look.log_likelihood_ratio - self.allowance(&look.cues);
        // An impostor gets in by passing at any look, so each call counts by its best.
        let best = calls.iter().map(|call| call.iter().map(margin).fold(f32::MIN, f32::max));
        let tail = Tail::new(best.collect(), caution);
        self.tails.retain(|(name, _)| name != kind);
        self.tails.push((kind.into(), tail));
    }

    /// Nearly the same levels from a few numbers.
    pub fn summary(&self) -> Self {
        let tail = |level: &dyn Fn(f64) -> f32| Tail(SUMMARY_RATES.map(|rate| (rate.ln() as f32, level(rate))).into());
        let (worst, clean) = (tail(&|rate| self.level(rate)), tail(&|rate| self.level_for(Trial::CLEAN, rate)));
        Self { ramps: self.ramps.clone(), tails: vec![("worst".into(), worst), (Trial::CLEAN.into(), clean)] }
    }

    /// The threshold before any cue is added.
    pub fn level(&self, rate: f64) -> f32 {
        self.tails.iter().map(|(_, tail)| tail.level(rate)).fold(f32::MIN, f32::max)
    }

    /// The level for one kind of impostor alone, or for the worst where that kind has no tail.
    pub fn level_for(&self, kind: &str, rate: f64) -> f32 {
        self.tails.iter().find(|(name, _)| name == kind).map_or_else(|| self.level(rate), |(_, tail)| tail.level(rate))
    }

    /// The log-likelihood ratio that an accept needs.
    pub fn at(&self, level: f32, cues: &Cues) -> f32 {
        // Whatever the rate allows, evidence that favours an impostor is never an accept.
        (level + self.allowance(cues)).max(0.0)
    }

    /// What the cues add to the threshold.
    pub fn allowance(&self, cues: &Cues) -> f32 {
        self.ramps.iter().map(|ramp| ramp.at(cues)).sum()
    }
}
