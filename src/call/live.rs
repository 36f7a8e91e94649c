//! A live call: takes its audio, claim and controls in any order, and feeds its speech to the verification.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::event::{Decision, Event, Request};
use super::fingerprinter::Fingerprinter;
use super::intake::Intake;
use super::joint::JointVerification;
use super::screener::Screener;
use super::settings::CallSettings;
use super::verification::ScoredSpeech;
use crate::audio::{AudioError, StreamDecoder};
use crate::bundle::BundleFile;
use crate::decision::{Assessment, Policy, Reason};
use crate::engine::{Accumulator, SlowResult, SlowWork};
use crate::features::{Fingerprint, SpeechBlock, duration_of};
use crate::ids::FraudsterId;
use crate::signals::{Account, Alert, Finding, Screening, Verdict};

enum Stage {
    Unclaimed,
    Scoring(Box<Scoring>),
    /// There is no voiceprint, for this reason. It is the decision once the caller has been screened.
    Screening(Reason),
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
    /// The screener takes a look, at this point of the audio.
    Screen {
        audio: Duration,
        has_ended: bool,
    },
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
    /// Of a call that was inconclusive, until it is taken.
    used_up: Option<Fingerprint>,
    /// The watchlist, for the speech after the decision.
    screening: Option<Screening>,
    screener: Option<Screener>,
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
            used_up: None,
            screening: None,
            screener: None,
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

    /// Whether more audio would still be fingerprinted or screened, though the call is over.
    pub fn is_listening(&self) -> bool {
        let is_remembering = self.fingerprinter.as_ref().is_some_and(Fingerprinter::has_room);
        matches!(self.stage, Stage::Stopped) && (is_remembering || self.screener.is_some())
    }

    /// Of an inconclusive call's speech, which must not pass as fresh the next time.
    pub fn take_used_up_fingerprint(&mut self) -> Option<Fingerprint> {
        self.used_up.take()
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
        let screening = account.as_ref().ok().and_then(|account| account.screening.clone());
        self.handle_joint_claim(vec![account], screening);
    }

    /// As [`Self::handle_claim`], for speakers of whom the caller may be any. Those with no account are passed over.
    /// The `screening` is for the speech that no account is being scored on.
    pub fn handle_joint_claim(&mut self, accounts: Vec<Result<Account, Reason>>, screening: Option<Screening>) {
        if !matches!(self.stage, Stage::Unclaimed) {
            return;
        }
        let refusals =
            accounts.iter().enumerate().filter_map(|(place, account)| Some((place, *account.as_ref().err()?)));
        let refusal = refusals.min_by_key(|(_, reason)| (*reason != Reason::OptedOut, *reason != Reason::Locked));
        // The caller may be the one who has opted out, so then nobody is scored.
        let is_barred = refusal.is_some_and(|(_, reason)| reason == Reason::OptedOut);
        let accounts = accounts.into_iter().map(|account| account.ok().filter(|_| !is_barred)).collect();
        self.screening = screening.filter(|_| !is_barred);
        if let Some(verification) = JointVerification::new(accounts, &self.settings) {
            let accumulator = Accumulator::new(&self.bundle.engine, verification.models().len(), Policy::MOST_BLOCKS);
            self.stage = Stage::Scoring(Box::new(Scoring { accumulator, verification }));
        } else if let Some((holder, reason)) = refusal {
            self.unscored_holder = holder;
            match self.screening.clone().filter(|_| matches!(reason, Reason::NotEnrolled | Reason::Expired)) {
                Some(screening) => {
                    (self.stage, self.screener) = (Stage::Screening(reason), Some(Screener::new(screening)))
                }
                None => self.handle_abort(reason),
            }
        }
        self.advance();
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
        (self.fingerprinter, self.screener, self.screening) = Default::default();
        self.stop_scoring();
    }

    pub fn handle_result(&mut self, result: SlowResult) {
        let Some(step) = self.held_step.take() else { return };
        match (&step, &mut self.screener, &mut self.stage) {
            (Step::Screen { .. }, Some(screener), _) => screener.add_result(result),
            (Step::Look(_) | Step::LastLook, _, Stage::Scoring(scoring)) => scoring.accumulator.add_result(result),
            _ => return,
        }
        self.take(step, None);
        self.advance();
    }

