//! One live call, as a state machine with no socket, clock or SQL: audio in, events out.

mod claim;
mod event;
mod hearing;
mod intake;
mod tally;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub use claim::{Claim, MOST_OWN_SPEAKERS, OwnPool};
pub use event::{Decision, Event, NetworkRequest, Score};
pub use hearing::Hearing;
use intake::Intake;
use tally::Tally;
pub use tally::evidence;

use crate::audio::{AudioError, AudioFormat};
use crate::bundle::BundleFile;
use crate::decision::{Assessment, Evidence, Judge, Policy, Reason};
use crate::embedding::{Heard, Stretch};
use crate::features::{BLOCK_FRAMES, SpeechBlock, duration_of};

#[derive(Debug, Clone, Copy)]
pub struct CallSettings {
    pub format: AudioFormat,
    pub policy: Policy,
    /// Whether scores go on after the decision.
    pub continuous: bool,
}

enum Stage {
    Unclaimed,
    Scoring(Box<(Claim, Tally)>),
    /// Nothing more will be scored.
    Deaf,
}

/// What follows once the evidence is up to date.
#[derive(Clone, Copy)]
enum Step {
    Look { audio: Duration },
    GoOn,
    Conclude,
}

/// Its events depend on the audio alone, never on how it was cut into messages or how long the network took.
pub struct Call {
    bundle: Arc<BundleFile>,
    settings: CallSettings,
    intake: Intake,
    stage: Stage,
    request: Option<Stretch>,
    /// Nothing is scored while a step waits for the network.
    held_step: Option<Step>,
    /// Speech left unscored because the enrolment holds the same audio.
    repeated_frames: usize,
    is_decided: bool,
    events: VecDeque<Event>,
}

impl Call {
    pub fn new(bundle: Arc<BundleFile>, settings: CallSettings) -> Self {
        Self {
            intake: Intake::new(settings.format, bundle.engine.front_end()),
            stage: Stage::Unclaimed,
            request: None,
            held_step: None,
            repeated_frames: 0,
            is_decided: false,
            events: VecDeque::new(),
            bundle,
            settings,
        }
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Slow work, whose result must go to [`Self::handle_heard`] before the call can go on.
    pub fn poll_request(&mut self) -> Option<NetworkRequest> {
        self.request.take().map(|stretch| NetworkRequest { bundle: Arc::clone(&self.bundle), stretch })
    }

    /// Whether the call wants no more input.
    pub fn is_over(&self) -> bool {
        self.is_decided && !self.settings.continuous
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.intake.is_paused = is_paused;
    }

    /// Takes the claimed speaker, or the reason why there is nothing to compare with. Only the first claim counts.
    pub fn handle_claim(&mut self, claim: Result<Claim, Reason>) {
        match (&self.stage, claim) {
            (Stage::Unclaimed, Ok(claim)) => {
                let tally = Tally::new(&self.bundle.engine, claim.models().len());
                self.stage = Stage::Scoring(Box::new((claim, tally)));
                self.advance();
            }
            (Stage::Unclaimed, Err(reason)) => self.handle_abort(reason),
            _ => {}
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

    pub fn handle_heard(&mut self, heard: Heard) {
        if let (Some(step), Stage::Scoring(scoring)) = (self.held_step.take(), &mut self.stage) {
            scoring.1.add_heard(heard);
            self.take(step, None);
            self.advance();
        }
    }

    /// Stops scoring. An undecided call is decided for `reason`.
    pub fn handle_abort(&mut self, reason: Reason) {
        self.decide(reason, self.intake.audio());
        (self.stage, self.request, self.held_step) = (Stage::Deaf, None, None);
    }

    fn advance(&mut self) {
        while self.held_step.is_none() {
            match &mut self.stage {
                Stage::Deaf => return self.intake.discard(),
                Stage::Unclaimed if self.intake.has_ended() => self.handle_abort(Reason::NoClaim),
                Stage::Unclaimed => return self.intake.keep_latest(),
                Stage::Scoring(scoring) => match self.intake.next_block() {
                    Some(block) => self.hear(block),
                    None if self.intake.has_ended() && !self.is_decided => {
                        let stretch = scoring.1.last_stretch();
                        self.take(Step::Conclude, stretch);
                    }
                    None => return,
                },
            }
        }
    }

    fn hear(&mut self, block: SpeechBlock) {
        let Stage::Scoring(scoring) = &mut self.stage else { return };
        let (claim, tally) = &mut **scoring;
        // A prompt or music that got into the enrolment would match itself far better than any voice.
        if claim.repeats_enrolment(&self.bundle, &block) {
            self.repeated_frames += block.frames();
            return;
        }
        let (audio, is_whole) = (duration_of(block.end()), block.frames() == BLOCK_FRAMES);
        let stretch = tally.add(&self.bundle.engine, &claim.models(), block);
        self.take(if is_whole { Step::Look { audio } } else { Step::GoOn }, stretch);
    }

    /// Takes `step` now, or once the network has heard `stretch`.
    fn take(&mut self, step: Step, stretch: Option<Stretch>) {
        match step {
            _ if stretch.is_some() => (self.request, self.held_step) = (stretch, Some(step)),
            Step::Look { audio } => self.look(audio),
            Step::GoOn => {}
            Step::Conclude => self.conclude(),
        }
    }

    fn assess(&self) -> Option<(Judge<'_>, Evidence, Assessment)> {
        let Stage::Scoring(scoring) = &self.stage else { return None };
        let (claim, tally) = &**scoring;
        let evidence = claim.evidence(&tally.totals(&self.bundle.engine, &claim.models()));
        let judge = claim.judge(&self.bundle, self.settings.policy);
        let assessment = judge.assess(&evidence);
        Some((judge, evidence, assessment))
    }

    fn look(&mut self, audio: Duration) {
        let Some((judge, evidence, look)) = self.assess() else { return };
        let (Assessment { frames, scores, threshold }, verdict) = (look, judge.early_verdict(look));
        self.events.push_back(Event::Score(Score { scores, threshold, speech: duration_of(frames), audio, evidence }));
        if let Some(reason) = verdict {
            self.decide(reason, audio);
        }
        if self.is_over() {
            self.stage = Stage::Deaf;
        }
    }

    fn conclude(&mut self) {
        if let Stage::Scoring(scoring) = &mut self.stage {
            scoring.1.rescore(&self.bundle.engine, &scoring.0.models());
        }
        self.handle_abort(self.assess().map_or(Reason::NoClaim, |(judge, _, look)| judge.last_verdict(look)));
    }

    fn decide(&mut self, reason: Reason, audio: Duration) {
        if std::mem::replace(&mut self.is_decided, true) {
            return;
        }
        let Assessment { frames, scores, threshold } = self.assess().map(|(.., look)| look).unwrap_or_default();
        let is_mostly_repeats = self.repeated_frames > frames.max(BLOCK_FRAMES);
        let reason = if is_mostly_repeats { Reason::Replay } else { reason };
        let decision = Decision { reason, scores, threshold, speech: duration_of(frames), audio };
        self.events.push_back(Event::Decision(decision));
    }
}
