//! Decodes an enrolment's recordings as they arrive.

use super::speech::Enrolment;
use super::turns::Moment;
use super::voices::VoiceSearch;
use crate::audio::{AudioError, AudioFormat, SAMPLE_RATE, StreamDecoder};

const MOST_AUDIO_MINUTES: usize = 30;
pub const MOST_ENROLMENT_SAMPLES: usize = MOST_AUDIO_MINUTES * 60 * SAMPLE_RATE as usize;
const MOST_RECORDINGS: usize = 10_000;

/// One speaker's recordings, as they arrive.
#[derive(Default)]
pub struct EnrolmentAudio {
    decoder: Option<StreamDecoder>,
    recordings: Vec<Vec<f32>>,
    earlier_samples: usize,
    /// When the speaker is talking, where a client has said so.
    pub voice_at: Option<Moment>,
}

impl EnrolmentAudio {
    pub fn begin_recording(&mut self, format: AudioFormat) -> Result<(), AudioError> {
        if self.recordings.len() == MOST_RECORDINGS {
            return Err(AudioError::OverLimit(format!("an enrolment takes at most {MOST_RECORDINGS} recordings")));
        }
        self.end_recording();
        self.decoder = Some(StreamDecoder::new(format));
        self.recordings.push(Vec::new());
        Ok(())
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), AudioError> {
        let Some((decoder, samples)) = self.decoder.as_mut().zip(self.recordings.last_mut()) else {
            let unannounced = || AudioError::Malformed("audio came before a recording message gave its format".into());
            return bytes.is_empty().then_some(()).ok_or_else(unannounced);
        };
        decoder.push(bytes, samples)?;
        if self.samples() > MOST_ENROLMENT_SAMPLES {
            return Err(AudioError::OverLimit(format!(
                "an enrolment takes at most {MOST_AUDIO_MINUTES} minutes of audio"
            )));
        }
        Ok(())
    }

    pub fn samples(&self) -> usize {
        self.earlier_samples + self.decoder.as_ref().and(self.recordings.last()).map_or(0, Vec::len)
    }

    fn end_recording(&mut self) {
        if let Some((mut decoder, samples)) = self.decoder.take().zip(self.recordings.last_mut()) {
            decoder.finish(samples);
            self.earlier_samples += samples.len();
        }
    }

    pub fn finish(mut self, search: VoiceSearch) -> Enrolment {
        self.end_recording();
        Enrolment::new(&self.recordings, search, self.voice_at)
    }
}
