//! From kept speech to a voiceprint.

use std::time::Duration;

use super::error::EnrolmentError;
use crate::bundle::{Bundle, Voiceprint};
use crate::engine::Engine;
use crate::engine::gmm::InvalidGmm;
use crate::features::{Fingerprint, KeptSpeech, SpeechBlock, frames_in};

/// Shorter recordings are normalised together, since their own statistics would be poor.
const SHORTEST_SESSION: Duration = Duration::from_secs(8);

pub fn voiceprint(engine: &Engine, speech: &[KeptSpeech]) -> Result<Voiceprint, InvalidGmm> {
    let is_short =
        |session: &[SpeechBlock]| session.iter().map(SpeechBlock::frames).sum::<usize>() < frames_in(SHORTEST_SESSION);
    let mut sessions: Vec<Vec<SpeechBlock>> = Vec::new();
    for blocks in speech.iter().map(|recording| recording.blocks(engine.front_end())) {
        match sessions.last_mut() {
            Some(last) if is_short(last) || is_short(&blocks) => last.extend(blocks),
            _ => sessions.push(blocks),
        }
    }
    let fingerprint = Fingerprint::new(speech);
    Ok(Voiceprint::new(engine, &sessions)?.with_fingerprint(fingerprint))
}

/// The voiceprint of new speech. Two strangers on a line unlike any in training would sound alike, so that is refused.
pub fn familiar_voiceprint(bundle: &Bundle, speech: &[KeptSpeech]) -> Result<Voiceprint, EnrolmentError> {
    let built = voiceprint(&bundle.engine, speech)?;
    bundle.decider.novelty_limit.allows(built.novelty).then_some(built).ok_or(EnrolmentError::UnfamiliarAudio)
}
