//! Simulated deployments, whose calls the decision is fitted and calibrated on.
//!
//! In half of the scenes each caller has a line of their own. In the rest they share a line, a small
//! vocabulary or both, which makes strangers sound alike, as a call centre's unfamiliar set-up does.
//! Each call in free speech is judged with every count of own speakers that has a calibration.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};

use super::corpus::{Corpus, SECOND, Speaker, floats};
use super::line::Line;
use super::vocabulary::Vocabulary;
use super::{Pool, Run};
use crate::bundle::{Engine, Voiceprint};
use crate::call::{Hearing, evidence};
use crate::decision::{
    COHORT_SIZE, CohortRule, Neighbour, OWN_SPEAKER_TIERS, PaperEvidence, PaperTrial, Policy, Ranking, Shared, Trial,
};
use crate::features::{BLOCK_FRAMES, FrontEnd, SpeechBlock, frames_in};
use crate::gmm::InvalidGmm;

const REPEAT_SPEAKERS: usize = 26;
const SPEAKERS: usize = 36;
const ENROLMENT_SECONDS: std::ops::Range<usize> = 20..48;
/// Enough for the most speech that a policy can use.
const CALL: usize = 24 * SECOND;
const IMPOSTOR_CLAIMS_PER_CALL: usize = 12;
/// The paper's systems are fitted on utterances of this many blocks.
const UTTERANCE_BLOCKS: usize = 16;

/// What the scenes of one fold share.
pub struct Stage<'a> {
    pub engine: &'a Engine,
    pub pool: Pool,
    pub corpus: &'a Corpus,
    pub fold: usize,
}

pub struct Customer<'a> {
    pub speaker: &'a Speaker,
    pub voiceprint: Voiceprint,
    /// From another recording than the enrolment, where the speaker has one.
    pub call: Vec<SpeechBlock>,
}

fn excerpt<'a>(recording: &'a [i16], length: usize, rng: &mut impl Rng) -> &'a [i16] {
    let length = length.min(recording.len());
    &recording[rng.random_range(0..=recording.len() - length)..][..length]
}

/// What the callers share in each of `scenes`.
pub fn programme(scenes: usize) -> Vec<Shared> {
    (0..scenes).map(|scene| Shared { line: scene % 2 == 1 && scene % 8 != 3, vocabulary: scene % 4 == 3 }).collect()
}

type Played = Result<(Vec<Trial>, Vec<PaperTrial>), InvalidGmm>;

impl Stage<'_> {
    pub fn play_all(&self, scenes: &[Shared], run: &Run) -> Played {
        let name = ["first trial calls", "second trial calls"][self.fold];
        let played: Result<Vec<_>, _> = run.each(name, scenes, |&shared, rng| self.play(shared, rng));
        let (calls, utterances): (Vec<_>, Vec<_>) = played?.into_iter().unzip();
        Ok((calls.into_iter().flatten().collect(), utterances.into_iter().flatten().collect()))
    }

    fn play(&self, shared: Shared, rng: &mut impl Rng) -> Played {
        let customers = self.customers(shared, rng)?;
        // Customers come first, so that a customer's number is also its model's.
        let own = customers.iter().map(|customer| (Some(customer.speaker.index), &customer.voiceprint));
        let members: Vec<_> = own.chain(self.pool.iter().map(|(speaker, member)| (*speaker, member))).collect();
        let models: Vec<_> = members.iter().map(|&(_, member)| member).collect();
        let neighbours: Vec<Vec<Neighbour>> = (customers.iter())
            .map(|Customer { voiceprint, .. }| {
                (0..members.len()).map(|n| voiceprint.neighbour(n, members[n].1, n < customers.len())).collect()
            })
            .collect();

        let tiers = if shared.vocabulary { 1 } else { OWN_SPEAKER_TIERS.len() };
        let (mut trials, mut paper_trials) = (Vec::new(), Vec::new());
        for (caller, customer) in customers.iter().enumerate() {
            let hearing = Hearing::new(self.engine, &models, &customer.call);
            let looks = hearing.looks.get(frames_in(Policy::LEAST_SPEECH) / BLOCK_FRAMES - 1..).unwrap_or_default();
            if looks.is_empty() {
                continue;
            }
            let genuine = customer.speaker.repeats().then_some(caller);
            for claimed in genuine.into_iter().chain(victims(caller, &neighbours[caller][..customers.len()], rng)) {
                let parties = [caller, claimed].map(|party| members[party].0);
                let mut others: Vec<Neighbour> = neighbours[claimed].clone();
                others.retain(|neighbour| !parties.contains(&members[neighbour.index].0));
                let (own, bundled): (Vec<_>, Vec<_>) = others.iter().partition(|neighbour| neighbour.is_own);
                for (tier, own_speakers) in OWN_SPEAKER_TIERS.into_iter().enumerate().take(tiers) {
                    let ranking = Ranking::new(own.sample(rng, own_speakers).chain(&bundled).copied().collect());
                    let cohort = ranking.cohort(CohortRule::Closest(COHORT_SIZE));
                    trials.push(Trial {
                        is_genuine: claimed == caller,
                        fold: self.fold,
                        tier,
                        shared,
                        novelty: customers[claimed].voiceprint.novelty,
                        looks: looks.iter().map(|look| evidence(look, claimed, &cohort)).collect(),
                        cohort,
                    });
                }
                if shared == Shared::default() {
                    let (ranking, utterance) =
                        (Ranking::new(others), &hearing.looks[hearing.looks.len().min(UTTERANCE_BLOCKS) - 1]);
                    let evidence = PaperEvidence::new(|rule| evidence(utterance, claimed, &ranking.cohort(rule)));
                    paper_trials.push(PaperTrial { is_genuine: claimed == caller, fold: self.fold, evidence });
                }
            }
        }
        Ok((trials, paper_trials))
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
            vocabulary.map_or_else(|| FrontEnd::speech_in(settings, &heard), |words| words.speech_in(settings, &heard))
        };
        let mut customers = Vec::new();
        for speaker in speakers {
            let pair: Vec<_> = speaker.recordings.sample(rng, 2).collect();
            let enrolment = speech(pair[0], rng.random_range(ENROLMENT_SECONDS) * SECOND, 0.2, rng);
            let call = speech(pair[pair.len() - 1], CALL, 0.5, rng);
            if enrolment.len() * BLOCK_FRAMES >= frames_in(Policy::LEAST_SPEECH) {
                customers.push(Customer { speaker, voiceprint: Voiceprint::new(self.engine, &[enrolment])?, call });
            }
        }
        Ok(customers)
    }
}

/// Whom a caller pretends to be. An impostor picks someone of their own sex, and a corpus has no such
/// labels, so the nearer half of the customers stands in.
fn victims(caller: usize, customers: &[Neighbour], rng: &mut impl Rng) -> Vec<usize> {
    let mut others: Vec<&Neighbour> = customers.iter().filter(|customer| customer.index != caller).collect();
    others.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    others.truncate(others.len().div_ceil(2));
    others.shuffle(rng);
    others.iter().take(IMPOSTOR_CLAIMS_PER_CALL).map(|victim| victim.index).collect()
}
