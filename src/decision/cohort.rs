//! Chooses the speakers that a claimed speaker is compared with (Chao et al., section V).

use serde::{Deserialize, Serialize};

/// The number of cohort speakers, which the paper calls B.
pub const COHORT_SIZE: usize = 20;

/// With fewer own speakers than this, none can be seen to stand out from the rest.
const FEWEST_TO_FIND_DUPLICATES: usize = 4;
/// The mean of this many own speakers is as much their own voices as what all callers share.
const HALF_WARM_SPEAKERS: f32 = 3.0;

/// Tells when an own speaker is the claimed person under another id, who must not be in their cohort.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct DuplicateRule {
    /// How much nearer than the other own speakers a duplicate lies, as a share of their distance.
    pub margin: f32,
    /// Only the same recording lies within this share of a stranger's distance, whatever the callers have in common.
    pub copy_share: f32,
}

impl DuplicateRule {
    /// Training calibrates with this one, and stores it in the bundle.
    pub const STANDARD: Self = Self { margin: 0.13, copy_share: 0.3 };
}

/// A pool member, as seen from a claimed speaker.
#[derive(Debug, Clone, Copy)]
pub struct Neighbour {
    /// Which member this is, in the caller's own numbering.
    pub index: usize,
    /// The distance between the two speakers by equation 30.
    pub distance: f32,
    /// The mean log-likelihood ratio of this member's speech on the claimed model.
    pub z_norm_score: f32,
    /// Whether the member is enrolled in this deployment, and did not come with the bundle.
    pub is_own: bool,
}

/// The pool, nearest first.
#[derive(Debug, Clone)]
pub struct Ranking(Vec<Neighbour>);

#[derive(Debug, Clone)]
pub struct Cohort {
    pub members: Vec<Neighbour>,
    /// How much better their speech scores on the claimed model than the bundle's speakers' does, on average.
    /// It shows what the deployment's callers share. Zero with no own speakers.
    pub own_speaker_bias: f32,
    /// The index of every own speaker that the members were chosen from.
    pub own_speakers: Vec<usize>,
}

impl Cohort {
    /// How little the own speakers show of what the deployment's callers share: 1 with none, and falling towards 0.
    pub fn coldness(&self) -> f32 {
        coldness(self.own_speakers.len())
    }
}

/// See [`Cohort::coldness`].
pub fn coldness(own_speakers: usize) -> f32 {
    HALF_WARM_SPEAKERS / (HALF_WARM_SPEAKERS + own_speakers as f32)
}

impl Ranking {
    /// Leaves out own speakers who seem to be the claimed person under another id.
    pub fn new(mut neighbours: Vec<Neighbour>, duplicates: DuplicateRule) -> Self {
        neighbours.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        Self(neighbours).without_duplicates(duplicates)
    }

    fn without_duplicates(mut self, DuplicateRule { margin, copy_share }: DuplicateRule) -> Self {
        let near_quartile = |is_own: bool| {
            let group: Vec<_> = self.0.iter().filter(|neighbour| neighbour.is_own == is_own).collect();
            (group.len() >= FEWEST_TO_FIND_DUPLICATES).then(|| group[group.len() / 4].distance)
        };
        if let (own, Some(bundled)) = (near_quartile(true), near_quartile(false)) {
            // In an unfamiliar domain all own speakers match well, and a duplicate must stand out the more.
            let nearest_stranger = own.map_or(0.0, |own| own * (1.0 - margin) - (bundled - own).max(0.0));
            let nearest_stranger = nearest_stranger.max(copy_share * bundled);
            self.0.retain(|neighbour| !neighbour.is_own || neighbour.distance > nearest_stranger);
        }
        self
    }

    /// The `size` nearest, or as many as there are.
    pub fn cohort(&self, size: usize) -> Cohort {
        let members = self.0.iter().take(size).copied().collect();
        let group = |is_own: bool| self.0.iter().filter(move |neighbour| neighbour.is_own == is_own);
        let [own, bundled] = [true, false].map(|is_own| {
            group(is_own).map(|neighbour| neighbour.z_norm_score).sum::<f32>() / group(is_own).count() as f32
        });
        let own_speakers: Vec<usize> = group(true).map(|neighbour| neighbour.index).collect();
        Cohort { members, own_speaker_bias: if own_speakers.is_empty() { 0.0 } else { own - bundled }, own_speakers }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Forty bundled speakers at distances from 1, and own speakers numbered from 100.
    fn ranking(own: &[f32]) -> Ranking {
        let neighbour = |index, distance, is_own| Neighbour { index, distance, z_norm_score: 0.0, is_own };
        let bundled = (0..40).map(|index| neighbour(index, 1.0 + index as f32 / 1000.0, false));
        Ranking::new(
            bundled.chain(own.iter().zip(100..).map(|(&d, index)| neighbour(index, d, true))).collect(),
            DuplicateRule::STANDARD,
        )
    }

    fn members(ranking: &Ranking, size: usize) -> Vec<usize> {
        ranking.cohort(size).members.iter().map(|member| member.index).collect()
    }

    #[test]
    fn a_second_id_of_the_same_person_is_left_out() {
        assert_eq!(members(&ranking(&[0.7, 0.98, 0.99, 1.1, 1.1]), 3), [101, 102, 0]);
    }

    #[test]
    fn the_same_recording_is_left_out_however_few_are_enrolled() {
        assert_eq!(members(&ranking(&[0.02, 0.6]), 2), [101, 0]);
    }

    #[test]
    fn own_speakers_who_all_match_well_stay() {
        assert_eq!(members(&ranking(&[0.6, 0.72, 0.75, 0.8, 0.8]), 3), [100, 101, 102]);
    }
}
