//! The speakers that cohorts draw on, and the steps from them to a claim.

use std::sync::Arc;

use super::claimed::Claim;
use crate::bundle::{Bundle, Voiceprint};
use crate::decision::{COHORT_SIZE, Cohort, DuplicateRule, Neighbour, Ranking};
use crate::engine::network::Centre;
use crate::ids::SpeakerId;

/// Bounds the time to start a call, and a verifier's memory.
pub const MOST_OWN_SPEAKERS: usize = 200;

/// A snapshot of the deployment's own speakers that cohorts may draw on.
#[derive(Clone, Default)]
pub struct OwnPool {
    pub version: u64,
    pub members: Vec<(SpeakerId, Arc<Voiceprint>)>,
}

impl OwnPool {
    /// `speaker` is left out of their own cohort. All the voiceprints must have been made for `bundle`.
    pub fn claim(&self, bundle: &Bundle, speaker: Option<&SpeakerId>, voiceprint: &Arc<Voiceprint>) -> Claim {
        let others = self.members.iter().filter(|(id, _)| Some(id) != speaker).map(|(_, member)| member);
        let pool = CohortPool::new(&bundle.pool, others, bundle.decider.duplicates);
        let neighbourhood = pool.around(voiceprint);
        neighbourhood.claim(neighbourhood.ranking(0..pool.own_speakers(), |_| true).cohort(COHORT_SIZE))
    }
}

/// A bundle's speakers, and then a deployment's own.
pub struct CohortPool<'a> {
    members: Vec<&'a Arc<Voiceprint>>,
    bundled: usize,
    duplicates: DuplicateRule,
}

impl<'a> CohortPool<'a> {
    pub fn new(
        bundled: &'a [Arc<Voiceprint>],
        own: impl IntoIterator<Item = &'a Arc<Voiceprint>>,
        duplicates: DuplicateRule,
    ) -> Self {
        Self { members: bundled.iter().chain(own).collect(), bundled: bundled.len(), duplicates }
    }

    pub fn members(&self) -> impl Iterator<Item = &'a Arc<Voiceprint>> {
        self.members.iter().copied()
    }

    pub fn own_speakers(&self) -> usize {
        self.members.len() - self.bundled
    }

    pub fn around(&'a self, claimed: &'a Arc<Voiceprint>) -> Neighbourhood<'a> {
        let neighbour = |(index, member): (usize, &Arc<_>)| claimed.neighbour(index, member, index >= self.bundled);
        Neighbourhood { pool: self, claimed, neighbours: self.members().enumerate().map(neighbour).collect() }
    }
}

/// A pool as one claimed speaker sees it. Comparing them is the slow step, so many trials may share it.
pub struct Neighbourhood<'a> {
    pool: &'a CohortPool<'a>,
    claimed: &'a Arc<Voiceprint>,
    neighbours: Vec<Neighbour>,
}

impl Neighbourhood<'_> {
    /// In the order in which the pool was given them.
    pub fn own_speakers(&self) -> &[Neighbour] {
        &self.neighbours[self.pool.bundled..]
    }

    /// Ranks the own speakers at these places, and those of the bundle's whose place `is_allowed`.
    pub fn ranking(&self, own: impl Iterator<Item = usize>, is_allowed: impl Fn(usize) -> bool) -> Ranking {
        let bundled = self.neighbours[..self.pool.bundled].iter().filter(|member| is_allowed(member.index));
        Ranking::new(
            bundled.chain(own.map(|place| &self.own_speakers()[place])).copied().collect(),
            self.pool.duplicates,
        )
    }

    pub fn claim(&self, cohort: Cohort) -> Claim {
        let members = cohort.members.iter().map(|member| self.pool.members[member.index]);
        let own = cohort.own_speakers.iter().map(|&index| &self.pool.members[index].model.embedding);
        Claim {
            centre: Centre::of(own, 1.0 - cohort.coldness()),
            voiceprints: std::iter::once(self.claimed).chain(members).cloned().collect(),
            cohort,
            threshold_rise: 0.0,
        }
    }
}
