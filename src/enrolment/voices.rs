//! Finds a second voice in enrolment audio. An agent or a prompt that got into a voiceprint would open
//! the account to anyone who has the same voice on the line.
//!
//! Each half second is compared with every other. From each starting point a group is grown, and the
//! group that stands furthest from the rest is the candidate. A short turn is too small to be found that
//! way, so single runs of blocks are then tried as well.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use ndarray::{Array1, Array2, Axis, s};

use crate::engine::gmm::{Gmm, Statistics};
use crate::features::{BLOCK_FRAMES, Cepstra, FrontEndSettings, SpeechBlock, masked_blocks};

/// Dropping some of the speaker's own speech costs little, so the first search is keen. A second looks for another intruder.
const GAPS_TO_DROP: [f32; 2] = [0.018, 0.025];
/// The same for single runs. The first is so keen that it trims about half of all enrolments by a few seconds.
const GAPS_TO_TRIM: [f32; 3] = [0.014, 0.019, 0.019];
const RUN_BLOCKS: RangeInclusive<usize> = 3..=8;
/// The tail of a greeting is shorter than any run, and likeliest here, so its gap counts for more.
const OPENING: Range<usize> = 0..2;
const OPENING_DOUBT: f32 = 2.5;
/// Where the smaller voice has this share, or is clear and could be enrolled itself, either may be the customer.
const AMBIGUOUS_SHARE: f32 = 1.0 / 3.0;
const AMBIGUOUS_BLOCKS: usize = 20;
const CLEAR_GAP: f32 = 0.035;
/// A large group with a gap under this is only the speaker's own range.
const GAP_TO_REFUSE: f32 = 0.024;

/// The pairs of blocks that share the most sounds are not compared, so that a repeated word is not taken for a voice.
const SAME_WORDS_SHARE: f32 = 0.15;
const SEED_BLOCKS: usize = 4;
const FEWEST_BLOCKS: f32 = 3.0;
const REFINEMENTS: usize = 4;
/// A small group stands out by chance, so its gap is halved at this size.
const CHANCE_BLOCKS: f32 = 8.0;

/// Kept speech outlives bundles, and the gaps above belong to one model, so the search has UBMs of its own. They are
/// those of the first release's starter bundle, one for each standard view.
static UBMS: LazyLock<Vec<Gmm>> = LazyLock::new(|| {
    postcard::from_bytes(include_bytes!("../../assets/second-voice.ubms")).expect("the asset is valid")
});

pub enum Voices {
    /// With a flag on each speech frame that may be someone else's, and a count of those that surely are.
    One { is_other: Vec<bool>, sure_frames: usize },
    /// Two voices talk for about as long, so either may be the speaker.
    Two,
}

pub fn find_voices(recordings: &[Vec<f32>], masks: &[Vec<bool>]) -> Voices {
    let blocks = recordings
        .iter()
        .zip(masks)
        .flat_map(|(samples, mask)| masked_blocks(&FrontEndSettings::standard(), samples, mask));
    let (likeness, compared) = compare(&blocks.collect::<Vec<_>>());

    let mut rest = Rest { blocks: (0..likeness.nrows()).collect(), likeness: likeness * &compared, compared };
    let (all, mut sure_frames) = (rest.blocks.len(), 0);
    for least_gap in GAPS_TO_DROP {
        let Some((gap, group)) = furthest_group(&rest).filter(|(gap, _)| *gap > least_gap) else { break };
        let is_even = group.len() as f32 > AMBIGUOUS_SHARE * rest.blocks.len() as f32;
        if (is_even && gap > GAP_TO_REFUSE) || (group.len() >= AMBIGUOUS_BLOCKS && gap > CLEAR_GAP) {
            return Voices::Two;
        }
        if is_even {
            break;
        }
        rest.remove(&group, gap > GAP_TO_REFUSE);
        sure_frames += if gap > GAP_TO_REFUSE { group.len() * BLOCK_FRAMES } else { 0 };
    }
    if 2 * rest.blocks.len() < all {
        return Voices::Two;
    }
    for least_gap in GAPS_TO_TRIM {
        let Some((_, run)) = furthest_run(&rest).filter(|(gap, _)| *gap > least_gap) else { break };
        rest.remove(&run, true);
    }
    let is_other = (0..all).flat_map(|block| [!rest.blocks.contains(&block); BLOCK_FRAMES]).collect();
    Voices::One { is_other, sure_frames }
}

/// The blocks that have not been dropped, and how alike each pair is. A pair that does not count has zeros.
struct Rest {
    blocks: Vec<usize>,
    likeness: Array2<f32>,
    compared: Array2<f32>,
}

impl Rest {
    /// A block at the edge of a turn holds both voices, so those can go too.
    fn remove(&mut self, places: &[usize], with_edges: bool) {
        let is_near =
            |place: usize, gone: usize| self.blocks[place].abs_diff(self.blocks[gone]) <= usize::from(with_edges);
        let kept: Vec<usize> =
            (0..self.blocks.len()).filter(|&place| !places.iter().any(|&gone| is_near(place, gone))).collect();
        self.blocks = kept.iter().map(|&place| self.blocks[place]).collect();
        for pairs in [&mut self.likeness, &mut self.compared] {
            *pairs = pairs.select(Axis(0), &kept).select(Axis(1), &kept);
        }
    }
}

