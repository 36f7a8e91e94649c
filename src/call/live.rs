//! A live call: takes its audio, claim and controls in any order, and feeds its speech to the verification.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::event::{Decision, Event, Request};
use super::fingerprinter::Fingerprinter;
use super::intake::Intake;
use super::joint::JointVerification;
use super::settings::CallSettings;
use super::verification::ScoredSpeech;
use crate::audio::{AudioError, StreamDecoder};
use crate::bundle::BundleFile;
use crate::decision::{Assessment, Policy, Reason};
use crate::engine::{Accumulator, SlowResult, SlowWork};
use crate::features::{Fingerprint, SpeechBlock, duration_of};
use crate::ids::FraudsterId;
use crate::signals::{Account, Verdict};

enum Stage {
    Unclaimed,
    Scoring(Box<Scoring>),
    /// Nothing more will be scored.
    Stopped,
}

struct Scoring {
    accumulator: Accumulator,
    verification: JointVerification,
}

/// What follows once the totals are up to date.
enum Step {
    Look(SpeechBlock),
    LastLook,
}

/// Its events depend on the audio alone, never on how it was cut into messages or how long slow work took.
pub struct Call {
    bundle: Arc<BundleFile>,
    settings: CallSettings,
    intake: Intake,
    stage: Stage,
    work: Option<SlowWork>,
    /// Nothing is scored while a step waits for slow work.
    held_step: Option<Step>,
    verdict: Option<Verdict>,
    /// The place in the claim of the speaker whom a decision names, if nothing is scored.
    unscored_holder: usize,
    /// It is absent where replays are not looked for, and once the call can no longer be accepted.
    fingerprinter: Option<Fingerprinter>,
    events: VecDeque<Event>,
}

impl Call {
    pub fn new(bundle: Arc<BundleFile>, settings: CallSettings) -> Self {
        let intake = Intake::new(StreamDecoder::new(settings.format), bundle.engine.front_end());
        Self::with_intake(bundle, settings, intake)
    }

