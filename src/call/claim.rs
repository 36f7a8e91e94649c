//! A claimed speaker, with the cohort that a call is compared with.

use std::sync::Arc;

use super::tally::{Tally, evidence};
use crate::bundle::{Bundle, Voiceprint};
use crate::decision::{Cohort, Evidence, Judge, Policy, Ranking};
use crate::features::SpeechBlock;
use crate::gmm::LogLikelihoods;
use crate::ids::SpeakerId;

/// Bounds the time to start a call, and a verifier's memory.
pub const MOST_OWN_SPEAKERS: usize = 200;

/// A snapshot of the deployment's own speakers that cohorts may draw on.
#[derive(Clone, Default)]
pub struct OwnPool {
    pub version: u64,
    pub members: Vec<(SpeakerId, Arc<Voiceprint>)>,
}

pub struct Claim {
    /// The claimed speaker's, and then the cohort's.
    voiceprints: Vec<Arc<Voiceprint>>,
    cohort: Cohort,
}

impl Claim {
    /// `voiceprint` and those in `own` must have been made for `bundle`.
    pub fn new(bundle: &Bundle, own: &OwnPool, speaker: &SpeakerId, voiceprint: Arc<Voiceprint>) -> Self {
        let others = own.members.iter().filter(|(id, _)| id != speaker).map(|(_, member)| member);
        let pool: Vec<&Arc<Voiceprint>> = bundle.pool.iter().chain(others).collect();
        let neighbour = |index: usize| voiceprint.neighbour(index, pool[index], index >= bundle.pool.len());
        let mut cohort = bundle.decider.cohort(&Ranking::new((0..pool.len()).map(neighbour).collect()));
        let mut voiceprints = vec![voiceprint];
        for member in &mut cohort.members {
            voiceprints.push(Arc::clone(pool[member.index]));
            member.index = voiceprints.len() - 1;
        }
        Self { voiceprints, cohort }
    }

    /// The evidence in `speech`, taken as one.
    pub fn weigh(&self, bundle: &Bundle, speech: &[SpeechBlock]) -> Evidence {
        let tally = Tally::new(&bundle.engine, self.voiceprints.len());
        self.evidence(&tally.finish(&bundle.engine, &self.models(), speech, 0))
    }

    /// Whether `block` is the same audio as a piece of the claimed speaker's enrolment.
    pub fn repeats_enrolment(&self, bundle: &Bundle, block: &SpeechBlock) -> bool {
        self.voiceprints[0].fingerprint.contains(bundle.engine.front_end(), block)
    }

    pub(super) fn models(&self) -> Vec<&Voiceprint> {
        self.voiceprints.iter().map(Arc::as_ref).collect()
    }

    pub(super) fn evidence(&self, totals: &LogLikelihoods) -> Evidence {
        evidence(totals, 0, &self.cohort)
    }

    pub fn judge<'a>(&'a self, bundle: &'a Bundle, policy: Policy) -> Judge<'a> {
        bundle.decider.judge(&self.cohort, self.voiceprints[0].novelty, policy)
    }
}
