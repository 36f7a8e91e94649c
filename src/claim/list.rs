//! Finds whose voice some speech is, among a list of them.
//!
//! A rough score, one product for each entry, finds the nearest. That one is then judged as if the speech had
//! claimed to be theirs, so a rate of false alarms rests on the same calibration as the false-accept rate.

use std::sync::{Arc, OnceLock};

use super::claimed::Claim;
use super::pool::OwnPool;
use super::similarity::{Background, HeardVoice};
use crate::bundle::{Bundle, Voiceprint};
use crate::decision::{Evidence, Policy};
use crate::engine::SpeakerModel;
use crate::engine::network::Centre;
use crate::features::SpeechBlock;

/// The GMMs' thresholds allow for lines that they cannot see. Where a miss is worse than a false alarm, and the engine
/// has no surer measure, this many nats are taken off.
const GMM_LEEWAY: f32 = 1.5;
/// A voice that is like many entries owes that to something else, such as a script. So the nearest must lead all but
/// a few, who may be the same person.
const SAME_PERSON_ENTRIES: usize = 5;
const LEAST_LEAD: f32 = 0.2;

/// Speech whose owner is sought.
pub struct Probe<'a> {
    bundle: &'a Bundle,
    speech: &'a [SpeechBlock],
    sketch: SpeakerModel,
}

impl<'a> Probe<'a> {
    /// For speech of which there is a `sketch`, or a whole model. Only as much as a call could have is used.
    pub fn with_sketch(bundle: &'a Bundle, speech: &'a [SpeechBlock], sketch: SpeakerModel) -> Self {
        Self { bundle, speech: as_a_call(speech), sketch }
    }

    /// A `known` model of the speech saves the engine's slow work, which is otherwise done here and now.
    pub fn new(bundle: &'a Bundle, speech: &'a [SpeechBlock], known: Option<&SpeakerModel>) -> Option<Self> {
        Some(Self::with_sketch(bundle, speech, bundle.engine.sketch(as_a_call(speech), known).ok()?))
    }

    pub fn voice(&self) -> HeardVoice<'_> {
        HeardVoice { embedding: &self.sketch.embedding, condition: &self.sketch.condition }
    }

    pub fn rough_score(&self, Voiceprint { model, .. }: &Voiceprint) -> f32 {
        match self.bundle.decider.fusion {
            // A bundle's pool has no embeddings, so its members count as perfect strangers.
            Some(_) if !self.sketch.embedding.is_empty() => {
                self.sketch.embedding.similarity(&model.embedding, &Centre::default()).unwrap_or_default()
            }
            _ => self.sketch.cross_scores(model)[0],
        }
    }

    pub fn likeness(&self, claim: &'a Claim) -> Likeness<'a> {
        let totals = self.bundle.engine.score_quickly(&claim.models(), self.speech, Some(&self.sketch));
        Likeness::new(self.bundle, claim, claim.evidence(&totals))
    }
}

fn as_a_call(speech: &[SpeechBlock]) -> &[SpeechBlock] {
    &speech[..speech.len().min(Policy::MOST_BLOCKS)]
}

/// How like one person's voice some speech is.
pub struct Likeness<'a> {
    bundle: &'a Bundle,
    claim: &'a Claim,
    evidence: Evidence,
}

impl<'a> Likeness<'a> {
    pub fn new(bundle: &'a Bundle, claim: &'a Claim, evidence: Evidence) -> Self {
        Self { bundle, claim, evidence }
    }

    pub fn log_likelihood_ratio(&self) -> f32 {
        self.claim.judge(self.bundle, Policy::default()).assess(&self.evidence).scores.log_likelihood_ratio
    }

    /// Whether the two were heard on different lines, by the GMMs alone.
    pub fn is_blinded_by_line(&self) -> bool {
        self.evidence.similarity.is_none() && self.evidence.line_distance > self.bundle.decider.most_line_distance
    }

