//! Stores a call's speech as it comes, where the client has asked for that. The call does not wait for the store.

use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::task::JoinHandle;

use super::calls::Calls;
use crate::audio::SAMPLE_RATE;
use crate::call::Call;
use crate::features::speech_mask;
use crate::ids::{CallId, SpeakerId};
use crate::server::telemetry;
use crate::store::HeldPiece;

const PIECE_SAMPLES: usize = 10 * SAMPLE_RATE as usize;
/// At most five minutes are held. Pieces without speech do not count.
const MOST_SAMPLES: usize = 30 * PIECE_SAMPLES;

/// Room for the pieces of all calls on their way to the store. Only recordings, or a store that is far behind, fill it.
static QUEUE_ROOM: Semaphore = Semaphore::const_new(256);

struct Piece {
    samples: Vec<f32>,
    speaker: Option<SpeakerId>,
    room: SemaphorePermit<'static>,
}

pub struct HeldSpeechWriter {
    pieces: mpsc::UnboundedSender<Piece>,
    writing: JoinHandle<()>,
}

impl HeldSpeechWriter {
    pub fn new(calls: Arc<Calls>, call: CallId) -> Self {
        let (pieces, queue) = mpsc::unbounded_channel();
        Self { pieces, writing: tokio::spawn(write(calls, call, SystemTime::now(), queue)) }
    }

    pub fn is_due(call: &mut Call) -> bool {
        call.tap().as_ref().is_some_and(|samples| samples.len() >= PIECE_SAMPLES)
    }

    /// Sends the audio since the last flush to be stored, under the `speaker` that the call has claimed so far.
    pub async fn flush(&self, call: &mut Call, speaker: Option<SpeakerId>) {
        let room = QUEUE_ROOM.acquire().await.expect("it is never closed");
        let samples = call.tap().as_mut().map(std::mem::take).unwrap_or_default();
        let _ = self.pieces.send(Piece { samples, speaker, room });
    }

    /// Returns once all is stored, so that a client whose call has ended can enrol from it.
    pub async fn finish(self) {
        drop(self.pieces);
        let _ = self.writing.await;
    }
}

/// A failure loses only the chance to enrol from a piece, so the call goes on.
async fn write(calls: Arc<Calls>, call: CallId, call_began: SystemTime, mut queue: mpsc::UnboundedReceiver<Piece>) {
    let (mut held_samples, mut named, lifetime) = (0, None, calls.config.limits.held_speech);
    while let Some(Piece { mut samples, speaker, room: _room }) = queue.recv().await {
        if held_samples >= MOST_SAMPLES || !speech_mask(&samples).contains(&true) {
            samples.clear();
        }
        if samples.is_empty() && speaker == named {
            continue;
        }
        held_samples += samples.len();
        let piece = HeldPiece { call: &call, speaker: speaker.as_ref(), samples, call_began, lifetime };
        match telemetry::timed("hold_speech", calls.store.hold_speech(piece)).await {
            Ok(()) => named = speaker,
            Err(error) => tracing::error!(%error, "cannot hold a call's speech"),
        }
    }
}
