//! The one way from scored speech to a verdict, which live calls and recorded ones both take.

use std::collections::VecDeque;
use std::time::Duration;

use super::event::{Decision, Event, Score};
use super::settings::CallSettings;
use crate::bundle::Bundle;
use crate::claim::Claim;
use crate::decision::{Assessment, Policy};
use crate::engine::Totals;
use crate::features::{BLOCK_FRAMES, SpeechBlock, duration_of, frames_in};
use crate::signals::{Account, CallSoFar, Proposal, ScoredBlock, Signals, Verdict};

/// A call's speech so far, with its totals for the claim's models.
#[derive(Clone, Copy)]
pub struct ScoredSpeech<'a> {
    pub blocks: &'a [SpeechBlock],
    pub totals: &'a Totals,
}

impl<'a> ScoredSpeech<'a> {
    fn of_call(self, bundle: &'a Bundle, claim: &'a Claim) -> CallSoFar<'a> {
        CallSoFar { bundle, claim, speech: self.blocks, totals: self.totals }
    }
}

pub struct Verification {
    claim: Claim,
    /// The speaker's place among those whom the call claims.
    holder: usize,
    policy: Policy,
    signals: Signals,
    summed_lead: f64,
    is_decided: bool,
}

impl Verification {
    pub fn new(account: Account, holder: usize, settings: &CallSettings) -> Self {
        let (signals, claim) = Signals::new(settings.signals, settings.format, account);
        Self { claim, holder, policy: settings.policy, signals, summed_lead: 0.0, is_decided: false }
    }

    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    /// Whether blocks must still carry their samples.
    pub fn needs_samples(&self) -> bool {
        self.signals.need_samples()
    }

    pub fn needs_segments(&self) -> bool {
        self.signals.need_segments()
    }

    /// Whether `block` may be scored.
    pub fn admits(&mut self, block: &SpeechBlock) -> bool {
        self.signals.admit(&self.claim, block)
    }

    /// Whether all the speech so far was not the caller's, so that scoring must start again.
    pub fn disowns(&self, bundle: &Bundle, speech: ScoredSpeech) -> bool {
        self.signals.disown(speech.of_call(bundle, &self.claim))
    }

    /// Takes a look now that `block` has been scored. Its alerts and scores go to `events`.
    pub fn look(
        &mut self,
        bundle: &Bundle,
        block: &SpeechBlock,
        speech: ScoredSpeech,
        events: &mut VecDeque<Event>,
    ) -> Option<Verdict> {
        let (call, audio) = (speech.of_call(bundle, &self.claim), duration_of(block.end()));
        // The totals may have started again with this block.
        let earlier_lead = if speech.totals.frames == block.frames() { 0.0 } else { self.summed_lead };
        self.summed_lead = call.summed_lead();
        let (lead, segment_similarity) =
            ((self.summed_lead - earlier_lead) as f32, self.claim.similarity(&speech.totals.latest_segment));
        let alerts = self.signals.observe(call, ScoredBlock { block, lead, segment_similarity });
        events.extend(alerts.into_iter().map(|alert| Event::Alert { alert, audio }));
        if block.frames() < BLOCK_FRAMES {
            return None;
        }

        let (judge, evidence) = (self.claim.judge(bundle, self.policy), self.claim.evidence(speech.totals));
        let assessment @ Assessment { frames, scores, threshold, .. } = judge.assess(&evidence);
        events.push_back(Event::Score(Score {
            holder: self.holder,
            scores,
            threshold,
            speech: duration_of(frames),
            audio,
            evidence,
        }));
        let reason = judge.early_verdict(assessment).filter(|_| !self.is_decided)?;
        let can_wait = frames < frames_in(self.policy.most_speech());
        self.signals.review(call, Proposal { reason, can_wait, has_hung_up: false }).inspect(|_| self.is_decided = true)
    }

    /// The verdict at hang-up, on all the speech normalised as one.
    pub fn last_look(&mut self, bundle: &Bundle, speech: ScoredSpeech) -> Verdict {
        let judge = self.claim.judge(bundle, self.policy);
        let reason = judge.last_verdict(judge.assess(&self.claim.evidence(speech.totals)));
        let verdict = self
            .signals
            .review(speech.of_call(bundle, &self.claim), Proposal { reason, can_wait: false, has_hung_up: true });
        self.is_decided = true;
        verdict.expect("no signal can wait")
    }

    /// The decision for `verdict`, with the scores that `totals` give.
    pub fn decision(&self, bundle: &Bundle, totals: &Totals, verdict: &Verdict, audio: Duration) -> Decision {
        let assessment = self.claim.judge(bundle, self.policy).assess(&self.claim.evidence(totals));
        Decision::new(verdict, self.holder, assessment, audio)
    }
}
