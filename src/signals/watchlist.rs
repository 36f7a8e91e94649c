//! Screens speech against known fraudsters.

use std::sync::Arc;

use statrs::statistics::Statistics;

use super::signal::{Answer, CallSoFar, Proposal, Signal, Verdict};
use crate::bundle::Bundle;
use crate::claim::{Claim, HeardVoice, Probe, VoiceList};
use crate::decision::{FalseAcceptRate, Reason, lead};
use crate::engine::Totals;
use crate::features::{BLOCK_FRAMES, SpeechBlock, duration_of};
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
/// More speech may raise a similarity by this much, divided by the root of the seconds heard so far.
const MOST_SIMILARITY_GAIN: f32 = 0.4;
/// A customer is not kept waiting for an entry whose similarity is this far under their own account's.
const CLAIMED_SIMILARITY_LEAD: f32 = 0.1;

pub type Watchlist = VoiceList<FraudsterId>;

/// A watchlist with at least one entry, and the rate of false alarms for the whole of it.
#[derive(Clone)]
pub struct Screening {
    list: Arc<Watchlist>,
    false_alarm_rate: f64,
}

pub enum Finding {
    Clear,
    /// One entry stands out, but is unlikely to become a hit.
    Near,
    /// More speech may make it a hit.
    Suspect,
    Hit(FraudsterId),
}

impl Screening {
    /// It is absent where there is nothing to screen for.
    pub fn new(list: Arc<Watchlist>, false_alarm_rate: Option<FalseAcceptRate>) -> Option<Self> {
        Some(Self { false_alarm_rate: false_alarm_rate.filter(|_| !list.is_empty())?.fraction(), list })
    }

    /// The entry whose voice an enrolment has.
    pub fn fraudster_in(&self, bundle: &Bundle, probe: &Probe) -> Option<FraudsterId> {
        match self
            .screen_by_network(bundle, probe.voice(), 0.0, None)
            .unwrap_or_else(|| self.screen_by_gmms(probe, None))
        {
            Finding::Hit(id) => Some(id),
            _ => None,
        }
    }

    /// With half the rate of false alarms, for speech after a decision, which may be screened many times.
    pub fn halved(&self) -> Self {
        Self { false_alarm_rate: self.false_alarm_rate / 2.0, ..self.clone() }
    }

    /// `totals` are those of `speech`, which may have a `claim`.
    pub fn screen(&self, bundle: &Bundle, speech: &[SpeechBlock], totals: &Totals, claim: Option<&Claim>) -> Finding {
        let voice = HeardVoice { embedding: &totals.embedding, condition: &totals.condition };
        let gain = MOST_SIMILARITY_GAIN / duration_of(totals.frames).as_secs_f32().sqrt();
        let by_gmms = || {
            let sketch = totals.sketch(&bundle.engine, speech);
            sketch.map_or(Finding::Clear, |sketch| {
                self.screen_by_gmms(&Probe::with_sketch(bundle, speech, sketch), claim)
            })
        };
        self.screen_by_network(bundle, voice, gain, claim.and_then(|claim| claim.similarity(voice.embedding)))
            .unwrap_or_else(by_gmms)
    }

    /// More speech may add up to `gain` to the similarity.
    fn screen_by_network(
        &self,
        bundle: &Bundle,
        voice: HeardVoice,
        gain: f32,
        claimed: Option<f32>,
    ) -> Option<Finding> {
        let nearest = self.list.most_similar(bundle, voice, self.false_alarm_rate / self.list.len() as f64)?;
        Some(match nearest.margin {
            0.0.. => Finding::Hit(nearest.id.clone()),
            margin if margin < -gain => Finding::Clear,
            _ if claimed > Some(nearest.similarity + CLAIMED_SIMILARITY_LEAD) => Finding::Near,
            _ => Finding::Suspect,
        })
    }

    fn screen_by_gmms(&self, probe: &Probe, claimed: Option<&Claim>) -> Finding {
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
        let margin_among = |contenders: usize| likeness.margin_at(self.false_alarm_rate / contenders as f64);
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
        match self.screening.screen(call.bundle, call.speech, call.totals, Some(call.claim)) {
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
