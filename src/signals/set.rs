//! The signals of one call, and how their answers are combined.

use std::sync::Arc;

use super::agents::{Agents, KnownAgent};
use super::audio_quality::AudioQuality;
use super::faint_voice::FaintVoice;
use super::replay::Replay;
use super::signal::{Alert, Answer, CallSoFar, Proposal, ScoredBlock, Signal, Verdict};
use super::speaker_change::SpeakerChange;
use super::tampering::Tampering;
use super::watchlist::{Screening, WatchlistSignal};
use crate::audio::AudioFormat;
use crate::claim::Claim;
use crate::features::{Fingerprint, SpeechBlock};

#[derive(Debug, Clone, Copy)]
pub struct SignalSettings {
    pub detects_replay: bool,
    pub detects_speaker_change: bool,
    /// Whether a call that would be rejected is first tried at other sample rates.
    pub detects_wrong_rate: bool,
}

impl SignalSettings {
    pub const ALL: Self = Self { detects_replay: true, detects_speaker_change: true, detects_wrong_rate: true };
    pub const NONE: Self = Self { detects_replay: false, detects_speaker_change: false, detects_wrong_rate: false };
}

/// A claim, with what the deployment knows that bears on it.
pub struct Account {
    pub claim: Claim,
    /// Of the speaker's last accepted calls, and of their enrolment before it was trimmed.
    pub known_audio: Fingerprint,
    pub screening: Option<Screening>,
    pub agents: Arc<Agents>,
}

impl From<Claim> for Account {
    fn from(claim: Claim) -> Self {
        Self { claim, known_audio: Fingerprint::default(), screening: None, agents: Arc::default() }
    }
}

pub struct Signals(Vec<Box<dyn Signal>>);

fn boxed(signal: impl Signal + 'static) -> Box<dyn Signal> {
    Box::new(signal)
}

impl Signals {
    /// Also gives the account's claim back.
    pub fn new(settings: SignalSettings, format: AudioFormat, account: Account) -> (Self, Claim) {
        let signals = [
            settings.detects_replay.then(|| boxed(Replay::new(account.known_audio))),
            account.screening.map(|screening| boxed(WatchlistSignal::new(screening))),
            (!account.agents.is_empty()).then(|| boxed(KnownAgent(account.agents))),
            Some(boxed(AudioQuality::new(format, settings.detects_wrong_rate))),
            Some(boxed(FaintVoice)),
            Some(boxed(Tampering::default())),
            settings.detects_speaker_change.then(|| boxed(SpeakerChange::default())),
        ];
        (Self(signals.into_iter().flatten().collect()), account.claim)
    }

    pub fn admit(&mut self, claim: &Claim, block: &SpeechBlock) -> bool {
        self.0.iter_mut().all(|signal| signal.admits(claim, block))
    }

    pub fn disown(&self, call: CallSoFar) -> bool {
        self.0.iter().any(|signal| signal.disowns(call))
    }

    pub fn need_samples(&self) -> bool {
        self.0.iter().any(|signal| signal.needs_samples())
    }

    pub fn need_segments(&self) -> bool {
        self.0.iter().any(|signal| signal.needs_segments())
    }

    pub fn observe(&mut self, call: CallSoFar, scored: ScoredBlock) -> Vec<Alert> {
        self.0.iter_mut().filter_map(|signal| signal.observe(call, scored)).collect()
    }

    /// The call's verdict, unless a signal wants more speech. A veto that names a fraudster goes before the others.
    pub fn review(&mut self, call: CallSoFar, proposal: Proposal) -> Option<Verdict> {
        let mut vetoes = Vec::new();
        for signal in &mut self.0 {
            match signal.review(call, proposal) {
                Answer::Wait if proposal.can_wait => return None,
                Answer::Wait | Answer::Pass => {}
                Answer::Veto(veto) => vetoes.push(veto),
            }
        }
        let verdict = vetoes.into_iter().min_by_key(|veto| veto.fraudster.is_none()).unwrap_or(proposal.reason.into());
        self.0.retain_mut(|signal| signal.outlasts(call, verdict.reason));
        Some(verdict)
    }
}
