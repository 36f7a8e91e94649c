//! A claimed speaker, with the cohort that a call is compared with.

use std::sync::Arc;

use super::tally::{MOST_KEPT_BLOCKS, Tally, evidence};
use crate::bundle::{Bundle, Voiceprint};
use crate::decision::{Cohort, Evidence, Judge, Policy, Ranking, Reason};
use crate::features::SpeechBlock;
use crate::gmm::{LogLikelihoods, SpeakerModel};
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

    /// A match only if each part of `speech` is one, so that a good part cannot carry another voice with it.
    pub fn verdict_on_all(&self, bundle: &Bundle, policy: Policy, speech: Vec<SpeechBlock>) -> Reason {
        let (repeated, fresh): (Vec<_>, Vec<_>) =
            speech.into_iter().partition(|block| self.repeats_enrolment(bundle, block));
        if repeated.len() >= fresh.len() {
            return Reason::Replay;
        }
        let (judge, mut tally) = (self.judge(bundle, policy), Tally::new(&bundle.engine, self.voiceprints.len()));
        let parts = fresh.len().div_ceil(MOST_KEPT_BLOCKS);
        let mut verdicts = (0..parts).map(|part| {
            let blocks = &fresh[part * fresh.len() / parts..(part + 1) * fresh.len() / parts];
            tally.restart_with(&bundle.engine, &self.models(), blocks);
            judge.last_verdict(judge.assess(&self.evidence(tally.totals())))
        });
        verdicts.find(|&reason| reason != Reason::Match).unwrap_or(Reason::Match)
    }

    /// Whether `block` is the same audio as a piece of the claimed speaker's enrolment.
    pub(super) fn repeats_enrolment(&self, bundle: &Bundle, block: &SpeechBlock) -> bool {
        self.voiceprints[0].fingerprint.contains(&bundle.engine.front_end, block)
    }

    pub(super) fn models(&self) -> Vec<&SpeakerModel> {
        self.voiceprints.iter().map(|voiceprint| &voiceprint.model).collect()
    }

    pub(super) fn evidence(&self, totals: &LogLikelihoods) -> Evidence {
        evidence(totals, 0, &self.cohort)
    }

    pub(super) fn judge<'a>(&'a self, bundle: &'a Bundle, policy: Policy) -> Judge<'a> {
        bundle.decider.judge(&self.cohort, self.voiceprints[0].novelty, policy)
    }
}
