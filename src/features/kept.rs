//! Enrolment speech in the form that is stored, from which any bundle can build a voiceprint.

use audio_codec_algorithms::{decode_ulaw, encode_ulaw};
use serde::{Deserialize, Serialize};

use super::settings::{DELTA_REACH, MAX_DELTA_ORDER};
use super::{BLOCK_FRAMES, FRAME_LENGTH, FRAME_SHIFT, FrontEndSettings, SpeechBlock, masked_blocks};

/// The speech of one recording, with just enough audio around it to compute its features.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeptSpeech {
    mu_law: Vec<u8>,
    is_speech: Vec<bool>,
}

impl KeptSpeech {
    /// Keeps the frames of `samples` that `mask` marks.
    pub fn new(samples: &[f32], mask: &[bool]) -> Self {
        let before = DELTA_REACH * MAX_DELTA_ORDER;
        let after = before + FRAME_LENGTH / FRAME_SHIFT;
        let (mut audio, mut is_speech) = (Vec::new(), Vec::new());
        for (frame, shift) in samples.chunks(FRAME_SHIFT).enumerate() {
            let near = mask.iter().take(frame + before + 1).skip(frame.saturating_sub(after));
            if near.copied().any(|is_speech| is_speech) {
                audio.extend_from_slice(shift);
                is_speech.push(mask.get(frame) == Some(&true));
            }
        }
        // Mu-law is coarse near zero, so centre the audio and raise it to full scale first.
        let offset = audio.iter().map(|&sample| f64::from(sample)).sum::<f64>() / audio.len().max(1) as f64;
        let centred = audio.iter().map(|sample| sample - offset as f32);
        let gain = 32_000.0 / centred.clone().fold(f32::EPSILON, |peak, sample| peak.max(sample.abs()));
        Self { mu_law: centred.map(|sample| encode_ulaw((sample * gain) as i16)).collect(), is_speech }
    }

    /// Keeps the speech of those of [`Self::blocks`] for which `is_kept` gives true, if there are any.
    pub fn with_blocks(&self, is_kept: impl Fn(usize) -> bool) -> Option<Self> {
        let mut mask = self.is_speech.clone();
        for (frame, is_speech) in mask.iter_mut().filter(|is_speech| **is_speech).enumerate() {
            *is_speech = is_kept(frame / BLOCK_FRAMES);
        }
        mask.contains(&true).then(|| Self::new(&self.samples(), &mask))
    }

    /// Puts together what [`Self::mu_law`] and [`Self::is_speech`] gave.
    pub fn from_parts(mu_law: Vec<u8>, is_speech: Vec<bool>) -> Self {
        Self { mu_law, is_speech }
    }

    pub fn mu_law(&self) -> &[u8] {
        &self.mu_law
    }

    pub fn is_speech(&self) -> &[bool] {
        &self.is_speech
    }

    pub fn frames(&self) -> usize {
        self.is_speech.iter().filter(|&&is_speech| is_speech).count()
    }

    pub fn total_frames(recordings: &[Self]) -> usize {
        recordings.iter().map(Self::frames).sum()
    }

    pub fn blocks(&self, settings: &FrontEndSettings) -> Vec<SpeechBlock> {
        masked_blocks(settings, &self.samples(), &self.is_speech)
    }

    pub fn samples(&self) -> Vec<f32> {
        self.mu_law.iter().map(|&byte| f32::from(decode_ulaw(byte)) / 32768.0).collect()
    }
}
