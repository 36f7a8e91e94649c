//! From enrolment audio to kept speech, and from kept speech to a voiceprint.

use std::time::Duration;

use super::voices::{Voices, find_voices};
use crate::audio::{AudioError, AudioFormat, SAMPLE_RATE, StreamDecoder};
use crate::bundle::Voiceprint;
use crate::features::{Fingerprint, KeptSpeech, SpeechBlock, duration_of, frames_in, speech_mask};
use crate::gmm::{GmmEngine, InvalidGmm};

const LEAST_SPEECH: Duration = Duration::from_secs(10);
/// More speech than this adds little, and is not kept.
const MOST_SPEECH: Duration = Duration::from_secs(120);
const MOST_AUDIO_MINUTES: usize = 30;
/// Shorter recordings are normalised together, since their own statistics would be poor.
const SHORTEST_SESSION: Duration = Duration::from_secs(8);

#[derive(Debug, thiserror::Error)]
pub enum EnrolmentError {
    #[error("not enough speech to enrol: found {:.1} s, and {LEAST_SPEECH:?} are needed", .0.as_secs_f32())]
    NotEnoughSpeech(Duration),
    #[error("the audio seems to hold a second voice, such as an agent's or a prompt: enrol the speaker's voice alone")]
    SecondVoice,
    #[error("the audio is too uniform to be speech")]
    Uniform(#[from] InvalidGmm),
}

/// One speaker's recordings, as they arrive.
#[derive(Default)]
pub struct EnrolmentAudio {
    decoder: Option<StreamDecoder>,
    recordings: Vec<Vec<f32>>,
    earlier_samples: usize,
}

impl EnrolmentAudio {
    pub fn begin_recording(&mut self, format: AudioFormat) {
        self.end_recording();
        self.decoder = Some(StreamDecoder::new(format));
        self.recordings.push(Vec::new());
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<(), AudioError> {
        let Some((decoder, samples)) = self.decoder.as_mut().zip(self.recordings.last_mut()) else {
            let unannounced = || AudioError::Malformed("audio came before a recording message gave its format".into());
            return bytes.is_empty().then_some(()).ok_or_else(unannounced);
        };
        decoder.push(bytes, samples)?;
        if self.earlier_samples + samples.len() > MOST_AUDIO_MINUTES * 60 * SAMPLE_RATE as usize {
            return Err(AudioError::OverLimit(format!(
                "an enrolment takes at most {MOST_AUDIO_MINUTES} minutes of audio"
            )));
        }
        Ok(())
    }

    fn end_recording(&mut self) {
        if let Some((mut decoder, samples)) = self.decoder.take().zip(self.recordings.last_mut()) {
            decoder.finish(samples);
            self.earlier_samples += samples.len();
        }
        self.recordings.pop_if(|samples| samples.is_empty());
    }

    pub fn finish(mut self) -> Enrolment {
        self.end_recording();
        Enrolment::new(&self.recordings)
    }
}

/// The speech of one voice, from any number of recordings.
pub struct Enrolment {
    pub speech: Vec<KeptSpeech>,
    /// How much speech was left out because it may be someone else's.
    pub other_voice: Duration,
    has_two_voices: bool,
}

impl Enrolment {
    pub fn new(recordings: &[Vec<f32>]) -> Self {
        let mut masks: Vec<Vec<bool>> = recordings.iter().map(|samples| speech_mask(samples)).collect();
        speech_frames(&mut masks).skip(frames_in(MOST_SPEECH)).for_each(|is_speech| *is_speech = false);

        let (voices, mut dropped) = (find_voices(recordings, &masks), 0);
        if let Voices::One { is_other } = &voices {
            for (is_speech, _) in speech_frames(&mut masks).zip(is_other).filter(|(_, is_other)| **is_other) {
                *is_speech = false;
                dropped += 1;
            }
        }
        let with_speech = recordings.iter().zip(&masks).filter(|(_, mask)| mask.contains(&true));
        Self {
            speech: with_speech.map(|(samples, mask)| KeptSpeech::new(samples, mask)).collect(),
            other_voice: duration_of(dropped),
            has_two_voices: matches!(voices, Voices::Two),
        }
    }

    /// Whether the speech is fit to enrol.
    pub fn check(&self) -> Result<(), EnrolmentError> {
        let heard = duration_of(self.speech.iter().map(KeptSpeech::frames).sum()) + self.other_voice;
        if heard < LEAST_SPEECH {
            return Err(EnrolmentError::NotEnoughSpeech(heard));
        }
        if self.has_two_voices { Err(EnrolmentError::SecondVoice) } else { Ok(()) }
    }
}

fn speech_frames(masks: &mut [Vec<bool>]) -> impl Iterator<Item = &mut bool> {
    masks.iter_mut().flatten().filter(|is_speech| **is_speech)
}

pub fn voiceprint(engine: &GmmEngine, speech: &[KeptSpeech]) -> Result<Voiceprint, InvalidGmm> {
    let is_short =
        |session: &[SpeechBlock]| session.iter().map(SpeechBlock::frames).sum::<usize>() < frames_in(SHORTEST_SESSION);
    let mut sessions: Vec<Vec<SpeechBlock>> = Vec::new();
    for blocks in speech.iter().map(|recording| recording.blocks(&engine.front_end)) {
        match sessions.last_mut() {
            Some(last) if is_short(last) || is_short(&blocks) => last.extend(blocks),
            _ => sessions.push(blocks),
        }
    }
    let fingerprint = Fingerprint::new(&engine.front_end, speech);
    Ok(Voiceprint::new(engine, &sessions)?.with_fingerprint(fingerprint))
}