/// The run of blocks that is least like the others, and by how much. It is at most a fifth of them.
fn furthest_run(rest: &Rest) -> Option<(f32, Vec<usize>)> {
    let blocks = rest.blocks.len();
    let sides = [&rest.likeness, &rest.compared].map(|pairs| (pairs, pairs.sum_axis(Axis(1))));
    let gap = |run: &Range<usize>| {
        let [(across, among), (pairs_across, pairs_among)] = sides.each_ref().map(|(pairs, rows)| {
            let within = pairs.slice(s![run.clone(), run.clone()]).sum();
            let across = rows.slice(s![run.clone()]).sum() - within;
            (across, rows.sum() - within - 2.0 * across)
        });
        (among / pairs_among.max(1.0) - across / pairs_across.max(1.0)) * (run.len() as f32).sqrt()
    };
    let lengths = RUN_BLOCKS.filter(|length| 5 * length <= blocks);
    let runs = lengths.flat_map(|length| (0..=blocks - length).map(move |start| start..start + length));
    let opening =
        (5 * OPENING.len() <= blocks && rest.blocks[0] == 0).then(|| (OPENING_DOUBT * gap(&OPENING), OPENING));
    runs.map(|run| (gap(&run), run))
        .chain(opening)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(gap, run)| (gap, run.collect()))
}

/// The cosine between each pair of blocks' departures from the UBM, and 1 for each pair that counts.
fn compare(speech: &[SpeechBlock]) -> (Array2<f32>, Array2<f32>) {
    let blocks = speech.iter().map(SpeechBlock::frames).sum::<usize>().div_ceil(BLOCK_FRAMES);
    let (mut likeness, mut shared_sounds) = (Array2::zeros((blocks, blocks)), Array2::<f32>::zeros((blocks, blocks)));
    for (view, ubm) in UBMS.iter().enumerate() {
        let features = Cepstra::new(&FrontEndSettings::standard(), view).normalised(speech);
        let mut departures = Array2::zeros((blocks, ubm.mixtures() * ubm.dimension()));
        let mut sounds = Array2::zeros((blocks, ubm.mixtures()));
        for (block, frames) in features.axis_chunks_iter(Axis(0), BLOCK_FRAMES).enumerate() {
            let Statistics { counts, residuals, .. } = Statistics::collect(ubm, frames);
            sounds.row_mut(block).assign(&(&counts / counts.sum()).sqrt());
            let departure = (residuals / (counts + 0.5).sqrt().insert_axis(Axis(1))).into_flat();
            departures.row_mut(block).assign(&(&departure / departure.dot(&departure).sqrt()));
        }
        likeness.scaled_add(1.0 / UBMS.len() as f32, &departures.dot(&departures.t()));
        shared_sounds += &sounds.dot(&sounds.t());
    }

    // Neighbouring blocks share a word too.
    let are_apart = |(a, b): (usize, usize)| a.abs_diff(b) > 1;
    let mut shares: Vec<f32> =
        shared_sounds.indexed_iter().filter(|(pair, _)| are_apart(*pair)).map(|(_, &share)| share).collect();
    shares.sort_by(|a, b| b.total_cmp(a));
    let most_shared = shares.get((SAME_WORDS_SHARE * shares.len() as f32) as usize).copied().unwrap_or(0.0);
    (
        likeness,
        Array2::from_shape_fn((blocks, blocks), |pair| f32::from(are_apart(pair) && shared_sounds[pair] < most_shared)),
    )
}

/// The gap between the two sides of the best split, and the blocks on its smaller side.
fn furthest_group(Rest { blocks, likeness, compared }: &Rest) -> Option<(f32, Vec<usize>)> {
    let blocks = blocks.len();
    let mut best: Option<(f32, Array1<f32>)> = None;
    for seed in (0..blocks.saturating_sub(SEED_BLOCKS - 1)).step_by(2) {
        let mut group = Array1::from_shape_fn(blocks, |block| f32::from((seed..seed + SEED_BLOCKS).contains(&block)));
        for _ in 0..REFINEMENTS {
            let rest = 1.0 - &group;
            let smaller = if group.sum() < rest.sum() { &group } else { &rest };
            if smaller.sum() < FEWEST_BLOCKS {
                break;
            }
            let [to_group, to_rest] = [&group, &rest].map(|side| (likeness.dot(side), compared.dot(side)));
            let mean = |side: &Array1<f32>, (sums, counts): &(Array1<f32>, Array1<f32>)| {
                side.dot(sums) / side.dot(counts).max(1.0)
            };
            let (in_group, in_rest) = (mean(&group, &to_group), mean(&rest, &to_rest));
            let gap = (in_group + in_rest - 2.0 * mean(&rest, &to_group)) / (1.0 + CHANCE_BLOCKS / smaller.sum());
            if best.as_ref().is_none_or(|(best, _)| gap > *best) {
                best = Some((gap, smaller.clone()));
            }

            let [near_group, near_rest] =
                [to_group, to_rest].map(|(sums, counts)| sums / counts.mapv(|count| count.max(1.0)));
            let leaning = near_group - near_rest - (in_group - in_rest) / 2.0;
            // Turns last longer than a block, so neighbours have a say.
            let at = |block: usize| leaning.get(block).copied().unwrap_or(0.0);
            group = Array1::from_shape_fn(blocks, |n| f32::from(at(n.wrapping_sub(1)) + 1.3 * at(n) + at(n + 1) > 0.0));
        }
    }
    best.map(|(gap, group)| (gap, (0..blocks).filter(|&block| group[block] > 0.0).collect()))
}
