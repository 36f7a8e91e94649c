//! Tells speech from silence, noise, tones and music.
//!
//! A small network judges each tenth of a second by the second around it. Within what it passes,
//! a frame is speech if it is loud enough, is no tone, and is not of a voice far below the caller's.

use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use serde::Deserialize;

use super::cues::{CueTracker, FRAME_CUES, FrameCues, SHAPE_CUES};
use super::foreground::{BRIDGED_FRAMES, Foreground, loudest_voice};
use super::spectrum::{Framer, Spectrum};
use crate::simd::{LANES, Simd, SimdBase, add_scaled, best_level, dispatch, f32x16, load};

/// Frames judged together.
const STEP: usize = 10;
/// Frames on each side of a step that the network sees.
const REACH: usize = 45;
const _: () = assert!(BRIDGED_FRAMES <= REACH);
/// Frames before a step in which to look for the noise floor.
const FLOOR_REACH: usize = 200;
const WINDOW_CUES: usize = FRAME_CUES + 4;

const QUIETEST_PEAK_DB: f32 = -66.0;
const RANGE_DB: f32 = 32.0;
const ABOVE_FLOOR_DB: f32 = 4.0;
/// The network's log odds add up within these bounds, so a speech-like bar of music does not pass.
const TRUST: RangeInclusive<f32> = -40.0..=10.0;
/// A tone lasts this many frames, and its edges splash as far again.
const TONE_FRAMES: usize = 3;

/// Fitted by `assets/fitting/speech_detector.py`.
static NETWORK: LazyLock<Network> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../assets/speech-detector.json")).expect("the asset is valid")
});

#[derive(Deserialize)]
struct Network {
    #[serde(deserialize_with = "side_by_side")]
    units: Vec<Units>,
    bias: f32,
}

/// A hidden unit in each lane.
#[derive(Default)]
struct Units {
    weights: [[f32; LANES]; WINDOW_CUES],
    biases: [f32; LANES],
    outputs: [f32; LANES],
}

fn side_by_side<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Units>, D::Error> {
    #[derive(Deserialize)]
    struct Unit {
        weights: [f32; WINDOW_CUES],
        bias: f32,
        output: f32,
    }
    let lanes = |some: &[Unit]| {
        let mut units = Units::default();
        for (lane, unit) in some.iter().enumerate() {
            units.weights.iter_mut().zip(unit.weights).for_each(|(lanes, weight)| lanes[lane] = weight);
            (units.biases[lane], units.outputs[lane]) = (unit.bias, unit.output);
        }
        units
    };
    Ok(Vec::deserialize(deserializer)?.chunks(LANES).map(lanes).collect())
}

impl Network {
    #[inline(always)]
    fn log_odds<S: Simd>(&self, simd: S, cues: &[f32; WINDOW_CUES]) -> f32 {
        let mut log_odds = self.bias;
        for units in &self.units {
            let mut sums = load(simd, &units.biases, 0);
            for (weights, &cue) in units.weights.iter().zip(cues) {
                sums += load(simd, weights, 0) * cue;
            }
            log_odds += (sums.max(0.0) * load(simd, &units.outputs, 0)).reduce_sum();
        }
        log_odds
    }
}

/// A frame's level in dBFS, if it is the caller's speech.
pub type Verdict = Option<f32>;

pub struct SpeechDetector {
    tracker: CueTracker,
    /// From [`REACH`] before the next step.
    frames: Vec<FrameCues>,
    /// From [`FLOOR_REACH`] before it.
    levels_db: Vec<f32>,
    /// How many of `frames` have their verdict.
    judged: usize,
    /// Absent where every voice counts.
    foreground: Option<Foreground>,
    trust: f32,
    /// Where the cues of each step are wanted, for fitting the network.
    recorded: Option<Vec<Option<[f32; WINDOW_CUES]>>>,
}

impl SpeechDetector {
    pub fn new() -> Self {
        Self {
            tracker: CueTracker::new(),
            frames: Vec::new(),
            levels_db: Vec::new(),
            judged: 0,
            foreground: Some(Foreground::new()),
            trust: -10.0,
            recorded: None,
        }
    }

    /// Gives `verdict` for earlier frames, in order, once enough has followed them.
    pub fn push(&mut self, spectrum: &Spectrum, verdict: impl FnMut(Verdict)) {
        let cues = self.tracker.push(spectrum);
        self.levels_db.push(cues.level_db);
        self.frames.push(cues);
        if self.frames.len() == self.judged + STEP + REACH {
            self.judge_step(verdict);
        }
    }

    pub fn finish(&mut self, mut verdict: impl FnMut(Verdict)) {
        while self.judged < self.frames.len() {
            self.judge_step(&mut verdict);
        }
    }

    fn judge_step(&mut self, verdict: impl FnMut(Verdict)) {
        let step = self.judged..(self.judged + STEP).min(self.frames.len());
        let mut verdicts = [None; STEP];
        dispatch!(best_level(), simd => self.judge(simd, step.clone(), &mut verdicts));
        verdicts.into_iter().take(step.len()).for_each(verdict);

        let unjudged = self.frames.len() - step.end;
        self.frames.drain(..step.end.saturating_sub(REACH));
        self.levels_db.drain(..self.levels_db.len().saturating_sub(unjudged + FLOOR_REACH));
        self.judged = self.frames.len() - unjudged;
    }

