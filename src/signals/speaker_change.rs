//! Notices that someone else has taken over an accepted call, by Page's cumulative sum.
//!
//! A block's lead is how far it favours the claimed speaker over their cohort. A stranger's is about zero. Where the
//! engine also measures segments' similarities, which is surer but slow, the leads only say when to ask for those.

use super::signal::{Alert, CallSoFar, ScoredBlock, Signal};
use crate::decision::Reason;
use crate::features::BLOCK_FRAMES;

/// Evidence that is under this share of the caller's usual adds to the doubt, and any other takes from it.
const EXPECTED_SHARE: f32 = 0.55;
/// A cough or a burst of noise must not raise the alarm alone.
const MOST_STEP: f32 = 0.8;
/// The doubt from leads that raises the alarm, and the doubt that asks for similarities.
const MOST_DOUBT: f32 = 3.5;
const ASKING_DOUBT: f32 = 1.5;
/// The doubt from similarities that raises the alarm. It takes two segments or more.
const MOST_SEGMENT_DOUBT: f32 = 0.85;

/// Some pieces of evidence, and their sum.
#[derive(Clone, Copy, Default)]
struct Run {
    count: f32,
    sum: f32,
}

impl Run {
    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
    }
}

#[derive(Default)]
struct CumulativeSum {
    /// What is taken to be the caller's speech.
    trusted: Run,
    /// The speech since the doubt was last zero.
    doubted: Run,
    doubt: f32,
}

impl CumulativeSum {
    fn add(&mut self, evidence: f32) {
        let usual = (self.trusted.sum / self.trusted.count).max(f32::EPSILON);
        self.doubt = (self.doubt + (EXPECTED_SHARE - evidence / usual).min(MOST_STEP)).max(0.0);
        self.doubted.add(Run { count: 1.0, sum: evidence });
        if self.doubt == 0.0 {
            self.clear();
        }
    }

    fn clear(&mut self) {
        self.trusted.add(std::mem::take(&mut self.doubted));
        self.doubt = 0.0;
    }
}

#[derive(Default)]
pub struct SpeakerChange {
    /// It is absent before an accept, and after the one alert.
    leads: Option<CumulativeSum>,
    /// It is absent where the engine measures none.
    similarities: Option<CumulativeSum>,
    is_accepted: bool,
}

impl Signal for SpeakerChange {
    fn needs_segments(&self) -> bool {
        let both = self.leads.as_ref().zip(self.similarities.as_ref());
        both.is_some_and(|(leads, similarities)| leads.doubt > ASKING_DOUBT || similarities.doubt > 0.0)
    }

    fn observe(&mut self, _: CallSoFar, ScoredBlock { block, lead, segment_similarity }: ScoredBlock) -> Option<Alert> {
        if let Some(similarity) = segment_similarity.filter(|_| !self.is_accepted) {
            self.similarities.get_or_insert_default().trusted.add(Run { count: 1.0, sum: similarity });
        }
        let leads = self.leads.as_mut().filter(|_| block.frames() == BLOCK_FRAMES)?;
        leads.add(lead);
        let has_changed = match (&mut self.similarities, segment_similarity) {
            (None, _) => leads.doubt > MOST_DOUBT,
            (Some(_), None) => false,
            (Some(similarities), Some(similarity)) => {
                similarities.add(similarity);
                if similarities.doubt == 0.0 {
                    leads.clear();
                }
                similarities.doubt > MOST_SEGMENT_DOUBT
            }
        };
        self.leads.take_if(|_| has_changed).map(|_| Alert::SpeakerChange)
    }

    fn outlasts(&mut self, call: CallSoFar, verdict: Reason) -> bool {
        let trusted = Run { count: call.totals.frames as f32 / BLOCK_FRAMES as f32, sum: call.summed_lead() as f32 };
        self.leads = Some(CumulativeSum { trusted, ..Default::default() });
        self.is_accepted = verdict == Reason::Match;
        self.is_accepted
    }
}
