//! Simulated accounts and calls, which the decision is fitted and calibrated on.
//!
//! A group of like voices shares one set-up. Each member enrols through it and calls through it, and some call again
//! on a line of their own. Every call claims every account, so about half of an account's impostors share its condition.
//! The deployment's other speakers mostly do not, so cohorts show nothing of it.

use std::sync::Arc;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, RngExt};

use super::setup::{Family, Setup, Speech};
use crate::bundle::Voiceprint;
use crate::call::RecordedCall;
use crate::claim::CohortPool;
use crate::decision::{COHORT_SIZE, DuplicateRule, Evidence, Policy, Trial};
use crate::engine::Engine;
use crate::enrolment::voiceprint;
use crate::features::{KeptSpeech, SpeechBlock, frames_in, masked_blocks};
use crate::training::corpus::{Corpus, SECOND, Speaker};
use crate::training::run::Run;

const ENROLMENT_SECONDS: std::ops::Range<usize> = 20..56;
/// A call of this length holds about the most speech that a policy can use.
const CALL: usize = 20 * SECOND;
/// A trial's deployment has one of these numbers of other speakers.
const OWN_SPEAKERS: [usize; 5] = [0, 0, 4, 12, 28];
/// The chance that they are the rest of the group, and so share its set-up.
const CHANCE_OF_SHARING_SPEAKERS: f64 = 0.15;
/// Impostors who share nothing are the least danger, so this share of their trials is left out.
const UNSHARED_PASSED_OVER: f64 = 0.6;
/// How many speakers a fold plays.
const MOST_ACCOUNTS: usize = 120;
/// The paper's systems are fitted on utterances of this many frames.
const UTTERANCE_FRAMES: usize = 800;

/// Who is in a group, and how they call.
struct Cast {
    size: usize,
    /// Only speakers with several recordings make genuine trials, so up to this many are such speakers.
    repeat_speakers: usize,
    /// One in this many calls again on a line of their own.
    second_callers: usize,
    /// Whether as many call again through the set-up and then a line. It matters where a threshold falls for another line.
    has_calls_behind_a_line: bool,
}

impl Cast {
    /// Slow work grows with a group and its trials with the square, so such an engine plays larger groups.
    fn for_engine(engine: &Engine) -> Self {
        match engine.has_slow_work() {
            false => Self { size: 12, repeat_speakers: 8, second_callers: 2, has_calls_behind_a_line: false },
            true => Self { size: 20, repeat_speakers: 12, second_callers: 5, has_calls_behind_a_line: true },
        }
    }
}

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

/// A speaker who has enrolled from their first recording.
#[derive(Clone)]
pub struct Account<'a> {
    pub speaker: &'a Speaker,
    pub voiceprint: Arc<Voiceprint>,
}

/// What the simulated groups of one fold share.
pub struct Simulation<'a> {
    engine: &'a Engine,
    cast: Cast,
    pool: BundledPool,
    corpus: &'a Corpus,
    fold: usize,
    /// The fold's speakers, enrolled from clean speech.
    pub accounts: Vec<Account<'a>>,
}

impl<'a> Simulation<'a> {
    pub fn new(engine: &'a Engine, pool: BundledPool, corpus: &'a Corpus, fold: usize, run: &Run) -> Self {
        let speakers = corpus.speakers.iter().filter(|speaker| speaker.fold == fold && speaker.can_enrol);
        let (speakers, simulation) = (
            speakers.take(MOST_ACCOUNTS),
            Self { engine, cast: Cast::for_engine(engine), pool, corpus, fold, accounts: Vec::new() },
        );
        let accounts: Vec<Option<Account>> = run.each("enrolling", &speakers.collect::<Vec<_>>(), |speaker, rng| {
            simulation.enrol(speaker, &simulation.setup(Family::Clean, rng), rng)
        });
        Self { accounts: accounts.into_iter().flatten().collect(), ..simulation }
    }

