//! Chooses the pool's members for what they cover, by greedy facility location.
//!
//! The pool's cost is the sum, over a sample of speakers, of the distances to their nearest members. Nobody covers
//! themselves, since nobody is in their own cohort.

use ndarray::Array1;

use crate::evaluation::Stranger;

/// One near member makes a poor cohort, so a speaker counts this many.
const NEAREST: usize = 5;
/// A swap must save this many standard deviations of the centred distances. Less would only churn the pool.
const LEAST_GAIN: f32 = 8.0;

/// What moving each speaker into or out of the pool would do to its cost.
struct Worth {
    /// How much the cost would fall if a speaker joined.
    gains: Vec<f32>,
    /// How much it would rise if a member left.
    losses: Vec<f32>,
}

impl Worth {
    /// A speaker who lacks members counts each missing one as `farthest` away.
    fn new(strangers: &[Vec<Stranger>], is_member: &[bool], farthest: f32) -> Self {
        let (mut gains, mut losses) = (vec![0.0; is_member.len()], vec![0.0; is_member.len()]);
        for others in strangers {
            let members: Vec<_> = others.iter().filter(|other| is_member[other.speaker]).take(NEAREST + 1).collect();
            let [last, next] = [NEAREST - 1, NEAREST].map(|n| members.get(n).map_or(farthest, |m| m.distance));
            for member in members.iter().take(NEAREST) {
                losses[member.speaker] += next - member.distance;
            }
            for other in others.iter().take_while(|other| other.distance < last) {
                gains[other.speaker] += last - other.distance;
            }
        }
        Self { gains, losses }
    }
}

fn distances(strangers: &[Vec<Stranger>]) -> Array1<f32> {
    strangers.iter().flatten().map(|other| other.distance).collect()
}

/// Takes both speakers' mean distances out of each distance, and puts the nearest first again. Some voiceprints are
/// near to everyone, and would otherwise win every place over those who share a line.
fn centred(strangers: &[Vec<Stranger>]) -> Vec<Vec<Stranger>> {
    let usual = distances(strangers).mean().unwrap_or_default();
    // A speaker is missing from their own list. Dividing by one fewer makes up for that, as in U-centring.
    let excess = |others: &Vec<Stranger>| {
        others.iter().map(|other| other.distance - usual).sum::<f32>() / (others.len().max(2) - 1) as f32
    };
    let excesses: Vec<f32> = strangers.iter().map(excess).collect();
    let seen_from = |(others, own_excess): (&Vec<Stranger>, &f32)| {
        let mut others = others.clone();
        others.iter_mut().for_each(|other| other.distance -= own_excess + excesses[other.speaker]);
        others.sort_by(|a, b| a.distance.total_cmp(&b.distance));
        others
    };
    strangers.iter().zip(&excesses).map(seen_from).collect()
}

/// Swaps members for other speakers while that is a real gain, and returns who is then a member.
pub fn revised(strangers: &[Vec<Stranger>], mut is_member: Vec<bool>) -> Vec<bool> {
    let strangers = &centred(strangers);
    let distances = distances(strangers);
    if distances.is_empty() {
        return is_member;
    }
    let least_gain = LEAST_GAIN * distances.std(0.0);
    let (farthest, speakers) = (distances.into_iter().fold(f32::MIN, f32::max), 0..is_member.len());
    for _ in speakers.clone() {
        let gains = Worth::new(strangers, &is_member, farthest).gains;
        let outsiders = speakers.clone().filter(|&speaker| !is_member[speaker]);
        let Some(joining) = outsiders.max_by(|&a, &b| gains[a].total_cmp(&gains[b])) else { break };
        is_member[joining] = true;

        let losses = Worth::new(strangers, &is_member, farthest).losses;
        let members = speakers.clone().filter(|&speaker| is_member[speaker]);
        let leaving = members.min_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        match leaving.filter(|&leaving| gains[joining] - losses[leaving] > least_gain) {
            Some(leaving) => is_member[leaving] = false,
            None => {
                is_member[joining] = false;
                break;
            }
        }
    }
    is_member
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const PLACES: usize = 40;

    /// Speakers who share a condition are a fifth nearer to each other than to the rest. Every tenth speaker is nearer
    /// to everyone.
    fn strangers(conditions: &[u8]) -> Vec<Vec<Stranger>> {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let seen_from = |me: usize| {
            let stranger = |speaker: usize| {
                let usual = if conditions[speaker] == conditions[me] { 0.8 } else { 1.0 };
                let hubs = [me, speaker].iter().filter(|&&one| one % 10 == 0).count() as f32;
                Stranger { speaker, distance: usual - 0.3 * hubs + rng.random_range(-0.02..0.02) }
            };
            let mut others: Vec<_> = (0..conditions.len()).filter(|&other| other != me).map(stranger).collect();
            others.sort_by(|a, b| a.distance.total_cmp(&b.distance));
            others
        };
        (0..conditions.len()).map(seen_from).collect()
    }

    fn first_to_enrol(speakers: usize) -> Vec<bool> {
        (0..speakers).map(|speaker| speaker < PLACES).collect()
    }

    #[test]
    fn a_condition_that_only_later_speakers_have_gets_places_and_keeps_them() {
        let strangers = strangers(&[[0; 70].as_slice(), &[1; 10]].concat());
        let is_member = revised(&strangers, first_to_enrol(80));
        let members_in = |part: &[bool]| part.iter().filter(|&&is_member| is_member).count();
        assert_eq!(members_in(&is_member), PLACES);
        assert!(members_in(&is_member[70..]) >= NEAREST);
        assert_eq!(revised(&strangers, is_member.clone()), is_member);
    }

    #[test]
    fn more_of_the_same_changes_nothing() {
        assert_eq!(revised(&strangers(&[0; 80]), first_to_enrol(80)), first_to_enrol(80));
    }
}
