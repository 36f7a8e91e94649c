//! Stores a call's speech as it comes, where the client has asked for that.

use std::time::SystemTime;

use super::calls::Calls;
use super::recorder::Ledger;
use crate::audio::SAMPLE_RATE;
use crate::call::Call;
use crate::features::speech_mask;

const PIECE_SAMPLES: usize = 10 * SAMPLE_RATE as usize;
/// Five minutes in which someone spoke.
const MOST_SAMPLES: usize = 30 * PIECE_SAMPLES;

pub struct Holder {
    began: SystemTime,
    held_samples: usize,
}

impl Holder {
    pub fn new() -> Self {
        Self { began: SystemTime::now(), held_samples: 0 }
    }

    pub fn is_due(call: &mut Call) -> bool {
        call.tap().as_ref().is_some_and(|samples| samples.len() >= PIECE_SAMPLES)
    }

    /// A failure costs only the chance to enrol, so the call goes on.
    pub async fn flush(&mut self, calls: &Calls, ledger: &Ledger, call: &mut Call) {
        let mut samples = call.tap().as_mut().map(std::mem::take).unwrap_or_default();
        if !speech_mask(&samples).contains(&true) {
            samples.clear();
        }
        self.held_samples += samples.len();
        call.tap().take_if(|_| self.held_samples >= MOST_SAMPLES);
        let about = (&ledger.id, ledger.speaker.as_ref());
        if let Err(error) =
            calls.store.hold_speech(about, &samples, (self.began, calls.config.limits.held_speech)).await
        {
            tracing::error!(%error, "cannot hold a call's speech");
        }
    }
}
