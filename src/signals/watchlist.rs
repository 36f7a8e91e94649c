//! Screens speech against known fraudsters.
//!
//! A rough score, one product for each entry, finds the nearest. That one is then judged as if the caller had
//! claimed to be them, so the false-alarm rate rests on the same calibration as the false-accept rate.

use std::sync::{Arc, OnceLock};

use statrs::statistics::Statistics;

use super::signal::{Answer, CallSoFar, Proposal, Signal, Verdict};
use crate::bundle::{Bundle, Voiceprint};
use crate::claim::{Claim, OwnPool};
use crate::decision::{FalseAcceptRate, Policy, Reason, lead};
use crate::engine::SpeakerModel;
use crate::engine::network::Centre;
use crate::features::{BLOCK_FRAMES, SpeechBlock};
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

struct Entry {
    id: FraudsterId,
    voiceprint: Arc<Voiceprint>,
    claim: OnceLock<Claim>,
}

#[derive(Default)]
pub struct Watchlist {
    entries: Vec<Entry>,
    own: Arc<OwnPool>,
}

impl Watchlist {
    pub fn new(entries: impl IntoIterator<Item = (FraudsterId, Arc<Voiceprint>)>, own: Arc<OwnPool>) -> Self {
        let entries = entries.into_iter().map(|(id, voiceprint)| Entry { id, voiceprint, claim: OnceLock::new() });
        Self { entries: entries.collect(), own }
    }
}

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
        Some(Self { false_alarm_rate: false_alarm_rate.filter(|_| !list.entries.is_empty())?, list })
    }

    /// The entry whose voice an enrolment's `speech` has. A `known` model of that speech saves the engine's slow work.
    pub fn fraudster_in(
        &self,
        bundle: &Bundle,
        speech: &[SpeechBlock],
        known: Option<&SpeakerModel>,
    ) -> Option<FraudsterId> {
        let speech = &speech[..speech.len().min(Policy::MOST_BLOCKS)];
        match self.screen(bundle, speech, &bundle.engine.sketch(speech, known).ok()?, None) {
            Finding::Hit(id) => Some(id),
            _ => None,
        }
    }

    fn screen(
        &self,
        bundle: &Bundle,
        speech: &[SpeechBlock],
        sketch: &SpeakerModel,
        claimed: Option<&Claim>,
    ) -> Finding {
        let rough = |Voiceprint { model, .. }: &Voiceprint| match bundle.decider.fusion {
            // A bundle's pool has no embeddings, so its members count as perfect strangers.
            Some(_) if !sketch.embedding.is_empty() => {
                sketch.embedding.similarity(&model.embedding, &Centre::default()).unwrap_or_default()
            }
            _ => sketch.cross_scores(model)[0],
        };
        let mut scored: Vec<_> = self.list.entries.iter().map(|entry| (rough(&entry.voiceprint), entry)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (nearest, Entry { id, voiceprint, claim }) = scored[0];
        if let Some(claimed) = claimed {
            let mut scores: Vec<f64> = claimed.voiceprints().iter().map(|member| rough(member).into()).collect();
            let claimed_lead = lead(&scores);
            scores[0] = nearest.into();
            if lead(&scores) < LEAST_SHARE_OF_CLAIMED_LEAD * claimed_lead {
                return Finding::Clear;
            }
        }

        let claim = claim.get_or_init(|| self.list.own.claim(bundle, None, voiceprint));
        let totals = bundle.engine.score_quickly(&claim.models(), speech, Some(sketch));
        let look_among = |contenders: usize| {
            let rate = self.false_alarm_rate.fraction() / contenders as f64;
            claim.judge(bundle, Policy::default()).for_alarms_at(rate).assess(&claim.evidence(&totals))
        };
        let margin_among = |contenders: usize| {
            let look = look_among(contenders);
            look.scores.log_likelihood_ratio - look.threshold
        };
        let spread = scored[1..].iter().map(|other| f64::from(other.0)).std_dev() as f32;
        let gap = scored.get(RIVALS).map_or(f32::INFINITY, |other| (nearest - other.0) / spread);
        // Each contender gets its share of the rate.
        let contenders = if gap >= CLEAR_GAP { scored.len().min(RIVALS) } else { scored.len() };
        if margin_among(contenders) >= 0.0 {
            Finding::Hit(id.clone())
        } else if gap >= SUSPECT_GAP && margin_among(1) >= -SUSPECT_NATS {
            Finding::Suspect
        } else if gap >= SUSPECT_GAP && (gap.is_finite() || look_among(1).scores.log_likelihood_ratio > 0.0) {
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
        let Ok(sketch) = call.totals.sketch(&call.bundle.engine, call.speech) else { return Answer::Pass };
        match self.screening.screen(call.bundle, call.speech, &sketch, Some(call.claim)) {
            Finding::Hit(id) => Answer::Veto(Verdict { reason: Reason::Watchlist, fraudster: Some(id) }),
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
