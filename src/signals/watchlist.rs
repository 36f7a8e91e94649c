//! Screens speech against known fraudsters.

use std::sync::Arc;

use statrs::statistics::Statistics;

use super::signal::{Answer, CallSoFar, Proposal, Signal, Verdict};
use crate::claim::{Claim, Probe, VoiceList};
use crate::decision::{FalseAcceptRate, Reason, lead};
use crate::features::BLOCK_FRAMES;
use crate::ids::FraudsterId;

pub const MOST_FRAUDSTERS: usize = 500;
/// Speech that favours the claimed speaker far more than the nearest entry is not that entry's. The share leaves
/// room for a fraudster who claims an account that they enrolled themselves.
const LEAST_SHARE_OF_CLAIMED_LEAD: f64 = 0.5;
/// A score this far short of what a list of one would need is worth more speech.
const SUSPECT_NATS: f32 = 1.0;
/// An entry that stands far clear of all but this many has only those for rivals, however long the list.
const RIVALS: usize = 10;
/// How far, in standard deviations of the other entries' rough scores. Strangers seldom reach the second.
const SUSPECT_GAP: f32 = 2.5;
const CLEAR_GAP: f32 = 4.5;
/// A suspect is heard for this much more speech between screenings.
const FRAMES_BETWEEN_SCREENINGS: usize = 4 * BLOCK_FRAMES;

pub type Watchlist = VoiceList<FraudsterId>;

/// A watchlist with at least one entry, and the rate of false alarms for the whole of it.
#[derive(Clone)]
pub struct Screening {
    list: Arc<Watchlist>,
    false_alarm_rate: FalseAcceptRate,
}

enum Finding {
    Clear,
    /// One entry stands out, or is favoured on a list too short to show that, but its score is low.
    Near,
    /// More speech may make it a hit.
    Suspect,
    Hit(FraudsterId),
}

impl Screening {
    /// It is absent where there is nothing to screen for.
    pub fn new(list: Arc<Watchlist>, false_alarm_rate: Option<FalseAcceptRate>) -> Option<Self> {
        Some(Self { false_alarm_rate: false_alarm_rate.filter(|_| !list.is_empty())?, list })
    }

    /// The entry whose voice an enrolment has.
    pub fn fraudster_in(&self, probe: &Probe) -> Option<FraudsterId> {
        match self.screen(probe, None) {
            Finding::Hit(id) => Some(id),
            _ => None,
        }
    }

    fn screen(&self, probe: &Probe, claimed: Option<&Claim>) -> Finding {
        let scored = self.list.ranked(probe);
        let (nearest, entry) = scored[0];
        if let Some(claimed) = claimed {
            let mut scores: Vec<f64> =
                claimed.voiceprints().iter().map(|member| probe.rough_score(member).into()).collect();
            let claimed_lead = lead(&scores);
            scores[0] = nearest.into();
            if lead(&scores) < LEAST_SHARE_OF_CLAIMED_LEAD * claimed_lead {
                return Finding::Clear;
            }
        }

        let likeness = self.list.likeness(entry, probe);
        let margin_among = |contenders: usize| likeness.margin_at(self.false_alarm_rate.fraction() / contenders as f64);
        let spread = scored[1..].iter().map(|other| f64::from(other.0)).std_dev() as f32;
        let gap = scored.get(RIVALS).map_or(f32::INFINITY, |other| (nearest - other.0) / spread);
        // Each contender gets its share of the rate.
        let contenders = if gap >= CLEAR_GAP { scored.len().min(RIVALS) } else { scored.len() };
        if margin_among(contenders) >= 0.0 {
            Finding::Hit(entry.id.clone())
        } else if gap >= SUSPECT_GAP && margin_among(1) >= -SUSPECT_NATS {
            Finding::Suspect
        } else if gap >= SUSPECT_GAP && (gap.is_finite() || likeness.log_likelihood_ratio() > 0.0) {
            Finding::Near
        } else {
            Finding::Clear
        }
    }
}

pub struct WatchlistSignal {
    screening: Screening,
    /// The call is not screened again before it has this many frames.
    next_screening: usize,
}

impl WatchlistSignal {
    pub fn new(screening: Screening) -> Self {
        Self { screening, next_screening: 0 }
    }
}

impl Signal for WatchlistSignal {
    fn review(&mut self, call: CallSoFar, proposal: Proposal) -> Answer {
        if proposal.reason == Reason::NotEnoughSpeech {
            return Answer::Pass;
        }
        if proposal.can_wait && call.totals.frames < self.next_screening {
            return Answer::Wait;
        }
        let Some(probe) = call.probe() else { return Answer::Pass };
        match self.screening.screen(&probe, Some(call.claim)) {
            Finding::Hit(id) => Answer::Veto(Verdict { fraudster: Some(id), ..Reason::Watchlist.into() }),
            Finding::Clear => Answer::Pass,
            // A weak likeness does not keep a customer waiting, but a caller who has not matched loses nothing by it.
            Finding::Near if proposal.reason == Reason::Match => Answer::Pass,
            Finding::Near | Finding::Suspect => {
                self.next_screening = call.totals.frames + FRAMES_BETWEEN_SCREENINGS;
                Answer::Wait
            }
        }
    }
}
