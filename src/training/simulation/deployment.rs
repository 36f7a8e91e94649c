//! Simulated deployments, whose calls the decision is fitted and calibrated on.
//!
//! In half of the deployments each caller has a line of their own. In the rest they share a line, a small
//! vocabulary or both, which makes strangers sound alike, as a call centre's unfamiliar set-up does.
//! Each call in free speech is judged with every count of own speakers that has a calibration.

use std::sync::Arc;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};

use super::line::Line;
use super::vocabulary::Vocabulary;
use crate::bundle::Voiceprint;
use crate::call::RecordedCall;
use crate::claim::CohortPool;
use crate::decision::{COHORT_SIZE, Evidence, Neighbour, OWN_SPEAKER_TIERS, Policy, Shared, Trial};
use crate::engine::Engine;
use crate::engine::gmm::InvalidGmm;
use crate::enrolment::{Enrolment, voiceprint};
use crate::features::{KeptSpeech, SpeechBlock, frames_in, masked_blocks, speech_mask};
use crate::training::corpus::{Corpus, SECOND, Speaker, floats};
use crate::training::run::Run;

const REPEAT_SPEAKERS: usize = 26;
const SPEAKERS: usize = 36;
const ENROLMENT_SECONDS: std::ops::Range<usize> = 20..48;
/// Enough for the most speech that a policy can use.
const CALL: usize = 24 * SECOND;
const IMPOSTOR_CLAIMS_PER_CALL: usize = 12;
/// The paper's systems are fitted on utterances of this many frames.
const UTTERANCE_FRAMES: usize = 800;

#[derive(Default)]
pub struct BundledPool {
    pub voiceprints: Vec<Arc<Voiceprint>>,
    /// Each one's place in the corpus. It is empty where they are not in it.
    pub speakers: Vec<usize>,
}

impl BundledPool {
    pub fn of_strangers(voiceprints: Vec<Arc<Voiceprint>>) -> Self {
        Self { voiceprints, speakers: Vec::new() }
    }
}

/// A trial for the paper's systems.
pub struct Utterance {
    pub is_genuine: bool,
    pub fold: usize,
    /// Its cohort is the whole pool, nearest first.
    pub ranked: Evidence,
}

#[derive(Default)]
pub struct Played {
    pub trials: Vec<Trial>,
    pub utterances: Vec<Utterance>,
}

impl Extend<Self> for Played {
    fn extend<T: IntoIterator<Item = Self>>(&mut self, more: T) {
        for played in more {
            self.trials.extend(played.trials);
            self.utterances.extend(played.utterances);
        }
    }
}

/// What the simulated deployments of one fold share.
pub struct Simulation<'a> {
    pub engine: &'a Engine,
    pub pool: BundledPool,
    pub corpus: &'a Corpus,
    pub fold: usize,
}

pub struct Customer<'a> {
    pub speaker: &'a Speaker,
    pub voiceprint: Arc<Voiceprint>,
    /// From another recording than the enrolment, where the speaker has one.
    pub call: Vec<SpeechBlock>,
}

fn excerpt<'a>(recording: &'a [i16], length: usize, rng: &mut impl Rng) -> &'a [i16] {
    let length = length.min(recording.len());
    &recording[rng.random_range(0..=recording.len() - length)..][..length]
}

/// What the callers share in each of `deployments`.
pub fn programme(deployments: usize) -> Vec<Shared> {
    (0..deployments)
        .map(|place| Shared { line: place % 2 == 1 && place % 8 != 3, vocabulary: place % 4 == 3 })
        .collect()
}