    fn setup(&self, family: Family, rng: &mut impl Rng) -> Setup<'a> {
        Setup::new(family, self.corpus, self.engine.front_end(), rng)
    }

    fn enrol(&self, speaker: &'a Speaker, setup: &Setup, rng: &mut impl Rng) -> Option<Account<'a>> {
        let samples =
            setup.excerpt(setup.recordings(speaker).first()?, rng.random_range(ENROLMENT_SECONDS) * SECOND, rng);
        let Speech { samples, mask } = setup.enrolment(samples, self.engine.front_end());
        let speech = [KeptSpeech::new(&samples, &mask)];
        let is_enough = KeptSpeech::total_frames(&speech) >= frames_in(Policy::LEAST_SPEECH);
        Some(Account { speaker, voiceprint: Arc::new(is_enough.then(|| voiceprint(self.engine, &speech).ok())??) })
    }

    /// It is from a later recording than the enrolment's, where the set-up has one.
    fn call(&self, speaker: &Speaker, Route { setup, then }: Route, rng: &mut impl Rng) -> Option<Vec<SpeechBlock>> {
        let (first, later) = setup.recordings(speaker).split_first()?;
        let samples = setup.excerpt(later.choose(rng).unwrap_or(first), CALL, rng);
        let samples = then.into_iter().fold(samples, |samples, line| line.apply(samples, rng));
        let Speech { samples, mask } = setup.call(samples, self.engine.front_end());
        let blocks = masked_blocks(self.engine.front_end(), &samples, &mask);
        (blocks.iter().map(SpeechBlock::frames).sum::<usize>() >= frames_in(Policy::LEAST_SPEECH)).then_some(blocks)
    }

    /// A set-up for one call by `speaker` alone. Half are clean.
    fn own_line(&self, speaker: &Speaker, rng: &mut impl Rng) -> Setup<'a> {
        self.setup(if rng.random_bool(0.5) { Family::Clean } else { Family::random(speaker, rng) }, rng)
    }

    /// An impostor picks someone of their own sex. A corpus has no such labels, so a group comes from the half of the
    /// accounts that is nearer to a random one.
    fn group(&self, setup: &Setup, rng: &mut impl Rng) -> Vec<&Account<'a>> {
        let mut accounts: Vec<&Account> =
            self.accounts.iter().filter(|account| !setup.recordings(account.speaker).is_empty()).collect();
        let Some(&centre) = accounts.choose(rng) else { return accounts };
        let distance = |account: &Account| centre.voiceprint.neighbour(0, &account.voiceprint, true).distance;
        accounts.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        let Cast { size, repeat_speakers, .. } = self.cast;
        accounts.truncate(if setup.family == Family::Neighbours { size } else { accounts.len().div_ceil(2).max(size) });
        accounts.shuffle(rng);
        let (mut group, mut others): (Vec<_>, Vec<_>) =
            accounts.into_iter().partition(|account| account.speaker.repeats());
        others.extend(group.drain(repeat_speakers.min(group.len())..));
        group.into_iter().chain(others).take(size).collect()
    }

    /// Plays one group for each of `families`.
    pub fn play_all(&self, families: &[Family], run: &Run) -> Played {
        let name = ["first trial calls", "second trial calls"][self.fold];
        let (played, mut all): (Vec<_>, _) =
            (run.each(name, families, |&family, rng| self.play(family, rng)), Played::default());
        all.extend(played);
        all
    }

    fn play(&self, family: Family, rng: &mut impl Rng) -> Played {
        let setup = self.setup(family, rng);
        let group = self.group(&setup, rng);
        let deployment = self.deployment(&group, &setup, rng);
        let voiceprints = deployment.accounts.iter().map(|account| &account.voiceprint);
        let pool = CohortPool::new(&self.pool.voiceprints, voiceprints, DuplicateRule::STANDARD);
        let claimable = &deployment.accounts[..deployment.claimable];
        let neighbourhoods: Vec<_> = claimable.iter().map(|account| pool.around(&account.voiceprint)).collect();

        let mut played = Played::default();
        for (place, caller) in group.iter().map(|account| account.speaker).enumerate() {
            let turn = place % self.cast.second_callers;
            let own_line = (turn == 0).then(|| self.own_line(caller, rng));
            let onward = (turn == 1 && self.cast.has_calls_behind_a_line).then(|| Setup::line(self.corpus, rng));
            let routes = std::iter::once(&setup).chain(&own_line).map(|setup| Route { setup, then: None });
            for route in routes.chain(onward.iter().map(|line| Route { setup: &setup, then: Some(line) })) {
                let Some(speech) = self.call(caller, route, rng) else { continue };
                let call = RecordedCall::new(self.engine, pool.members(), speech);
                let line = route.setup;
                let kind: Arc<str> = match route.then {
                    Some(_) => Trial::BEHIND_A_LINE.into(),
                    None => line.family.name(self.corpus).into(),
                };
                for (claimed, neighbourhood) in neighbourhoods.iter().enumerate() {
                    let parties = [caller.index, claimable[claimed].speaker.index];
                    let (is_genuine, is_conditioned) = (parties[0] == parties[1], claimed < deployment.conditioned);
                    let is_clean = !is_conditioned || family == Family::Clean;
                    let is_shared =
                        (is_conditioned && std::ptr::eq(line, &setup)) || (is_clean && line.family == Family::Clean);
                    let is_wanted = match is_genuine {
                        true => line.recordings(caller).len() > 1,
                        false => is_shared || !rng.random_bool(UNSHARED_PASSED_OVER),
                    };
                    if !is_wanted {
                        continue;
                    }
                    let is_stranger =
                        |place| self.pool.speakers.get(place).is_none_or(|one: &usize| !parties.contains(one));
                    let ranking = neighbourhood.ranking(deployment.own_speakers(parties, rng).into_iter(), is_stranger);
                    let claim = neighbourhood.claim(ranking.cohort(COHORT_SIZE));
                    let (fold, kind, looks) = (self.fold, Arc::clone(&kind), call.decisive_looks(&claim));
                    if !looks.is_empty() {
                        let (cohort, novelty) = (claim.cohort().clone(), claim.claimed().novelty);
                        played.trials.push(Trial { is_genuine, fold, kind, is_shared, cohort, novelty, looks });
                    }
                    if is_clean && line.family != Family::Script {
                        let whole_pool = neighbourhood.claim(ranking.cohort(usize::MAX));
                        let ranked = call.evidence_after(UTTERANCE_FRAMES, &whole_pool);
                        played.utterances.push(Utterance { is_genuine, fold, ranked });
                    }
                }
            }
        }
        played
    }

    fn deployment(&self, group: &[&Account<'a>], setup: &Setup, rng: &mut impl Rng) -> Deployment<'a> {
        let mut accounts: Vec<Account> =
            group.iter().filter_map(|clean| self.enrol(clean.speaker, setup, rng)).collect();
        let conditioned = accounts.len();
        if !matches!(setup.family, Family::Clean | Family::Neighbours) {
            accounts.extend(group.iter().copied().cloned());
        }
        let claimable = accounts.len();
        let is_outside = |other: &&Account| group.iter().all(|member| member.speaker.index != other.speaker.index);
        let others: Vec<&Account> = self.accounts.iter().filter(is_outside).collect();
        accounts.extend(others.sample(rng, OWN_SPEAKERS[OWN_SPEAKERS.len() - 1]).copied().cloned());
        Deployment { accounts, conditioned, claimable, do_all_share: setup.family == Family::Neighbours }
    }
}

/// What a call comes through.
#[derive(Clone, Copy)]
struct Route<'r> {
    setup: &'r Setup<'r>,
    then: Option<&'r Setup<'r>>,
}

/// The accounts that one group's calls meet.
struct Deployment<'a> {
    /// The group's through its set-up, then the group's clean ones, and then other speakers' clean ones.
    accounts: Vec<Account<'a>>,
    /// Where the first and the second of those parts end.
    conditioned: usize,
    claimable: usize,
    /// Whether the deployment's other speakers are always of the group.
    do_all_share: bool,
}

impl Deployment<'_> {
    /// The places of the accounts that are enrolled beside one trial's claimed one. None is a party's.
    fn own_speakers(&self, parties: [usize; 2], rng: &mut impl Rng) -> Vec<usize> {
        let do_share = self.do_all_share || rng.random_bool(CHANCE_OF_SHARING_SPEAKERS);
        let places = if do_share { 0..self.conditioned } else { self.claimable..self.accounts.len() };
        let places: Vec<usize> =
            places.filter(|&place| !parties.contains(&self.accounts[place].speaker.index)).collect();
        let count = OWN_SPEAKERS[rng.random_range(0..OWN_SPEAKERS.len())];
        places.sample(rng, count).copied().collect()
    }
}
