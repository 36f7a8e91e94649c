//! Recognises a recording that has been played at another speed or tempo, or through a room, noise and a codec.
//!
//! A frame's contour has a bit for each pair of neighbouring bands: whether the slope between them is over its recent
//! mean. That follows the harmonics, which noise and echoes hide last. A call is aligned with the known contours in
//! pieces of 80 ms, by dynamic programming. Someone who says the same words again keeps neither their pitch nor their timing.

use std::time::Duration;

use super::duration_of;
use super::spectrogram::{BANDS, Levels, SPEEDS, Spectrogram};
use crate::simd::vectorised;

/// Every second frame has a contour.
pub const CONTOUR_STEP: usize = 2;
/// Stored contours outlive bundles, so this must never change.
const MEAN_FRAMES: f32 = 20.0;
const BITS: usize = u32::BITS as usize;
const PIECE: usize = 4;
/// Only this share of the bits counts: those of clear slopes in bands that have just become loud.
const TRUSTED_SHARE: f32 = 0.4;
/// Scores are in twentieths of a bit. A piece gains where under 35% of its trusted bits differ.
const UNIT: i32 = 20;
const GAIN_PER_BIT: i32 = 7;
/// What it costs to begin anywhere in the known audio, and to gain or lose one contour between two pieces.
const JUMP: i32 = 60 * UNIT;
const BEND: i32 = 3 * UNIT;
/// A piece with fewer trusted bits is a pause, which may be up to twice as long in the known audio, or missing there.
const FEWEST_BITS: u32 = 10;

/// Follows how far each band is from its recent mean.
#[derive(Default)]
pub struct ContourTracker {
    /// The last frame's levels, and the mean.
    state: Option<[Levels; 2]>,
}

impl ContourTracker {
    #[inline(always)]
    pub fn push(&mut self, levels: Levels) -> Levels {
        let [last, mean] = self.state.get_or_insert([levels; 2]);
        let smoothed: Levels = std::array::from_fn(|band| 0.5 * (levels[band] + last[band]));
        *last = levels;
        *mean = std::array::from_fn(|band| mean[band] + (smoothed[band] - mean[band]) / MEAN_FRAMES);
        std::array::from_fn(|band| smoothed[band] - mean[band])
    }
}

#[inline(always)]
fn bits(is_set: impl Fn(usize) -> bool) -> u32 {
    const { assert!(BANDS == BITS + 1) };
    (0..BITS).fold(0, |bits, place| bits | u32::from(is_set(place)) << place)
}

#[inline(always)]
pub fn contour_of(deviations: &Levels) -> u32 {
    bits(|band| deviations[band + 1] > deviations[band])
}

/// How well some speech follows known audio.
pub struct Alignment {
    /// The bits that agree beyond what other speech gives, less the cost of each jump. It is zero for most fresh speech.
    pub score: f32,
    /// The mean size of the slopes. Clear speech scores higher, whether it is a copy or is said again.
    contrast: f32,
    pub speech: Duration,
}

impl Alignment {
    /// The score for each second and each unit of contrast, with the first jump given back.
    pub fn closeness(&self) -> f32 {
        (self.score + (JUMP / UNIT) as f32) / (self.speech.as_secs_f32() * self.contrast)
    }
}

struct Probe {
    contours: Vec<u32>,
    trusted: Vec<u32>,
    contrast: f32,
}

impl Probe {
    fn new(speech: &Spectrogram, speed: usize) -> Self {
        let mut tracker = ContourTracker::default();
        let all: Vec<Levels> = speech.levels(speed).into_iter().map(|levels| tracker.push(levels)).collect();
        let frames: Vec<(&Levels, bool)> =
            all.iter().zip(speech.is_loud.iter().copied()).step_by(CONTOUR_STEP).collect();
        let slope = |frame: &Levels, band: usize| (frame[band + 1] - frame[band]).abs();
        let trust = |frame: &Levels, band: usize| {
            slope(frame, band).sqrt() * (frame[band].max(frame[band + 1]) + 1.0).clamp(0.0, 2.0)
        };
        let loud = || {
            frames
                .iter()
                .filter(|(_, is_loud)| *is_loud)
                .flat_map(|&(frame, _)| (0..BITS).map(move |band| (frame, band)))
        };
        let mut trusts: Vec<f32> = loud().map(|(frame, band)| trust(frame, band)).collect();
        let place = ((1.0 - TRUSTED_SHARE) * trusts.len() as f32) as usize;
        let least = if trusts.is_empty() { 0.0 } else { *trusts.select_nth_unstable_by(place, f32::total_cmp).1 };
        Self {
            contours: frames.iter().map(|(frame, _)| contour_of(frame)).collect(),
            trusted: frames
                .iter()
                .map(|&(frame, is_loud)| bits(|band| is_loud && trust(frame, band) > least))
                .collect(),
            contrast: loud().map(|(frame, band)| slope(frame, band)).sum::<f32>() / trusts.len() as f32,
        }
    }

    /// The score of the best path. `scores[REACH + n]` is that of the best one whose latest piece lies at `known[n]`.
    fn align(&self, known: &[u32]) -> i32 {
        const REACH: usize = 2 * PIECE;
        let places = (known.len() + 1).saturating_sub(PIECE);
        let [mut scores, mut next] = [(); 2].map(|()| vec![-JUMP; REACH + places]);
        let mut best = 0;
        let pieces = self.contours.as_chunks::<PIECE>().0.iter().zip(self.trusted.as_chunks::<PIECE>().0);
        for (contours, trusted) in pieces.filter(|_| places > 0) {
            let count: u32 = trusted.iter().map(|bits| bits.count_ones()).sum();
            let (advances, bend) = if count < FEWEST_BITS { (0..=REACH, 0) } else { (PIECE - 1..=PIECE + 1, BEND) };
            best = vectorised(
                #[inline(always)]
                || {
                    let next = &mut next[REACH..];
                    next.fill(best - JUMP);
                    for advance in advances {
                        let cost = bend * advance.abs_diff(PIECE) as i32;
                        for (score, earlier) in next.iter_mut().zip(&scores[REACH - advance..]) {
                            *score = (*score).max(earlier - cost);
                        }
                    }
                    let known: [&[u32]; PIECE] = std::array::from_fn(|n| &known[n..][..next.len()]);
                    let mut best = best;
                    for place in 0..next.len() {
                        let differing: u32 =
                            (0..PIECE).map(|n| ((known[n][place] ^ contours[n]) & trusted[n]).count_ones()).sum();
                        next[place] += GAIN_PER_BIT * count as i32 - UNIT * differing as i32;
                        best = best.max(next[place]);
                    }
                    best
                },
            );
            std::mem::swap(&mut scores, &mut next);
        }
        best
    }
}

/// The best alignment of `speech` with any of the `known` runs of contours, at any speed.
pub fn align(speech: &Spectrogram, known: &[&[u32]]) -> Alignment {
    let (known, probes) =
        (known.concat(), std::array::from_fn::<_, { SPEEDS.len() }, _>(|speed| Probe::new(speech, speed)));
    let score = probes.iter().map(|probe| probe.align(&known)).max().unwrap_or_default() as f32 / UNIT as f32;
    let speech = duration_of(speech.is_loud.iter().filter(|&&is_loud| is_loud).count());
    Alignment { score, contrast: probes[0].contrast, speech }
}