impl Simulation<'_> {
    pub fn play_all(&self, deployments: &[Shared], run: &Run) -> Result<Played, InvalidGmm> {
        let name = ["first trial calls", "second trial calls"][self.fold];
        let played: Result<Vec<_>, _> = run.each(name, deployments, |&shared, rng| self.play(shared, rng));
        let mut all = Played::default();
        all.extend(played?);
        Ok(all)
    }

    fn play(&self, shared: Shared, rng: &mut impl Rng) -> Result<Played, InvalidGmm> {
        let (customers, fold, mut played) = (self.customers(shared, rng)?, self.fold, Played::default());
        let pool = CohortPool::new(&self.pool.voiceprints, customers.iter().map(|customer| &customer.voiceprint));
        let neighbourhoods: Vec<_> = customers.iter().map(|customer| pool.around(&customer.voiceprint)).collect();

        let tiers = if shared.vocabulary { 1 } else { OWN_SPEAKER_TIERS.len() };
        for (caller, customer) in customers.iter().enumerate() {
            if customer.call.iter().map(SpeechBlock::frames).sum::<usize>() < frames_in(Policy::LEAST_SPEECH) {
                continue;
            }
            let call = RecordedCall::new(self.engine, pool.members(), customer.call.clone());
            let genuine = customer.speaker.repeats().then_some(caller);
            for claimed in genuine.into_iter().chain(victims(caller, neighbourhoods[caller].own_speakers(), rng)) {
                let (neighbourhood, is_genuine) = (&neighbourhoods[claimed], claimed == caller);
                let parties = [caller, claimed].map(|party| customers[party].speaker.index);
                let is_stranger = |place: usize| self.pool.speakers.get(place).is_none_or(|one| !parties.contains(one));
                let others: Vec<usize> =
                    (0..customers.len()).filter(|other| ![caller, claimed].contains(other)).collect();
                for (tier, own_speakers) in OWN_SPEAKER_TIERS.into_iter().enumerate().take(tiers) {
                    let ranking = neighbourhood.ranking(others.sample(rng, own_speakers).copied(), is_stranger);
                    let claim = neighbourhood.claim(ranking.cohort(COHORT_SIZE));
                    let (cohort, novelty, looks) =
                        (claim.cohort().clone(), claim.claimed().novelty, call.decisive_looks(&claim));
                    played.trials.push(Trial { is_genuine, fold, tier, shared, cohort, novelty, looks });
                }
                if shared == Shared::default() {
                    let whole_pool = neighbourhood.ranking(others.into_iter(), is_stranger).cohort(usize::MAX);
                    let ranked = call.evidence_after(UTTERANCE_FRAMES, &neighbourhood.claim(whole_pool));
                    played.utterances.push(Utterance { is_genuine, fold, ranked });
                }
            }
        }
        Ok(played)
    }

    pub fn customers<R: Rng>(&self, shared: Shared, rng: &mut R) -> Result<Vec<Customer<'_>>, InvalidGmm> {
        let shared_line = shared.line.then(|| Line::shared(rng));
        let vocabulary = shared.vocabulary.then(|| Vocabulary::random(self.corpus, self.engine.front_end(), rng));
        let (shared_line, vocabulary) = (shared_line.as_ref(), vocabulary.as_ref());
        let is_fit = |speaker: &&Speaker| speaker.fold == self.fold && speaker.can_enrol;
        let (repeating, single): (Vec<_>, Vec<_>) =
            self.corpus.speakers.iter().filter(is_fit).partition(|s| s.repeats());
        let mut speakers: Vec<&Speaker> =
            repeating.sample(rng, REPEAT_SPEAKERS.max(SPEAKERS.saturating_sub(single.len()))).copied().collect();
        speakers.extend(single.sample(rng, SPEAKERS - speakers.len()));

        let speech = |recording: &[i16], length: usize, chance_of_line: f64, rng: &mut R| {
            let samples =
                excerpt(recording, if vocabulary.is_some() { length * Vocabulary::AUDIO_READ } else { length }, rng);
            let heard = match shared_line {
                Some(line) => line.carry(samples, rng),
                None if rng.random_bool(chance_of_line) => Line::random(rng).carry(samples, rng),
                None => floats(samples),
            };
            let settings = self.engine.front_end();
            (vocabulary.map_or_else(|| speech_mask(&heard), |words| words.speech_mask(settings, &heard)), heard)
        };
        let mut customers = Vec::new();
        for speaker in speakers {
            let pair: Vec<_> = speaker.recordings.sample(rng, 2).collect();
            let (mask, samples) = speech(pair[0], rng.random_range(ENROLMENT_SECONDS) * SECOND, 0.2, rng);
            let enrolled = Enrolment::with_masks(&[samples], vec![mask]).speech;
            let (mask, samples) = speech(pair[pair.len() - 1], CALL, 0.5, rng);
            if KeptSpeech::total_frames(&enrolled) >= frames_in(Policy::LEAST_SPEECH) {
                let call = masked_blocks(self.engine.front_end(), &samples, &mask);
                customers.push(Customer { speaker, voiceprint: Arc::new(voiceprint(self.engine, &enrolled)?), call });
            }
        }
        Ok(customers)
    }
}

/// Whom a caller pretends to be. An impostor picks someone of their own sex, and a corpus has no such
/// labels, so the nearer half of the customers stands in.
fn victims(caller: usize, customers: &[Neighbour], rng: &mut impl Rng) -> Vec<usize> {
    let mut others: Vec<usize> = (0..customers.len()).filter(|&customer| customer != caller).collect();
    others.sort_by(|&a, &b| customers[a].distance.total_cmp(&customers[b].distance));
    others.truncate(others.len().div_ceil(2));
    others.shuffle(rng);
    others.truncate(IMPOSTOR_CLAIMS_PER_CALL);
    others
}
