//! Tells the caller's voice from a quieter one, such as the agent's echo or a television, by its level.
//!
//! A voice's level is the usual level of its loudest frame in a second.

use super::detector::Verdict;

/// Most of a speaker's syllables peak within this much of their level, and few of a voice 15 dB down do.
const MARGIN_DB: f32 = 12.0;
/// A frame is the caller's if it is at most this many frames before or after one that is within the margin.
const ONSET_FRAMES: usize = 10;
const TAIL_FRAMES: usize = 20;
/// So is a frame in a gap of up to this length between two such. It must be within the detector's look-ahead.
pub const BRIDGED_FRAMES: usize = 45;

/// The steps of speech over which the level follows a louder voice, and a quieter one.
const RISE_STEPS: f32 = 15.0;
const FALL_STEPS: f32 = 60.0;
/// The steps over which all speech is averaged, so that a quiet voice's loudest words do not pull the level down.
const RECENT_STEPS: f32 = 20.0;
/// The level holds for this long after the caller's last word, once it rests on [`SURE_STEPS`] of their speech.
/// Until then the hold grows with the square of that speech, so that one loud word silences nobody for long.
const HOLD_STEPS: usize = 320;
const SURE_STEPS: usize = 36;
/// The level then sinks by this much a step, until a voice is heard.
const RELEASE_DB: f32 = 0.3;

/// A whole recording has a peak for each run of this many speech frames.
const PEAK_FRAMES: usize = 70;
/// Its caller is the loudest voice that has this share of the peaks, or this many.
const LEAST_SHARE: f32 = 0.2;
const ENOUGH_PEAKS: usize = 8;
/// More speech frames than this with none within the margin are another voice's turn, not the ends of words.
const LONGEST_QUIET_FRAMES: usize = 45;
/// Such a turn is left out, but for this many frames at each end.
const EDGE_FRAMES: usize = 3;

/// The caller's level in a live stream, learnt as they speak.
pub struct Foreground {
    level_db: f32,
    recent_db: f32,
    /// How many steps of the caller's speech the level rests on.
    heard_steps: usize,
    hold_steps: usize,
}

impl Foreground {
    pub fn new() -> Self {
        Self { level_db: f32::MIN, recent_db: 0.0, heard_steps: 0, hold_steps: 0 }
    }

    pub fn level_db(&self) -> f32 {
        self.level_db
    }

    /// Passes one step, with its peak if it holds speech in any voice.
    pub fn advance(&mut self, speech_peak_db: Option<f32>) {
        match self.hold_steps.checked_sub(1) {
            Some(left) => self.hold_steps = left,
            None => self.level_db -= RELEASE_DB,
        }
        let Some(peak_db) = speech_peak_db else { return };
        if self.heard_steps == 0 {
            (self.level_db, self.recent_db) = (peak_db, peak_db);
        }
        self.recent_db += (peak_db - self.recent_db) / RECENT_STEPS;
        if peak_db.min(self.recent_db) > self.level_db - MARGIN_DB {
            self.heard_steps += 1;
            let memory = if peak_db > self.level_db { RISE_STEPS } else { FALL_STEPS };
            self.level_db += (peak_db - self.level_db) / memory.min(self.heard_steps as f32);
            self.hold_steps = HOLD_STEPS * self.heard_steps.min(SURE_STEPS).pow(2) / SURE_STEPS.pow(2);
        }
    }

    /// Whether the frame at `frame` in `levels_db` belongs to the caller's turn.
    pub fn includes(&self, levels_db: &[f32], frame: usize) -> bool {
        let is_loud = |&level_db: &f32| level_db > self.level_db - MARGIN_DB;
        let since = levels_db[..=frame].iter().rev().take(BRIDGED_FRAMES).position(is_loud).unwrap_or(BRIDGED_FRAMES);
        since <= TAIL_FRAMES
            || levels_db[frame..].iter().take(1 + ONSET_FRAMES.max(BRIDGED_FRAMES - since)).any(is_loud)
    }
}

/// Whether each frame of a whole recording is speech in its loudest voice, given the speech in all voices.
pub fn loudest_voice(verdicts: &[Verdict]) -> Vec<bool> {
    let mut mask: Vec<bool> = verdicts.iter().map(Option::is_some).collect();
    let Some(caller_db) = loudest_level_db(verdicts) else { return mask };
    let mut start = 0;
    for quiet in verdicts.split(|verdict| verdict.is_some_and(|level_db| level_db > caller_db - MARGIN_DB)) {
        let end = start + quiet.len();
        if quiet.iter().flatten().count() > LONGEST_QUIET_FRAMES {
            mask[start + EDGE_FRAMES..end - EDGE_FRAMES].fill(false);
        }
        start = end + 1;
    }
    mask
}

fn loudest_level_db(verdicts: &[Verdict]) -> Option<f32> {
    let levels_db: Vec<f32> = verdicts.iter().flatten().copied().collect();
    let peak_db = |run: &[f32]| run.iter().copied().fold(f32::MIN, f32::max);
    let mut peaks_db: Vec<f32> = levels_db.chunks(PEAK_FRAMES).map(peak_db).collect();
    peaks_db.sort_by(|a, b| b.total_cmp(a));
    let loud_db = peaks_db.get(ENOUGH_PEAKS.min((LEAST_SHARE * peaks_db.len() as f32) as usize))?;
    let own = peaks_db.partition_point(|&peak_db| peak_db > loud_db - MARGIN_DB);
    Some(peaks_db[own / 2])
}
