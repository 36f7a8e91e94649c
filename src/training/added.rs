//! Checks that speech which is added to a voiceprint is the same person's.

use std::time::Duration;

use super::EnrolmentError;
use crate::bundle::Bundle;
use crate::call::Claim;
use crate::decision::{FalseAcceptRate, Policy, Reason};
use crate::features::{KeptSpeech, SpeechBlock, frames_in};

pub const LEAST_ADDED_SPEECH: Duration = Duration::from_secs(5);
/// Beside the enrolment's own, which always stays.
const MOST_ADDED_SPEECH: Duration = Duration::from_secs(120);
/// A tenth of a call's, since a voice that gets in here opens the account for good.
const FALSE_ACCEPT_RATE: f64 = 0.001;

/// Returns the speech to keep after the enrolment's own: the newest of `earlier`, and then `added`.
pub fn add_speech(
    bundle: &Bundle,
    claim: &Claim,
    mut earlier: Vec<KeptSpeech>,
    added: Vec<KeptSpeech>,
) -> Result<Vec<KeptSpeech>, EnrolmentError> {
    let rate = FalseAcceptRate::new(FALSE_ACCEPT_RATE).expect("it is in range");
    let policy = Policy::new(rate, Policy::LEAST_SPEECH, Policy::MOST_SPEECH).expect("they are the defaults");
    let blocks: Vec<SpeechBlock> = added.iter().flat_map(|speech| speech.blocks(&bundle.engine.front_end)).collect();
    match claim.verdict_on_all(bundle, policy, blocks) {
        Reason::Match => {}
        Reason::Replay => return Err(EnrolmentError::AlreadyHeard),
        _ => return Err(EnrolmentError::NotTheSpeaker),
    }
    let frames = |speech: &[KeptSpeech]| speech.iter().map(KeptSpeech::frames).sum::<usize>();
    while !earlier.is_empty() && frames(&earlier) + frames(&added) > frames_in(MOST_ADDED_SPEECH) {
        earlier.remove(0);
    }
    earlier.extend(added);
    Ok(earlier)
}
