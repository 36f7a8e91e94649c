//! Keeps the voices of agents and prompts from being scored as a customer's.

use std::sync::Arc;
use std::time::Duration;

use super::signal::{Answer, CallSoFar, Proposal, Signal};
use crate::bundle::Bundle;
use crate::claim::{Claim, Entry, Likeness, Probe, VoiceList};
use crate::decision::{Policy, Reason};
use crate::features::{BLOCK_FRAMES, SpeechBlock, frames_in};
use crate::ids::AgentId;

pub const MOST_AGENTS: usize = 2000;
/// The share of other people who are taken for an agent, however many agents there are.
pub const AGENT_FALSE_ALARM_RATE: f64 = 0.01;
/// An accept needs the claimed speaker's log-likelihood ratio to lead every agent's by this much.
const LEAST_LEAD: f32 = 2.0;
/// An account may have been enrolled from an agent. Where it resembles one, it needs this lead, on this much speech.
const LEAST_LEAD_OVER_LOOKALIKE: f32 = 3.5;
const LOOKALIKE_SPEECH: Duration = Duration::from_secs(6);
/// It does so within this share of its cohort's reach, less the next for each nat in the count of agents.
const LOOKALIKE_SHARE: f32 = 0.975;
const SHARE_PER_NAT: f32 = 0.007;

pub type Agents = VoiceList<AgentId>;

/// An opening ends at the first look that could accept, so starting again takes that look away.
fn opening_blocks() -> usize {
    frames_in(Policy::LEAST_SPEECH) / BLOCK_FRAMES
}

fn is_agents_opening(agents: &Agents, probe: Option<Probe>) -> bool {
    probe.is_some_and(|probe| agents.find(&probe, AGENT_FALSE_ALARM_RATE).is_some())
}

/// How many blocks at the start of a recorded call a live one would pass over as an agent's.
pub fn agents_opening(bundle: &Bundle, agents: &Agents, speech: &[SpeechBlock]) -> usize {
    let is_agents =
        |opening: &&[SpeechBlock]| !agents.is_empty() && is_agents_opening(agents, Probe::new(bundle, opening, None));
    speech.chunks_exact(opening_blocks()).take_while(is_agents).count() * opening_blocks()
}

pub struct KnownAgent(pub Arc<Agents>);

impl KnownAgent {
    /// Two voiceprints hold far more speech than a call, so they show a likeness that its first seconds may not.
    fn lookalike(&self, claim: &Claim) -> Option<&Entry<AgentId>> {
        let reach = claim.cohort().members.last()?.distance;
        let most = reach * (LOOKALIKE_SHARE - SHARE_PER_NAT * (self.0.len() as f32).ln());
        let distances = self
            .0
            .entries()
            .iter()
            .map(|agent| (claim.claimed().neighbour(0, &agent.voiceprint, true).distance, agent));
        distances.filter(|(distance, _)| *distance < most).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, agent)| agent)
    }

    fn doubts_match(&self, call: CallSoFar, probe: &Probe) -> bool {
        let claimed = Likeness::new(call.bundle, call.claim, call.claim.evidence(call.totals)).log_likelihood_ratio();
        let lead_over = |agent: Likeness| claimed - agent.log_likelihood_ratio();
        self.0.nearest(probe).is_some_and(|(_, nearest)| lead_over(nearest) < LEAST_LEAD)
            || self.lookalike(call.claim).is_some_and(|agent| {
                call.totals.frames < frames_in(LOOKALIKE_SPEECH)
                    || lead_over(self.0.likeness(agent, probe)) < LEAST_LEAD_OVER_LOOKALIKE
            })
    }
}

impl Signal for KnownAgent {
    fn disowns(&self, call: CallSoFar) -> bool {
        call.speech.len() == opening_blocks() && is_agents_opening(&self.0, call.probe())
    }

    fn review(&mut self, call: CallSoFar, proposal: Proposal) -> Answer {
        let Some(probe) = call.probe().filter(|_| proposal.reason != Reason::NotEnoughSpeech) else {
            return Answer::Pass;
        };
        let may_be_agent = match proposal.reason {
            Reason::Match => self.doubts_match(call, &probe),
            _ => self.0.find(&probe, AGENT_FALSE_ALARM_RATE).is_some(),
        };
        match (may_be_agent, proposal.can_wait) {
            (false, _) => Answer::Pass,
            (true, true) => Answer::Wait,
            (true, false) => Answer::Veto(Reason::Agent.into()),
        }
    }
}