    #[inline(always)]
    fn judge<S: Simd>(&mut self, simd: S, step: Range<usize>, verdicts: &mut [Verdict; STEP]) {
        let (frames, levels_db) = (&self.frames, &self.levels_db[self.levels_db.len() - self.frames.len()..]);
        let peak_db = highest(simd, levels_db);
        let floor_db = noise_floor_db(simd, &self.levels_db);
        let caller_db = self.foreground.as_ref().map_or(f32::MIN, Foreground::level_db);
        let gate_db = (peak_db.max(caller_db) - RANGE_DB).max(floor_db + ABOVE_FLOOR_DB);

        let (mut cues, mut is_speech) = (None, false);
        if peak_db > QUIETEST_PEAK_DB && frames[step.clone()].iter().any(|frame| frame.level_db > gate_db) {
            let log_odds = NETWORK.log_odds(simd, cues.insert(window_cues(frames, peak_db, floor_db)));
            self.trust = (self.trust + log_odds).clamp(*TRUST.start(), *TRUST.end());
            is_speech = self.trust > 0.0 && log_odds > 0.0;
        }
        self.foreground.iter_mut().for_each(|foreground| foreground.advance(is_speech.then_some(peak_db)));
        self.recorded.iter_mut().for_each(|recorded| recorded.push(cues));
        for (verdict, frame) in verdicts.iter_mut().zip(step) {
            let is_callers = || self.foreground.as_ref().is_none_or(|caller| caller.includes(levels_db, frame));
            let is_heard = is_speech && levels_db[frame] > gate_db && is_callers();
            *verdict = (is_heard && !is_near_tone(frames, frame)).then_some(levels_db[frame]);
        }
    }
}

/// How many frames must have come before the first `frames` have their verdict.
pub fn frames_needed_to_judge(frames: usize) -> usize {
    frames.next_multiple_of(STEP) + REACH
}

/// The count of frames, past `frames`, at which more verdicts come.
pub fn next_judgement_after(frames: usize) -> usize {
    frames_needed_to_judge(frames.saturating_sub(REACH) + 1)
}

#[inline(always)]
fn highest<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (vectors, rest) = values.as_chunks::<LANES>();
    let mut highest = f32x16::splat(simd, f32::MIN);
    for &vector in vectors {
        highest = highest.max(vector);
    }
    rest.iter().copied().fold(highest.reduce_max(), f32::max)
}

/// The lowest mean of three frames in a row.
#[inline(always)]
fn noise_floor_db<S: Simd>(simd: S, levels_db: &[f32]) -> f32 {
    let mut depths = [0.0; FLOOR_REACH + STEP + REACH];
    for (depth, [a, b, c]) in depths.iter_mut().zip(levels_db.array_windows()) {
        *depth = -(a + b + c);
    }
    if levels_db.len() < 3 { 0.0 } else { -highest(simd, &depths[..levels_db.len() - 2]) / 3.0 }
}

fn is_near_tone(frames: &[FrameCues], frame: usize) -> bool {
    let reach = 2 * TONE_FRAMES - 1;
    let near = &frames[frame.saturating_sub(reach)..(frame + reach + 1).min(frames.len())];
    near.windows(TONE_FRAMES).any(|run| run.iter().all(|frame| frame.is_tone))
}

/// The loud frames' mean cues, and how the level moves.
#[inline(always)]
fn window_cues(window: &[FrameCues], peak_db: f32, floor_db: f32) -> [f32; WINDOW_CUES] {
    const SHAPE: usize = FRAME_CUES - SHAPE_CUES;
    let (mut sums, mut shape_squares) = ([0.0; FRAME_CUES], [0.0; SHAPE_CUES]);
    let (mut loud, mut depth, mut depth_squared) = (0.0, 0.0, 0.0);
    for frame in window {
        let below_peak_db = (peak_db - frame.level_db).min(30.0);
        depth += below_peak_db;
        depth_squared += below_peak_db * below_peak_db;
        if below_peak_db < 15.0 {
            loud += 1.0;
            add_scaled(&mut sums, 1.0, &frame.values);
            shape_squares.iter_mut().zip(&frame.values[SHAPE..]).for_each(|(square, value)| *square += value * value);
        }
    }
    let frames = window.len() as f32;
    let spread = |square: f32, mean: f32| (square - mean * mean).max(0.0).sqrt();
    let mut cues = [0.0; WINDOW_CUES];
    add_scaled(&mut cues, 1.0 / loud, &sums);
    for (cue, square) in cues[SHAPE..].iter_mut().zip(shape_squares) {
        *cue = spread(square / loud, *cue);
    }
    cues[FRAME_CUES..].copy_from_slice(&[
        loud / frames,
        depth / frames,
        spread(depth_squared / frames, depth / frames),
        (peak_db - floor_db).min(30.0),
    ]);
    cues
}

fn judge_all(detector: &mut SpeechDetector, samples: &[f32]) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    Framer::new().push(samples, |spectrum| detector.push(spectrum, |verdict| verdicts.push(verdict)));
    detector.finish(|verdict| verdicts.push(verdict));
    verdicts
}

/// Whether each frame of a recording is speech, as it would be judged in a live call.
pub fn speech_mask(samples: &[f32]) -> Vec<bool> {
    judge_all(&mut SpeechDetector::new(), samples).iter().map(Option::is_some).collect()
}

/// Whether each frame of a recording is speech in its loudest voice. A quieter one is left out even if it comes first.
pub fn foreground_mask(samples: &[f32]) -> Vec<bool> {
    loudest_voice(&judge_all(&mut SpeechDetector { foreground: None, ..SpeechDetector::new() }, samples))
}

/// The network's input at each tenth of a second of a recording, where there is anything to hear.
pub fn speech_cues(samples: &[f32]) -> Vec<Option<[f32; WINDOW_CUES]>> {
    let mut detector = SpeechDetector { recorded: Some(Vec::new()), ..SpeechDetector::new() };
    judge_all(&mut detector, samples);
    detector.recorded.unwrap_or_default()
}
