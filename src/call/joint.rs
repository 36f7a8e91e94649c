//! Verifies a caller against each speaker that they claim, and makes one verdict of the results.
//!
//! The speech is scored once, on all of the speakers' models. Each speaker gets an equal share of the false-accept rate.

use std::collections::VecDeque;
use std::time::Duration;

use super::event::{Decision, Event, Score};
use super::settings::CallSettings;
use super::verification::{ScoredSpeech, Verification};
use crate::bundle::Bundle;
use crate::decision::Reason;
use crate::engine::{SpeakerModel, Totals};
use crate::features::{Fingerprint, SpeechBlock};
use crate::signals::{Account, Verdict};

/// Where the speakers' verdicts differ, the earliest of these holds. All count as attempts, so they go before the rest.
const PRECEDENCE: [Reason; 7] = [
    Reason::Watchlist,
    Reason::Match,
    Reason::Replay,
    Reason::Agent,
    Reason::Uncertain,
    Reason::DifferentLine,
    Reason::Mismatch,
];

struct Holder {
    verification: Verification,
    /// The places of their models in the totals.
    models: Vec<usize>,
    verdict: Option<Verdict>,
    is_following: bool,
}

impl Holder {
    fn with_own<T>(&mut self, all: ScoredSpeech, step: impl FnOnce(&mut Verification, ScoredSpeech) -> T) -> T {
        step(&mut self.verification, ScoredSpeech { totals: &all.totals.select(&self.models), ..all })
    }

    fn rank(&self) -> usize {
        let reason = self.verdict.as_ref().map(|verdict| verdict.reason);
        PRECEDENCE.iter().position(|known| Some(*known) == reason).unwrap_or(PRECEDENCE.len())
    }
}

pub struct JointVerification {
    holders: Vec<Holder>,
    /// Whether every claimed speaker has a voiceprint to compare with.
    is_whole: bool,
    is_decided: bool,
}

impl JointVerification {
    /// It is absent if none of the claimed speakers has an account.
    pub fn new(mut accounts: Vec<Option<Account>>, settings: &CallSettings) -> Option<Self> {
        share_known_audio(&mut accounts);
        let (claimed, usable) = (accounts.len(), accounts.iter().flatten().count());
        let (settings, mut models) = (CallSettings { policy: settings.policy.shared_by(usable), ..*settings }, 0..);
        let holders = accounts.into_iter().enumerate().filter_map(|(place, account)| {
            let verification = Verification::new(account?, place, &settings);
            let models = models.by_ref().take(verification.claim().voiceprints().len()).collect();
            Some(Holder { verification, models, verdict: None, is_following: true })
        });
        (usable > 0).then_some(Self { holders: holders.collect(), is_whole: usable == claimed, is_decided: false })
    }

    pub fn models(&self) -> Vec<&SpeakerModel> {
        self.holders.iter().flat_map(|holder| holder.verification.claim().models()).collect()
    }

    /// Those who have no verdict yet, and after the decision just the one whom it names.
    fn following(&mut self) -> impl Iterator<Item = &mut Holder> {
        self.holders.iter_mut().filter(|holder| holder.is_following)
    }

    pub fn needs_samples(&mut self) -> bool {
        self.following().any(|holder| holder.verification.needs_samples())
    }

    pub fn needs_segments(&mut self) -> bool {
        self.following().any(|holder| holder.verification.needs_segments())
    }

    /// Every speaker's signals see the block, even if another's have refused it.
    pub fn admits(&mut self, block: &SpeechBlock) -> bool {
        self.following().fold(true, |is_admitted, holder| is_admitted & holder.verification.admits(block))
    }

    pub fn disowns(&mut self, bundle: &Bundle, speech: ScoredSpeech) -> bool {
        self.following().any(|holder| holder.with_own(speech, |one, speech| one.disowns(bundle, speech)))
    }

    /// As [`Verification::look`]. The score is that of the speaker who is nearest to an accept.
    pub fn look(
        &mut self,
        bundle: &Bundle,
        block: &SpeechBlock,
        speech: ScoredSpeech,
        events: &mut VecDeque<Event>,
    ) -> Option<Verdict> {
        let mut all = VecDeque::new();
        for holder in self.following() {
            if let Some(verdict) = holder.with_own(speech, |one, speech| one.look(bundle, block, speech, &mut all)) {
                (holder.verdict, holder.is_following) = (Some(verdict), false);
            }
        }
        let (margin, mut scores) = (|score: &Score| score.scores.log_likelihood_ratio - score.threshold, Vec::new());
        for event in all {
            match event {
                Event::Score(score) => scores.push(score),
                other => events.push_back(other),
            }
        }
        events.extend(scores.into_iter().max_by(|a, b| margin(a).total_cmp(&margin(b))).map(Event::Score));
        self.verdict()
    }

    pub fn last_look(&mut self, bundle: &Bundle, speech: ScoredSpeech) -> Verdict {
        for holder in self.following() {
            holder.verdict = Some(holder.with_own(speech, |one, speech| one.last_look(bundle, speech)));
        }
        self.verdict().expect("every speaker has one")
    }

    fn verdict(&self) -> Option<Verdict> {
        let first = self.holders.iter().min_by_key(|holder| holder.rank()).filter(|_| !self.is_decided)?;
        let verdict = first.verdict.as_ref()?;
        match verdict.reason {
            Reason::Watchlist | Reason::Match => Some(verdict.clone()),
            _ if self.holders.iter().any(|holder| holder.verdict.is_none()) => None,
            // The caller may be the speaker who could not be compared.
            Reason::Mismatch if !self.is_whole => Some(Reason::Uncertain.into()),
            _ => Some(verdict.clone()),
        }
    }

    /// The decision for `verdict`. It names the speaker who gave that verdict, and of several the nearest to an accept.
    pub fn decide(&mut self, bundle: &Bundle, totals: &Totals, verdict: &Verdict, audio: Duration) -> Decision {
        let candidates = self.holders.iter().enumerate().map(|(place, holder)| {
            let decision = holder.verification.decision(bundle, &totals.select(&holder.models), verdict, audio);
            let fit =
                (holder.verdict.as_ref() == Some(verdict), decision.scores.log_likelihood_ratio - decision.threshold);
            (fit, place, decision)
        });
        let best = candidates.max_by(|(a, ..), (b, ..)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let (_, chosen, decision) = best.expect("there is a speaker");
        self.holders.iter_mut().enumerate().for_each(|(place, holder)| holder.is_following = place == chosen);
        self.is_decided = true;
        decision
    }
}

/// A recording that one account knows must not pass as another of them, whose holder sounds the same.
fn share_known_audio(accounts: &mut [Option<Account>]) {
    if accounts.len() > 1 {
        let mut all = Fingerprint::default();
        accounts.iter().flatten().for_each(|account| all.append(&account.known_audio, usize::MAX));
        accounts.iter_mut().flatten().for_each(|account| account.known_audio = all.clone());
    }
}
