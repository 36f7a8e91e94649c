//! Stores a call's speech as it comes, where the client has asked for that.

use std::time::SystemTime;

use super::calls::Calls;
use super::recorder::CallRecorder;
use crate::audio::SAMPLE_RATE;
use crate::call::Call;
use crate::features::speech_mask;
use crate::store::HeldPiece;

const PIECE_SAMPLES: usize = 10 * SAMPLE_RATE as usize;
/// At most five minutes are held. Pieces without speech do not count.
const MOST_SAMPLES: usize = 30 * PIECE_SAMPLES;

pub struct HeldSpeechWriter {
    began: SystemTime,
    held_samples: usize,
}

impl HeldSpeechWriter {
    pub fn new() -> Self {
        Self { began: SystemTime::now(), held_samples: 0 }
    }

    pub fn is_due(call: &mut Call) -> bool {
        call.tap().as_ref().is_some_and(|samples| samples.len() >= PIECE_SAMPLES)
    }

    /// Stores the audio since the last flush. A failure loses only the chance to enrol from it, so the call goes on.
    pub async fn flush(&mut self, calls: &Calls, recorder: &CallRecorder, call: &mut Call) {
        let mut samples = call.tap().as_mut().map(std::mem::take).unwrap_or_default();
        if !speech_mask(&samples).contains(&true) {
            samples.clear();
        }
        self.held_samples += samples.len();
        call.tap().take_if(|_| self.held_samples >= MOST_SAMPLES);
        let (call, speaker, lifetime) = (&recorder.id, recorder.speaker.as_ref(), calls.config.limits.held_speech);
        let piece = HeldPiece { call, speaker, samples, call_began: self.began, lifetime };
        if let Err(error) = calls.store.hold_speech(piece).await {
            tracing::error!(%error, "cannot hold a call's speech");
        }
    }
}
