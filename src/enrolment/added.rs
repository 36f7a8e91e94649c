//! Checks that speech which is added to a voiceprint is the same person's.

use std::time::Duration;

use super::error::EnrolmentError;
use crate::bundle::Bundle;
use crate::claim::Claim;
use crate::decision::{FalseAcceptRate, Policy, Reason, lead};
use crate::features::{KeptSpeech, SpeechBlock, frames_in};

pub const LEAST_ADDED_SPEECH: Duration = Duration::from_secs(5);
/// Beside the enrolment's own, which always stays.
const MOST_ADDED_SPEECH: Duration = Duration::from_secs(120);
/// A tenth of a call's, since a voice that gets in here opens the account for good.
const FALSE_ACCEPT_RATE: f64 = 0.001;
/// Good speech could carry a moment of another voice in with it. So every 2 s is also weighed alone. Speech stays
/// only if some window of it would pass as a call, and none favours the speaker by less than this share of the median.
const WINDOW_BLOCKS: usize = 4;
const LEAST_SHARE_OF_LEAD: f32 = 0.6;

/// The speaker to whom speech is to be added.
pub struct Addition {
    pub claim: Claim,
    pub enrolled: Vec<KeptSpeech>,
    pub added_before: Vec<KeptSpeech>,
    /// Whether their identity was confirmed another way, so that the speech need not match.
    pub is_confirmed: bool,
}

impl Addition {
    /// Returns the speech to keep: the enrolment's own, the newest that was added before, and then `added`.
    pub(super) fn with(mut self, bundle: &Bundle, added: Vec<KeptSpeech>) -> Result<Vec<KeptSpeech>, EnrolmentError> {
        let recordings: Vec<_> = added.iter().map(|speech| speech.blocks(bundle.engine.front_end())).collect();
        let blocks = recordings.concat();
        let mut is_kept: Vec<bool> =
            blocks.iter().map(|block| !self.claim.claimed().fingerprint.contains(block)).collect();
        if 2 * is_kept.iter().filter(|&&is_fresh| is_fresh).count() <= blocks.len() {
            return Err(EnrolmentError::AlreadyHeard);
        }
        if !self.is_confirmed {
            keep_matching(bundle, &self.claim, &blocks, &mut is_kept)?;
        }
        let mut rest = &is_kept[..];
        let part = |(speech, blocks): (&KeptSpeech, &Vec<SpeechBlock>)| {
            let is_kept = rest.split_off(..blocks.len())?;
            speech.with_blocks(|block| is_kept.get(block) == Some(&true))
        };
        let added: Vec<KeptSpeech> = added.iter().zip(&recordings).filter_map(part).collect();

        let (earlier, frames) = (&mut self.added_before, KeptSpeech::total_frames);
        while !earlier.is_empty() && frames(earlier) + frames(&added) > frames_in(MOST_ADDED_SPEECH) {
            earlier.remove(0);
        }
        Ok([self.enrolled, self.added_before, added].concat())
    }
}

fn keep_matching(
    bundle: &Bundle,
    claim: &Claim,
    blocks: &[SpeechBlock],
    is_kept: &mut [bool],
) -> Result<(), EnrolmentError> {
    let fresh: Vec<SpeechBlock> =
        blocks.iter().zip(&*is_kept).filter(|pair| *pair.1).map(|pair| pair.0.clone()).collect();
    // The verdict is on all of it: picking the best windows first would flatter an impostor.
    let rate = FalseAcceptRate::new(FALSE_ACCEPT_RATE).expect("it is in range");
    let judge = claim.judge(bundle, Policy::at_rate(rate));
    let whole = claim.evidence(&bundle.engine.score(&claim.models(), &fresh));
    if judge.last_verdict(judge.assess(&whole)) != Reason::Match {
        return Err(EnrolmentError::NotTheSpeaker);
    }

    let as_a_call = claim.judge(bundle, Policy::default());
    let weigh = |(start, window): (usize, &[SpeechBlock])| {
        let totals = bundle.engine.score(&claim.models(), window);
        let evidence = claim.evidence(&totals);
        // A similarity is the surer measure, but a window may be too short to have one.
        let lead = match whole.similarity {
            Some(_) => evidence.similarity?,
            None => (lead(&totals.ratios) / totals.frames as f64) as f32,
        };
        let look = as_a_call.assess(&evidence);
        Some((start, lead, look.scores.log_likelihood_ratio >= look.threshold))
    };
    let windows: Vec<(usize, f32, bool)> = blocks.windows(WINDOW_BLOCKS).enumerate().filter_map(weigh).collect();
    let mut leads: Vec<f32> = windows.iter().map(|(_, lead, _)| *lead).collect();
    leads.sort_by(f32::total_cmp);
    let mut is_vouched_for = vec![false; blocks.len()];
    for (start, lead, would_be_accepted) in windows {
        if lead < LEAST_SHARE_OF_LEAD * leads[leads.len() / 2] {
            is_kept[start..][..WINDOW_BLOCKS].fill(false);
        } else if would_be_accepted {
            is_vouched_for[start..][..WINDOW_BLOCKS].fill(true);
        }
    }
    is_kept.iter_mut().zip(is_vouched_for).for_each(|(is_kept, is_vouched_for)| *is_kept &= is_vouched_for);

    is_kept.contains(&true).then_some(()).ok_or(EnrolmentError::NotTheSpeaker)
}
