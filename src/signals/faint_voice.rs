//! Keeps a faint voice, such as the agent's echo or a television, from rejecting a caller who has not spoken yet.

use super::signal::{Answer, CallSoFar, Proposal, Signal, Verdict};
use crate::decision::{AudioDoubt, Reason};
use crate::features::is_faint;

pub struct FaintVoice;

impl Signal for FaintVoice {
    fn review(&mut self, call: CallSoFar, proposal: Proposal) -> Answer {
        // At hang-up nobody louder can come, so the faint voice was the caller's.
        if proposal.reason != Reason::Mismatch || proposal.has_hung_up || !is_faint(call.speech) {
            Answer::Pass
        } else if proposal.can_wait {
            Answer::Wait
        } else {
            Answer::Veto(Verdict::doubting(Reason::Uncertain, AudioDoubt::Faint))
        }
    }
}
