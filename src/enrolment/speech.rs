//! From enrolment audio to kept speech.

use std::time::Duration;

use super::error::EnrolmentError;
use super::voices::{Voices, find_voices};
use crate::features::{Fault, KeptSpeech, Tolerance, duration_of, fault, foreground_mask, frames_in};

pub const LEAST_ENROLMENT_SPEECH: Duration = Duration::from_secs(15);
/// More speech than this adds little, and is not kept.
const MOST_SPEECH: Duration = Duration::from_secs(120);

/// Faults are passed over in up to this share of the speech. A short recording's measures are unsure.
const MOST_FAULTY_SHARE: f32 = 0.2;

/// The speech of one voice, from any number of recordings.
pub struct Enrolment {
    pub speech: Vec<KeptSpeech>,
    /// With what was left out, which could be played back too. It is fingerprinted, and never stored.
    pub untrimmed: Vec<KeptSpeech>,
    /// How much speech was left out because it may be someone else's.
    pub other_voice: Duration,
    /// The part of `other_voice` that is surely someone else's.
    surely_other: Duration,
    has_two_voices: bool,
}

impl Enrolment {
    pub fn new(recordings: &[Vec<f32>]) -> Self {
        Self::with_masks(recordings, recordings.iter().map(|samples| foreground_mask(samples)).collect())
    }

    /// For recordings whose speech frames are already known.
    pub fn with_masks(recordings: &[Vec<f32>], mut masks: Vec<Vec<bool>>) -> Self {
        let untrimmed = kept(recordings, &masks);
        speech_frames(&mut masks).skip(frames_in(MOST_SPEECH)).for_each(|is_speech| *is_speech = false);

        let (voices, mut dropped, mut surely_other) = (find_voices(recordings, &masks), 0, Duration::ZERO);
        if let Voices::One { is_other, sure_frames } = &voices {
            surely_other = duration_of(*sure_frames);
            for (is_speech, _) in speech_frames(&mut masks).zip(is_other).filter(|(_, is_other)| **is_other) {
                *is_speech = false;
                dropped += 1;
            }
        }
        Self {
            speech: kept(recordings, &masks),
            untrimmed,
            other_voice: duration_of(dropped),
            surely_other,
            has_two_voices: matches!(voices, Voices::Two),
        }
    }

    /// Whether the speech is fit to enrol.
    pub fn check(&self, needed: Duration) -> Result<(), EnrolmentError> {
        let frames = KeptSpeech::total_frames(&self.speech);
        let faulty = |speech: &KeptSpeech| Some((speech.frames(), fault(&speech.samples(), Tolerance::ENROLMENT)?));
        let faults: Vec<_> = self.speech.iter().filter_map(faulty).collect();
        if faults.iter().map(|(frames, _)| frames).sum::<usize>() as f32 > MOST_FAULTY_SHARE * frames as f32 {
            return Err(match faults.into_iter().max_by_key(|(frames, _)| *frames) {
                Some((_, Fault::Clipped)) => EnrolmentError::Clipped,
                _ => EnrolmentError::Noisy,
            });
        }
        // What was trimmed on a mere doubt is mostly the speaker's own.
        let found = duration_of(frames) + self.other_voice.saturating_sub(self.surely_other);
        if found < needed {
            return Err(EnrolmentError::NotEnoughSpeech { found, needed });
        }
        if self.has_two_voices { Err(EnrolmentError::SecondVoice) } else { Ok(()) }
    }
}

fn kept(recordings: &[Vec<f32>], masks: &[Vec<bool>]) -> Vec<KeptSpeech> {
    let with_speech = recordings.iter().zip(masks).filter(|(_, mask)| mask.contains(&true));
    with_speech.map(|(samples, mask)| KeptSpeech::new(samples, mask)).collect()
}

fn speech_frames(masks: &mut [Vec<bool>]) -> impl Iterator<Item = &mut bool> {
    masks.iter_mut().flatten().filter(|is_speech| **is_speech)
}