    fn with_intake(bundle: Arc<BundleFile>, settings: CallSettings, intake: Intake) -> Self {
        Self {
            intake,
            unscored_holder: 0,
            stage: Stage::Unclaimed,
            work: None,
            held_step: None,
            verdict: None,
            fingerprinter: settings.signals.detects_replay.then(Fingerprinter::default),
            events: VecDeque::new(),
            bundle,
            settings,
        }
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Slow work, whose result must go to [`Self::handle_result`] before the call can go on.
    pub fn poll_request(&mut self) -> Option<Request> {
        self.work.take().map(|work| Request { bundle: Arc::clone(&self.bundle), work })
    }

    /// Whether the call has no more events to give.
    pub fn is_over(&self) -> bool {
        self.verdict.is_some() && !self.settings.continuous
    }

    /// Whether more audio would still be fingerprinted, though the call is over.
    pub fn is_remembering(&self) -> bool {
        matches!(self.stage, Stage::Stopped) && self.fingerprinter.as_ref().is_some_and(Fingerprinter::has_room)
    }

    /// Whom a watchlist hit was on.
    pub fn fraudster(&self) -> Option<&FraudsterId> {
        self.verdict.as_ref()?.fraudster.as_ref()
    }

    /// Of an accepted call's speech, since it was last taken.
    pub fn take_fingerprint(&mut self) -> Option<Fingerprint> {
        self.verdict.as_ref().and(self.fingerprinter.as_mut())?.take()
    }

    /// As [`Self::take_fingerprint`], once there is enough to be worth storing.
    pub fn take_fingerprint_piece(&mut self) -> Option<Fingerprint> {
        self.fingerprinter.as_ref()?.has_piece().then(|| self.take_fingerprint())?
    }

    /// While it is `Some`, the caller's audio gathers here at the telephone rate, pauses left out.
    pub fn tap(&mut self) -> &mut Option<Vec<f32>> {
        &mut self.intake.tap
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.intake.is_paused = is_paused;
    }

    /// Takes the claimed account, or the reason why there is nothing to compare with. Only a check's first claim counts.
    pub fn handle_claim(&mut self, account: Result<Account, Reason>) {
        self.handle_joint_claim(vec![account]);
    }

    /// As [`Self::handle_claim`], for speakers of whom the caller may be any. Those with no account are passed over.
    pub fn handle_joint_claim(&mut self, accounts: Vec<Result<Account, Reason>>) {
        if !matches!(self.stage, Stage::Unclaimed) {
            return;
        }
        let refusals =
            accounts.iter().enumerate().filter_map(|(place, account)| Some((place, *account.as_ref().err()?)));
        let refusal = refusals.min_by_key(|(_, reason)| (*reason != Reason::OptedOut, *reason != Reason::Locked));
        // The caller may be the one who has opted out, so then nobody is scored.
        let is_barred = refusal.is_some_and(|(_, reason)| reason == Reason::OptedOut);
        let accounts = accounts.into_iter().map(|account| account.ok().filter(|_| !is_barred)).collect();
        if let Some(verification) = JointVerification::new(accounts, &self.settings) {
            let accumulator = Accumulator::new(&self.bundle.engine, verification.models().len(), Policy::MOST_BLOCKS);
            self.stage = Stage::Scoring(Box::new(Scoring { accumulator, verification }));
            self.advance();
        } else if let Some((holder, reason)) = refusal {
            self.unscored_holder = holder;
            self.handle_abort(reason);
        }
    }

    pub fn handle_audio(&mut self, bytes: &[u8]) -> Result<(), AudioError> {
        self.intake.push(bytes).map(|()| self.advance())
    }

    /// The audio has ended, so an undecided call is decided on what there is.
    pub fn handle_end(&mut self) {
        self.intake.end();
        self.advance();
    }

    /// As [`Self::handle_end`], for a call whose audio goes on into another check.
    pub fn handle_end_of_check(&mut self) {
        self.intake.end_speech();
        self.advance();
    }

    /// Forgets the claim and all the speech, and begins a check of what follows. The last check's events must have been taken.
    pub fn handle_next_check(&mut self, policy: Policy) {
        let intake = self.intake.hand_over(self.settings.format, self.bundle.engine.front_end());
        *self = Self::with_intake(Arc::clone(&self.bundle), CallSettings { policy, ..self.settings }, intake);
    }

    /// Nothing more is done with the audio of this check, not even fingerprinting.
    pub fn handle_erasure(&mut self) {
        self.fingerprinter = None;
        self.stop_scoring();
    }

    pub fn handle_result(&mut self, result: SlowResult) {
        if let (Some(step), Stage::Scoring(scoring)) = (self.held_step.take(), &mut self.stage) {
            scoring.accumulator.add_result(result);
            self.take(step, None);
            self.advance();
        }
    }

    /// Stops scoring. An undecided call is decided for `reason`.
    pub fn handle_abort(&mut self, reason: Reason) {
        self.decide(reason.into(), self.intake.audio());
        self.stop_scoring();
    }

    /// The call may not be scored after all. Every event that waits gives way to a decision for `reason`, with no scores.
    pub fn handle_refusal(&mut self, reason: Reason) {
        (self.stage, self.verdict) = (Stage::Stopped, None);
        self.events.clear();
        self.handle_abort(reason);
    }

    /// After the decision, no more scores are wanted.
    pub fn handle_silence(&mut self) {
        self.events.clear();
        self.stop_scoring();
    }

    fn stop_scoring(&mut self) {
        self.intake.stop_keeping_audio();
        (self.stage, self.work, self.held_step) = (Stage::Stopped, None, None);
    }

    fn advance(&mut self) {
        while self.held_step.is_none() {
            let engine = &self.bundle.engine;
            match (&mut self.stage, self.fingerprinter.as_mut().filter(|fingerprinter| fingerprinter.has_room())) {
                (Stage::Stopped, Some(fingerprinter)) => match self.intake.next_block() {
                    Some(block) => fingerprinter.add(&block),
                    None => return,
                },
                (Stage::Stopped, None) => return self.intake.discard(),
                (Stage::Unclaimed, _) if self.intake.has_ended() => self.handle_abort(Reason::NoClaim),
                (Stage::Unclaimed, _) => return self.intake.keep_latest(),
                (Stage::Scoring(scoring), fingerprinter) => match self.intake.next_block() {
                    Some(block) => {
                        if !scoring.verification.admits(&block) {
                            continue;
                        }
                        fingerprinter.into_iter().for_each(|fingerprinter| fingerprinter.add(&block));
                        scoring.accumulator.is_attentive = scoring.verification.needs_segments();
                        let work = scoring.accumulator.add(engine, &scoring.verification.models(), &block);
                        self.take(Step::Look(block), work);
                    }
                    None if self.intake.has_ended() && self.verdict.is_none() => {
                        let work = scoring.accumulator.finish(engine, &scoring.verification.models());
                        self.take(Step::LastLook, work);
                    }
                    None => return,
                },
            }
        }
    }

    /// Takes `step` now, or once `work` is done.
    fn take(&mut self, step: Step, work: Option<SlowWork>) {
        let Stage::Scoring(scoring) = &mut self.stage else { return };
        if work.is_some() {
            return (self.work, self.held_step) = (work, Some(step));
        }
        let Scoring { accumulator, verification } = &mut **scoring;
        let totals = accumulator.totals(&self.bundle.engine, &verification.models());
        let speech = ScoredSpeech { blocks: accumulator.kept(), totals: &totals };
        match step {
            Step::Look(block) => {
                if verification.disowns(&self.bundle, speech) {
                    return accumulator.restart(&self.bundle.engine);
                }
                let verdict = verification.look(&self.bundle, &block, speech, &mut self.events);
                if !verification.needs_samples() && !self.bundle.engine.front_end().keeps_audio {
                    self.intake.stop_keeping_audio();
                }
                if let Some(verdict) = verdict {
                    self.decide(verdict, duration_of(block.end()));
                }
                if self.is_over() {
                    self.stop_scoring();
                }
            }
            Step::LastLook => {
                let verdict = verification.last_look(&self.bundle, speech);
                self.decide(verdict, self.intake.audio());
                self.stop_scoring();
            }
        }
    }

    fn decide(&mut self, verdict: Verdict, audio: Duration) {
        if self.verdict.is_some() {
            return;
        }
        self.events.push_back(Event::Decision(match &mut self.stage {
            Stage::Scoring(scoring) => {
                let Scoring { accumulator, verification } = &mut **scoring;
                accumulator.settle();
                let totals = accumulator.totals(&self.bundle.engine, &verification.models());
                verification.decide(&self.bundle, &totals, &verdict, audio)
            }
            _ => Decision::new(&verdict, self.unscored_holder, Assessment::default(), audio),
        }));
        self.fingerprinter.take_if(|_| verdict.reason != Reason::Match);
        self.verdict = Some(verdict);
    }
}