    /// How far the score is above the one that this `rate` of strangers reach, in nats.
    pub fn margin_at(&self, rate: f64) -> f32 {
        let look = self.claim.judge(self.bundle, Policy::default()).for_alarms_at(rate).assess(&self.evidence);
        look.scores.log_likelihood_ratio - look.threshold
    }

    /// As [`Self::margin_at`], with this many times the GMMs' leeway.
    pub fn keen_margin_at(&self, rate: f64, leeways: f32) -> f32 {
        self.margin_at(rate) + if self.evidence.similarity.is_none() { leeways * GMM_LEEWAY } else { 0.0 }
    }
}

pub struct Entry<Id> {
    pub id: Id,
    pub voiceprint: Arc<Voiceprint>,
    claim: OnceLock<Claim>,
}

pub struct MostSimilar<'a, Id> {
    pub id: &'a Id,
    pub similarity: f32,
    /// From zero up, it is the entry's voice.
    pub margin: f32,
}

pub struct VoiceList<Id> {
    entries: Vec<Entry<Id>>,
    own: Arc<OwnPool>,
    background: Background,
}

impl<Id> Default for VoiceList<Id> {
    fn default() -> Self {
        Self::new([], Arc::default())
    }
}

impl<Id> VoiceList<Id> {
    /// The entries' cohorts draw on the `own` speakers.
    pub fn new(entries: impl IntoIterator<Item = (Id, Arc<Voiceprint>)>, own: Arc<OwnPool>) -> Self {
        let entries = entries.into_iter().map(|(id, voiceprint)| Entry { id, voiceprint, claim: OnceLock::new() });
        Self { entries: entries.collect(), background: Background::of(&own), own }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn entries(&self) -> &[Entry<Id>] {
        &self.entries
    }

    /// The entry that a network finds most like `voice`, judged so that this `rate` of strangers reach each entry's
    /// threshold. It is absent where there is no network to go by.
    pub fn most_similar(&self, bundle: &Bundle, voice: HeardVoice, rate: f64) -> Option<MostSimilar<'_, Id>> {
        let similarity = |voiceprint: &Voiceprint| self.background.similarity(voice, &voiceprint.model);
        let scored = self.entries.iter().filter_map(|entry| Some((similarity(&entry.voiceprint)?, entry)));
        let mut scored: Vec<(f32, &Entry<Id>)> = scored.collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let &(similarity, entry) = scored.first()?;
        let margin = self.background.margin(bundle, voice, &entry.voiceprint.model, rate)?;
        let lead = scored.get(SAME_PERSON_ENTRIES).map_or(f32::INFINITY, |rival| similarity - rival.0 - LEAST_LEAD);
        Some(MostSimilar { id: &entry.id, similarity, margin: margin.min(lead) })
    }

    /// Every entry with its rough score, nearest first.
    pub fn ranked(&self, probe: &Probe) -> Vec<(f32, &Entry<Id>)> {
        let mut scored: Vec<_> =
            self.entries.iter().map(|entry| (probe.rough_score(&entry.voiceprint), entry)).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored
    }

    pub fn likeness<'a>(&self, entry: &'a Entry<Id>, probe: &Probe<'a>) -> Likeness<'a> {
        probe.likeness(entry.claim.get_or_init(|| self.own.claim(probe.bundle, None, &entry.voiceprint)))
    }

    pub fn nearest<'a>(&'a self, probe: &Probe<'a>) -> Option<(&'a Entry<Id>, Likeness<'a>)> {
        self.ranked(probe).first().map(|&(_, entry)| (entry, self.likeness(entry, probe)))
    }

    /// The entry whose voice it is. About this `rate` of strangers are taken for one entry or another.
    pub fn find<'a>(&'a self, probe: &Probe<'a>, rate: f64) -> Option<&'a Id> {
        let (entry, likeness) = self.nearest(probe)?;
        (likeness.keen_margin_at(rate / self.len() as f64, 1.0) >= 0.0).then_some(&entry.id)
    }
}
