//! The false-accept rate among a deployment's own speakers, and the rise in thresholds that it calls for.

use std::collections::HashSet;

use super::resampling::{Draw, Draws, Estimate};
use crate::decision::FalseAcceptRate;

/// In nats. Second ids that went unnoticed score as genuine callers do, and must not drive thresholds up to them.
const MOST_RISE: f32 = 3.0;
/// A rise is a whole number of steps, so that like measurements give the same one.
const STEPS_PER_NAT: f32 = 8.0;

pub struct ImpostorTrial {
    /// People are numbered, and all the ids of one person have the same number.
    pub caller: usize,
    pub claimed: usize,
    /// The call is accepted unless thresholds rise by more than this.
    pub margin: f32,
}

pub struct ImpostorTrials(Vec<ImpostorTrial>);

impl ImpostorTrials {
    /// Gives `None` where there are no trials.
    pub fn new(trials: Vec<ImpostorTrial>) -> Option<Self> {
        (!trials.is_empty()).then_some(Self(trials))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn people(&self) -> usize {
        self.parties().collect::<HashSet<_>>().len()
    }

    fn parties(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|trial| [trial.caller, trial.claimed])
    }

    /// The share that is accepted once thresholds have risen by `rise`.
    pub fn rate_after(&self, rise: f32) -> f64 {
        self.0.iter().filter(|trial| trial.margin >= rise).count() as f64 / self.0.len() as f64
    }

    /// The share that is accepted at the bundle's own thresholds.
    pub fn rate(&self) -> Estimate {
        let rate_in = |draw: &Draw| {
            let weight = |trial: &ImpostorTrial| draw.weight(trial.claimed, trial.caller);
            let accepted = self.0.iter().filter(|trial| trial.margin >= 0.0);
            [accepted.map(weight).fold(0.0, |sum, weight| sum + weight) / self.0.iter().map(weight).sum::<f64>()]
        };
        let [rate] = Draws::new(self.parties()).estimates(rate_in);
        let pairs = self.0.iter().map(|trial| [trial.caller.min(trial.claimed), trial.caller.max(trial.claimed)]);
        rate.allowing_for_unseen(pairs.collect::<HashSet<_>>().len())
    }

    /// The rise that should follow the one `in_force`. It grows only where the whole interval is over the policy, and
    /// falls only as far as keeps the rate within it, so chance does not turn it on and off.
    pub fn rise(&self, policy: FalseAcceptRate, in_force: f32) -> f32 {
        let mut rises = (0..(MOST_RISE * STEPS_PER_NAT) as u32).map(|steps| steps as f32 / STEPS_PER_NAT);
        let needed = rises.find(|&rise| self.rate_after(rise) <= policy.fraction()).unwrap_or(MOST_RISE);
        if self.rate().low > policy.fraction() { needed } else { needed.min(in_force) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of `people` claims every other. `margin` takes the caller and the claimed.
    fn trials(people: usize, margin: impl Fn(usize, usize) -> f32) -> ImpostorTrials {
        let pairs = (0..people).flat_map(|caller| (1..people).map(move |step| (caller, (caller + step) % people)));
        let trials = pairs.map(|(caller, claimed)| ImpostorTrial { caller, claimed, margin: margin(caller, claimed) });
        ImpostorTrials::new(trials.collect()).unwrap()
    }

    fn one_percent() -> FalseAcceptRate {
        FalseAcceptRate::new(0.01).unwrap()
    }

    #[test]
    fn a_rate_that_is_surely_over_the_policy_is_brought_down_to_it() {
        let trials = trials(40, |caller, claimed| if (caller + claimed) % 8 == 0 { 1.2 } else { -4.0 });
        assert_eq!(trials.rise(one_percent(), 0.0), 1.25);
        assert_eq!(trials.rise(one_percent(), MOST_RISE), 1.25);
        assert_eq!(trials.rate_after(1.25), 0.0);
    }

    #[test]
    fn one_odd_pair_neither_starts_a_rise_nor_ends_one_that_it_needs() {
        let trials = trials(10, |caller, claimed| if caller + claimed == 1 { 0.9 } else { -4.0 });
        assert!(trials.rate().value > 0.02);
        assert_eq!(trials.rise(one_percent(), 0.0), 0.0);
        assert_eq!(trials.rise(one_percent(), 2.0), 1.0);
    }

    #[test]
    fn callers_who_score_as_the_owner_does_raise_thresholds_only_so_far() {
        assert_eq!(trials(20, |_, _| 12.0).rise(one_percent(), 0.0), MOST_RISE);
    }

    #[test]
    fn no_accepts_end_a_rise_but_do_not_prove_a_rate_of_zero() {
        let trials = trials(25, |_, _| -4.0);
        let Estimate { value, low, high } = trials.rate();
        assert_eq!([value, low, high], [0.0, 0.0, 0.01]);
        assert_eq!(trials.rise(one_percent(), 2.0), 0.0);
    }
}
