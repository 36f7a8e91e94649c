//! Says when the deployment's own speakers are due for a review. It has no clock of its own.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::bundle::BundleVersion;

/// A review waits until the speakers have stood still for this long, so that an import gets one at its end.
const QUIET: Duration = Duration::from_secs(5);
/// Enrolments that never pause put a review off for no longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// After this long, any change is worth a review.
const STALE: Duration = Duration::from_secs(3600);
/// Before that, this share of the sample must have come or gone.
const MATERIAL_SHARE: f32 = 0.1;
/// After a review, the trainer rests this many times as long as it took, unless the bundle changes.
const REST: u32 = 10;

/// What a review's results depend on.
#[derive(Clone, PartialEq)]
pub struct Basis {
    pub bundle: BundleVersion,
    /// The ids of the sampled enrolments.
    pub enrolments: HashSet<String>,
}

struct Review {
    basis: Basis,
    ended: Instant,
    took: Duration,
}

/// A change that waits for its review.
struct Pending {
    basis: Basis,
    since: Instant,
    last_changed: Instant,
}

#[derive(Default)]
pub struct Schedule {
    last: Option<Review>,
    pending: Option<Pending>,
}

impl Schedule {
    pub fn is_due(&mut self, basis: &Basis, now: Instant) -> bool {
        if self.last.as_ref().is_some_and(|last| !last.is_outdated(basis, now)) {
            self.pending = None;
            return false;
        }
        let pending =
            self.pending.get_or_insert_with(|| Pending { basis: basis.clone(), since: now, last_changed: now });
        if pending.basis != *basis {
            (pending.basis, pending.last_changed) = (basis.clone(), now);
        }
        now - pending.last_changed >= QUIET || now - pending.since >= LONGEST_WAIT
    }

    /// Makes a review that failed wait before it is tried again.
    pub fn postpone(&mut self, took: Duration, now: Instant) {
        self.pending.iter_mut().for_each(|pending| [pending.since, pending.last_changed] = [now + REST * took; 2]);
    }

    pub fn reviewed(&mut self, basis: Basis, took: Duration, now: Instant) {
        *self = Self { last: Some(Review { basis, ended: now, took }), pending: None };
    }
}

impl Review {
    fn is_outdated(&self, basis: &Basis, now: Instant) -> bool {
        let (age, sampled) = (now - self.ended, &self.basis.enrolments);
        let changes = sampled.symmetric_difference(&basis.enrolments).count() as f32;
        let least_changes = if age < STALE { MATERIAL_SHARE * sampled.len() as f32 } else { 0.0 };
        basis.bundle != self.basis.bundle || (age >= REST * self.took && changes > least_changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn basis(bundle: &str, speakers: u32) -> Basis {
        Basis { bundle: BundleVersion(bundle.into()), enrolments: (0..speakers).map(|n| n.to_string()).collect() }
    }

    /// The seconds at which reviews start, where `basis_at` gives each second's basis.
    fn reviews(seconds: u32, basis_at: impl Fn(u32) -> Basis) -> Vec<u32> {
        let (mut schedule, start) = (Schedule::default(), Instant::now());
        let is_reviewed = |&second: &u32| {
            let (basis, now) = (basis_at(second), start + second * SECOND);
            schedule.is_due(&basis, now).then(|| schedule.reviewed(basis, 10 * SECOND, now)).is_some()
        };
        (0..seconds).filter(is_reviewed).collect()
    }

    #[test]
    fn an_import_is_reviewed_once_it_ends_or_has_gone_on_for_long() {
        assert_eq!(reviews(900, |second| basis("a", second.min(60))), [65]);
        assert_eq!(reviews(900, |second| basis("a", second)), [600]);
    }

    #[test]
    fn a_few_more_speakers_wait_longer_than_many_and_a_new_bundle_least() {
        let then = |later: Basis| reviews(9000, |second| if second < 10 { basis("a", 50) } else { later.clone() });
        assert_eq!(then(basis("a", 52)), [5, 3610]);
        assert_eq!(then(basis("a", 70)), [5, 110]);
        assert_eq!(then(basis("b", 50)), [5, 15]);
    }
}
