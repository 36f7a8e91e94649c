//! A recorded call, scored once on many models. It then tells how a live call would go for any claim on them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::event::Decision;
use super::settings::CallSettings;
use super::verification::{ScoredSpeech, Verification};
use crate::audio::AudioFormat;
use crate::bundle::{Bundle, Voiceprint};
use crate::claim::Claim;
use crate::decision::{Evidence, Policy};
use crate::engine::{Accumulator, Engine, Totals};
use crate::features::{BLOCK_FRAMES, FrontEnd, SpeechBlock, duration_of, frames_in};
use crate::signals::{Account, SignalSettings};

pub struct RecordedCall {
    /// Each voiceprint's place in the totals, by its address.
    places: HashMap<*const Voiceprint, usize>,
    blocks: Vec<SpeechBlock>,
    /// The totals after each block, for as long as a live call could stay undecided.
    looks: Vec<Totals>,
    /// The totals at hang-up, for all the speech normalised as one.
    last_look: Totals,
}

impl RecordedCall {
    /// The speech in a recording, as a live call would find it.
    pub fn speech_in(engine: &Engine, samples: &[f32]) -> Vec<SpeechBlock> {
        FrontEnd::speech_in(&engine.front_end().keeping_audio(), samples)
    }

    pub fn new<'a>(
        engine: &Engine,
        voiceprints: impl Iterator<Item = &'a Arc<Voiceprint>>,
        blocks: Vec<SpeechBlock>,
    ) -> Self {
        let (mut places, mut models) = (HashMap::new(), Vec::new());
        for voiceprint in voiceprints {
            places.entry(Arc::as_ptr(voiceprint)).or_insert_with(|| {
                models.push(&voiceprint.model);
                models.len() - 1
            });
        }
        let mut accumulator = Accumulator::new(engine, models.len(), Policy::MOST_BLOCKS);
        let (mut looks, mut first) = (Vec::new(), 0);
        for block in &blocks {
            if accumulator.kept().len() == Policy::MOST_BLOCKS {
                break;
            }
            let work = accumulator.add(engine, &models, block);
            accumulator.run(engine, work);
            looks.push(accumulator.totals(engine, &models));
            first = looks.len() - accumulator.kept().len();
        }
        accumulator.finish_with(engine, &models, &blocks[first..], looks.len() - first);
        Self { places, looks, last_look: accumulator.totals(engine, &models), blocks }
    }

    fn places(&self, claim: &Claim) -> Vec<usize> {
        claim.voiceprints().iter().map(|voiceprint| self.places[&Arc::as_ptr(voiceprint)]).collect()
    }

    /// The evidence at the look after this many frames, or on all the speech where there is no such look.
    pub fn evidence_after(&self, frames: usize, claim: &Claim) -> Evidence {
        let totals = self.looks.iter().rfind(|look| look.frames == frames).unwrap_or(&self.last_look);
        claim.evidence(&totals.select(&self.places(claim)))
    }

    /// The evidence at every look at which some policy could accept the call.
    pub fn decisive_looks(&self, claim: &Claim) -> Vec<Evidence> {
        let (places, at_hang_up) = (self.places(claim), self.last_look.frames < frames_in(Policy::MOST_SPEECH));
        let looks = self.looks.iter().chain(at_hang_up.then_some(&self.last_look));
        let looks = looks.filter(|look| look.frames >= frames_in(Policy::LEAST_SPEECH));
        looks.map(|look| claim.evidence(&look.select(&places))).collect()
    }

    /// The live call's decision. Trials use one recording many times, so replays are not looked for.
    pub fn decide(&self, bundle: &Bundle, account: Account, policy: Policy) -> Decision {
        let settings =
            CallSettings { policy, signals: SignalSettings::NONE, ..CallSettings::new(AudioFormat::DECODED) };
        let (places, mut events) = (self.places(&account.claim), VecDeque::new());
        let mut verification = Verification::new(account, 0, &settings);
        for (count, (block, totals)) in self.blocks.iter().zip(&self.looks).enumerate() {
            let speech = ScoredSpeech {
                blocks: &self.blocks[count + 1 - totals.frames.div_ceil(BLOCK_FRAMES)..=count],
                totals: &totals.select(&places),
            };
            if let Some(verdict) = verification.look(bundle, block, speech, &mut events) {
                return verification.decision(bundle, speech.totals, &verdict, duration_of(block.end()));
            }
        }
        let speech = ScoredSpeech { blocks: &self.blocks, totals: &self.last_look.select(&places) };
        let (verdict, end) = (verification.last_look(bundle, speech), self.blocks.last().map_or(0, SpeechBlock::end));
        verification.decision(bundle, speech.totals, &verdict, duration_of(end))
    }
}
