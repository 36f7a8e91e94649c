//! Groups blocks of speech by how they sound. It splits too keenly, so one voice may end up in several groups.

use ndarray::{Array1, ArrayView2, Axis};

/// Groups that are nearer than this stay together.
const LEAST_GAP: f32 = 0.09;
const MOST_DEPTH: usize = 4;
const FEWEST_BLOCKS: usize = 2;
/// A small group stands out by chance, so its gap is halved at this size.
const CHANCE_BLOCKS: f32 = 8.0;
/// A split is grown from each of this many runs of blocks, of this length.
const MOST_SEEDS: usize = 100;
const SEED_BLOCKS: usize = 4;
const REFINEMENTS: usize = 4;
/// Turns last longer than a block, so a change of side must gain this much in cosine.
const TURN_PENALTY: f32 = 0.12;

/// The sum of some blocks' unit vectors.
struct Side {
    sum: Array1<f32>,
    count: f32,
}

impl Side {
    fn new(vectors: ArrayView2<f32>, blocks: &[usize]) -> Self {
        let mut sum = Array1::zeros(vectors.ncols());
        blocks.iter().for_each(|&block| sum += &vectors.row(block));
        Self { sum, count: blocks.len() as f32 }
    }

    /// The mean cosine between two of its blocks.
    fn cohesion(&self) -> f32 {
        (self.sum.dot(&self.sum) - self.count) / (self.count * (self.count - 1.0))
    }

    fn direction(&self) -> Array1<f32> {
        &self.sum / self.sum.dot(&self.sum).sqrt().max(f32::MIN_POSITIVE)
    }

    fn gap(&self, other: &Self) -> f32 {
        let across = self.sum.dot(&other.sum) / (self.count * other.count);
        (self.cohesion() + other.cohesion() - 2.0 * across) / (1.0 + CHANCE_BLOCKS / self.count.min(other.count))
    }
}

/// How much more alike the blocks are within two groups than across them.
pub fn gap(vectors: ArrayView2<f32>, groups: [&[usize]; 2]) -> f32 {
    Side::new(vectors, groups[0]).gap(&Side::new(vectors, groups[1]))
}

/// The rows of `vectors` in each group, in order. The largest group is first.
pub fn groups(vectors: ArrayView2<f32>) -> Vec<Vec<usize>> {
    let (mut whole, mut to_split) = (Vec::new(), vec![(0..vectors.nrows()).collect::<Vec<_>>()]);
    for _ in 0..MOST_DEPTH {
        for group in std::mem::take(&mut to_split) {
            match best_split(vectors.select(Axis(0), &group).view()) {
                Some(sides) => to_split.extend(sides.map(|side| side.into_iter().map(|row| group[row]).collect())),
                None => whole.push(group),
            }
        }
    }
    whole.append(&mut to_split);
    whole.sort_by_key(|group| std::cmp::Reverse(group.len()));
    whole
}

fn best_split(vectors: ArrayView2<f32>) -> Option<[Vec<usize>; 2]> {
    let (blocks, mut best_gap, mut best) = (vectors.nrows(), LEAST_GAP, None);
    for seed in (0..blocks.saturating_sub(SEED_BLOCKS - 1)).step_by(blocks.div_ceil(MOST_SEEDS).max(2)) {
        let mut is_inside: Vec<bool> = (0..blocks).map(|block| (seed..seed + SEED_BLOCKS).contains(&block)).collect();
        for _ in 0..=REFINEMENTS {
            let split = <[Vec<usize>; 2]>::from((0..blocks).partition(|&block| is_inside[block]));
            if split.iter().any(|side| side.len() < FEWEST_BLOCKS) {
                break;
            }
            let [inside, outside] = split.each_ref().map(|side| Side::new(vectors, side));
            if inside.gap(&outside) > best_gap {
                (best_gap, best) = (inside.gap(&outside), Some(split));
            }
            is_inside = turns(vectors.dot(&(inside.direction() - outside.direction())).to_vec());
        }
    }
    best
}

/// The Viterbi path through two sides, given how far each block leans to the first.
fn turns(mut leanings: Vec<f32>) -> Vec<bool> {
    for block in 1..leanings.len() {
        leanings[block] += leanings[block - 1].clamp(-TURN_PENALTY, TURN_PENALTY);
    }
    let mut is_first = leanings.last().is_some_and(|&last| last > 0.0);
    let mut path = vec![false; leanings.len()];
    for (side, leaning) in path.iter_mut().zip(leanings).rev() {
        is_first = if leaning.abs() > TURN_PENALTY { leaning > 0.0 } else { is_first };
        *side = is_first;
    }
    path
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn three_sounds_in_turns_make_three_groups_and_one_sound_makes_one() {
        let sound_of = |block: usize| [0, 1, 0, 2, 0, 1][block / 6];
        let vectors = Array2::from_shape_fn((36, 3), |(block, axis)| f32::from(sound_of(block) == axis));
        let expected = [0, 1, 2].map(|sound| (0..36).filter(|&block| sound_of(block) == sound).collect::<Vec<_>>());
        assert_eq!(groups(vectors.view()), expected);
        assert_eq!(groups(vectors.select(Axis(0), &expected[0]).view()).len(), 1);
    }
}