    /// Stops scoring. An undecided call is decided for `reason`.
    pub fn handle_abort(&mut self, reason: Reason) {
        self.decide(reason.into(), self.intake.audio());
        self.stop_scoring();
    }

    /// The call may not be scored after all. Every event that waits gives way to a decision for `reason`, with no scores.
    pub fn handle_refusal(&mut self, reason: Reason) {
        (self.stage, self.verdict, self.used_up) = (Stage::Stopped, None, None);
        self.events.clear();
        self.handle_abort(reason);
    }

    /// After the decision, no more scores are wanted.
    pub fn handle_silence(&mut self) {
        self.events.clear();
        self.stop_scoring();
    }

    fn stop_scoring(&mut self) {
        if self.screener.is_none() || !self.bundle.engine.front_end().keeps_audio {
            self.intake.stop_keeping_audio();
        }
        (self.stage, self.work, self.held_step) = (Stage::Stopped, None, None);
    }

    fn advance(&mut self) {
        while self.held_step.is_none() {
            let engine = &self.bundle.engine;
            match (&mut self.stage, self.fingerprinter.as_mut().filter(|fingerprinter| fingerprinter.has_room())) {
                (Stage::Stopped, None) if self.screener.is_none() => return self.intake.discard(),
                (Stage::Stopped | Stage::Screening(_), fingerprinter) => match self.intake.next_block() {
                    Some(block) => {
                        fingerprinter.into_iter().for_each(|fingerprinter| fingerprinter.add(&block));
                        self.screen(&block);
                    }
                    None if self.finish_screening() => {}
                    None => return,
                },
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
                    None if self.finish_screening() => {}
                    None => return,
                },
            }
        }
    }

    fn screen(&mut self, block: &SpeechBlock) {
        if let Some(screener) = &mut self.screener {
            let work = screener.add(&self.bundle, block);
            self.take(Step::Screen { audio: duration_of(block.end()), has_ended: false }, work);
        }
    }

    /// Returns whether there was anything to do.
    fn finish_screening(&mut self) -> bool {
        let Some(screener) = self.screener.as_mut().filter(|_| self.intake.has_ended()) else { return false };
        let work = screener.finish(&self.bundle);
        self.take(Step::Screen { audio: self.intake.audio(), has_ended: true }, work);
        true
    }

    fn look_for_fraudster(&mut self, audio: Duration, has_ended: bool) {
        let finding = self.screener.as_mut().and_then(|screener| screener.look(&self.bundle, has_ended));
        match (&self.stage, finding) {
            (Stage::Screening(_), Some(Finding::Hit(id))) => {
                self.decide(Verdict { fraudster: Some(id), ..Reason::Watchlist.into() }, audio);
                self.stop_scoring();
            }
            (&Stage::Screening(reason), finding) if finding.is_some() || has_ended => {
                self.decide(reason.into(), audio);
                self.stop_scoring();
            }
            (_, Some(Finding::Hit(id))) => {
                self.events.push_back(Event::Alert { alert: Alert::Watchlist(id), audio });
                self.screener = None;
            }
            _ => {}
        }
        self.screener.take_if(|_| has_ended);
    }

    /// Takes `step` now, or once `work` is done.
    fn take(&mut self, step: Step, work: Option<SlowWork>) {
        if work.is_some() {
            return (self.work, self.held_step) = (work, Some(step));
        }
        if let Step::Screen { audio, has_ended } = step {
            return self.look_for_fraudster(audio, has_ended);
        }
        let Stage::Scoring(scoring) = &mut self.stage else { return };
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
                match verdict {
                    Some(verdict) => self.decide(verdict, duration_of(block.end())),
                    None => self.screen(&block),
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
            Step::Screen { .. } => {}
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
        let unaccepted = self.fingerprinter.take_if(|_| verdict.reason != Reason::Match);
        self.used_up =
            unaccepted.filter(|_| verdict.reason.uses_up_audio()).and_then(|mut unaccepted| unaccepted.take());
        let screening = self.screening.as_ref().filter(|_| verdict.fraudster.is_none());
        self.screener = screening.map(|screening| Screener::new(screening.halved()));
        self.verdict = Some(verdict);
    }
}
