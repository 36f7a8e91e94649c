//! One live call, as a state machine with no socket, clock or SQL: audio in, events out.

mod claim;
mod event;
mod hearing;
mod tally;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub use claim::{Claim, MOST_OWN_SPEAKERS, OwnPool};
pub use event::{Decision, Event, Score};
pub use hearing::Hearing;
pub use tally::evidence;
use tally::{MOST_KEPT_BLOCKS, Tally};

use crate::audio::{AudioError, AudioFormat, SAMPLE_RATE, StreamDecoder};
use crate::bundle::BundleFile;
use crate::decision::{Assessment, Policy, Reason};
use crate::features::{BLOCK_FRAMES, FrontEnd, SpeechBlock, duration_of};

#[derive(Debug, Clone, Copy)]
pub struct CallSettings {
    pub format: AudioFormat,
    pub policy: Policy,
    /// Whether scores go on after the decision.
    pub continuous: bool,
}

enum Stage {
    /// The latest speech waits for a claim.
    Unclaimed(VecDeque<SpeechBlock>),
    Scoring(Box<(Claim, Tally)>),
    /// Nothing more will be scored.
    Deaf,
}

/// Its events depend on the audio alone, never on how it was cut into messages.
pub struct Call {
    bundle: Arc<BundleFile>,
    settings: CallSettings,
    decoder: StreamDecoder,
    front_end: FrontEnd,
    stage: Stage,
    samples: Vec<f32>,
    samples_heard: u64,
    /// Speech left unscored because the enrolment holds the same audio.
    repeated_frames: usize,
    is_paused: bool,
    is_decided: bool,
    events: VecDeque<Event>,
}

impl Call {
    pub fn new(bundle: Arc<BundleFile>, settings: CallSettings) -> Self {
        Self {
            decoder: StreamDecoder::new(settings.format),
            front_end: FrontEnd::new(&bundle.engine.front_end),
            stage: Stage::Unclaimed(VecDeque::new()),
            samples: Vec::new(),
            samples_heard: 0,
            repeated_frames: 0,
            is_paused: false,
            is_decided: false,
            events: VecDeque::new(),
            bundle,
            settings,
        }
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Whether the call wants no more input.
    pub fn is_over(&self) -> bool {
        self.is_decided && !self.settings.continuous
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
    }

    /// Takes the claimed speaker, or the reason why there is nothing to compare with. Only the first claim counts.
    pub fn handle_claim(&mut self, claim: Result<Claim, Reason>) {
        let Stage::Unclaimed(waiting) = &mut self.stage else { return };
        let waiting = std::mem::take(waiting);
        match claim {
            Ok(claim) => {
                let tally = Tally::new(&self.bundle.engine, claim.models().len());
                self.stage = Stage::Scoring(Box::new((claim, tally)));
                waiting.into_iter().for_each(|block| self.hear(block));
            }
            Err(reason) => self.handle_abort(reason),
        }
    }

    pub fn handle_audio(&mut self, bytes: &[u8]) -> Result<(), AudioError> {
        if self.is_paused {
            self.decoder.skip(bytes);
            return Ok(());
        }
        self.decoder.push(bytes, &mut self.samples)?;
        self.hear_samples();
        Ok(())
    }

    /// The audio has ended, so an undecided call is decided on what there is.
    pub fn handle_end(&mut self) {
        self.decoder.finish(&mut self.samples);
        self.hear_samples();
        let mut blocks = Vec::new();
        self.front_end.finish(&mut blocks);
        blocks.into_iter().for_each(|block| self.hear(block));
        match &mut self.stage {
            Stage::Scoring(scoring) if !self.is_decided => {
                let (claim, tally) = &mut **scoring;
                tally.rescore(&self.bundle.engine, &claim.models());
                let judge = claim.judge(&self.bundle, self.settings.policy);
                let reason = judge.last_verdict(judge.assess(&claim.evidence(tally.totals())));
                self.handle_abort(reason);
            }
            _ => self.handle_abort(Reason::NoClaim),
        }
    }

    /// Stops scoring. An undecided call is decided for `reason`.
    pub fn handle_abort(&mut self, reason: Reason) {
        self.decide(reason, Duration::from_secs(self.samples_heard) / SAMPLE_RATE);
        self.stage = Stage::Deaf;
    }

    fn hear_samples(&mut self) {
        let (samples, mut blocks) = (std::mem::take(&mut self.samples), Vec::new());
        // A second at a time, so that a long message is not analysed past the decision.
        for second in samples.chunks(SAMPLE_RATE as usize) {
            if matches!(self.stage, Stage::Deaf) {
                break;
            }
            self.front_end.push(second, &mut blocks);
            blocks.drain(..).for_each(|block| self.hear(block));
        }
        self.samples_heard += samples.len() as u64;
        self.samples = samples;
        self.samples.clear();
    }

    fn hear(&mut self, block: SpeechBlock) {
        let (claim, tally) = match &mut self.stage {
            Stage::Scoring(scoring) => &mut **scoring,
            Stage::Unclaimed(waiting) => {
                if waiting.len() == MOST_KEPT_BLOCKS {
                    waiting.pop_front();
                }
                return waiting.push_back(block);
            }
            Stage::Deaf => return,
        };
        // A prompt or music that got into the enrolment would match itself far better than any voice.
        if claim.repeats_enrolment(&self.bundle, &block) {
            self.repeated_frames += block.frames();
            return;
        }
        let (audio, is_whole) = (duration_of(block.end()), block.frames() == BLOCK_FRAMES);
        tally.add(&self.bundle.engine, &claim.models(), block);
        if !is_whole {
            return;
        }
        let (judge, evidence) = (claim.judge(&self.bundle, self.settings.policy), claim.evidence(tally.totals()));
        let look = judge.assess(&evidence);
        let (scores, threshold, verdict) = (look.scores, look.threshold, judge.early_verdict(look));
        self.events.push_back(Event::Score(Score {
            scores,
            threshold,
            speech: duration_of(evidence.frames),
            audio,
            evidence,
        }));
        if let Some(reason) = verdict {
            self.decide(reason, audio);
        }
        if self.is_over() {
            self.stage = Stage::Deaf;
        }
    }

    fn decide(&mut self, reason: Reason, audio: Duration) {
        if std::mem::replace(&mut self.is_decided, true) {
            return;
        }
        let Assessment { frames, scores, threshold } = match &self.stage {
            Stage::Scoring(scoring) => {
                let (claim, tally) = &**scoring;
                claim.judge(&self.bundle, self.settings.policy).assess(&claim.evidence(tally.totals()))
            }
            _ => Assessment::default(),
        };
        let is_mostly_repeats = self.repeated_frames > frames.max(BLOCK_FRAMES);
        let reason = if is_mostly_repeats { Reason::Replay } else { reason };
        self.events.push_back(Event::Decision(Decision {
            reason,
            scores,
            threshold,
            speech: duration_of(frames),
            audio,
        }));
    }
}
