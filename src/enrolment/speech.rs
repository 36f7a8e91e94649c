//! From enrolment audio to kept speech.

use std::time::Duration;

use super::error::EnrolmentError;
use super::turns::{Moment, Timeline};
use super::voices::{Voice, VoiceSearch};
use crate::features::{
    BLOCK_FRAMES, Fault, Fingerprint, KeptSpeech, Tolerance, duration_of, fault, foreground_mask, frames_in,
};
use crate::ids::AgentId;

pub const LEAST_ENROLMENT_SPEECH: Duration = Duration::from_secs(15);
/// A prompt may have no more to say.
pub const LEAST_AGENT_SPEECH: Duration = Duration::from_secs(5);
/// More speech than this adds little, and is not kept.
const MOST_SPEECH: Duration = Duration::from_secs(120);
/// The speaker is sought in this much, since an agent may do most of the talking.
const MOST_SEARCHED_SPEECH: Duration = Duration::from_secs(480);
const MOST_VOICES_NAMED: usize = 4;

/// Faults are passed over in up to this share of the speech. A short recording's measures are unsure.
const MOST_FAULTY_SHARE: f32 = 0.2;

/// The speech of one voice, from any number of recordings.
pub struct Enrolment {
    pub speech: Vec<KeptSpeech>,
    /// With what was left out, which could be played back too. It is fingerprinted, and never stored.
    pub untrimmed: Vec<KeptSpeech>,
    /// How much speech was left out because it may be someone else's.
    pub other_voice: Duration,
    /// The speaker's speech, with what was left out on a mere doubt.
    found: Duration,
    /// A known agent whose speech was left out.
    agent: Option<AgentId>,
    /// Why it is not known that the speech is the right person's. It is then that of whoever says most.
    doubt: Option<EnrolmentError>,
}

impl Enrolment {
    /// `voice_at` is a moment at which the speaker is talking.
    pub fn new(recordings: &[Vec<f32>], search: VoiceSearch, voice_at: Option<Moment>) -> Self {
        let mut masks: Vec<Vec<bool>> = recordings.iter().map(|samples| foreground_mask(samples)).collect();
        let untrimmed = kept(recordings, &masks);
        leave_out_copies(&untrimmed, &mut masks);
        let searched = keep_first(&mut masks, MOST_SEARCHED_SPEECH);
        let timeline = Timeline::new(&masks);
        let voices = search.voices(recordings, &masks, &timeline);
        let (speaker, doubt) = choose(&voices, &timeline, voice_at);

        let mut is_own = vec![false; timeline.blocks()];
        speaker.iter().flat_map(|voice| &voice.blocks).for_each(|&block| is_own[block] = true);
        // A block at the edge of a turn holds both voices.
        let is_edge = |&block: &usize| timeline.follows(block - 1, block) && is_own[block - 1] != is_own[block];
        let mut is_kept = is_own.clone();
        (1..is_own.len()).filter(is_edge).for_each(|block| is_kept[block - 1..=block].fill(false));
        keep_blocks(&mut masks, &is_kept);

        let other_voice = searched - keep_first(&mut masks, searched);
        keep_first(&mut masks, MOST_SPEECH);
        let others = voices.iter().flat_map(|voice| &voice.blocks).filter(|&&block| !is_own[block]).count();
        let found = speaker.map(|_| searched - duration_of(others * BLOCK_FRAMES).min(other_voice)).unwrap_or_default();
        let agent = voices.into_iter().find_map(|voice| voice.agent);
        Self { speech: kept(recordings, &masks), untrimmed, other_voice, found, agent, doubt }
    }

    /// Leaves it to a later check to say that whoever says most is the speaker.
    pub(super) fn without_doubt(self) -> Self {
        Self { doubt: self.doubt.filter(|doubt| !matches!(doubt, EnrolmentError::SecondVoice(_))), ..self }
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
        // Speech that was mostly left out is no basis for a voiceprint, however much was found.
        match (self.doubt.clone(), self.agent.clone(), self.found.min(2 * duration_of(frames))) {
            (Some(doubt), ..) => Err(doubt),
            (.., found) if found >= needed => Ok(()),
            (_, Some(agent), found) => Err(EnrolmentError::AgentsVoice { agent, found, needed }),
            (_, None, found) => Err(EnrolmentError::NotEnoughSpeech { found, needed }),
        }
    }
}

/// The speaker's voice, and any doubt about that. Who says most is no evidence of who the customer is.
fn choose<'a>(
    voices: &'a [Voice],
    timeline: &Timeline,
    voice_at: Option<Moment>,
) -> (Option<&'a Voice>, Option<EnrolmentError>) {
    let unknown: Vec<&Voice> = voices.iter().filter(|voice| voice.agent.is_none()).collect();
    let largest = unknown.iter().copied().max_by_key(|voice| voice.blocks.len());
    let voice_with = |block: usize| voices.iter().find(|voice| voice.blocks.contains(&block));
    match voice_at.map(|moment| timeline.block_at(moment).and_then(voice_with)) {
        Some(Some(named)) => (Some(named).filter(|voice| voice.agent.is_none()), None),
        Some(None) => (largest, Some(EnrolmentError::NoVoiceAtThatTime)),
        None if unknown.len() < 2 => (largest, None),
        None => {
            let turns = |(number, voice): (usize, &&Voice)| {
                format!("voice {number} talks at {}", timeline.describe(&voice.blocks))
            };
            let turns: Vec<String> = (1..=MOST_VOICES_NAMED).zip(&unknown).map(turns).collect();
            (largest, Some(EnrolmentError::SecondVoice(turns.join("; "))))
        }
    }
}

fn kept(recordings: &[Vec<f32>], masks: &[Vec<bool>]) -> Vec<KeptSpeech> {
    let with_speech = recordings.iter().zip(masks).filter(|(_, mask)| mask.contains(&true));
    with_speech.map(|(samples, mask)| KeptSpeech::new(samples, mask)).collect()
}

/// Unmarks each recording that repeats an earlier one, as where a call is kept in two formats. It would add nothing,
/// and would look like a script. `speech` is that of the recordings which have any.
fn leave_out_copies(speech: &[KeptSpeech], masks: &mut [Vec<bool>]) {
    let mut heard = Fingerprint::default();
    let with_speech = masks.iter_mut().filter(|mask| speech.len() > 1 && mask.contains(&true));
    for (mask, speech) in with_speech.zip(speech.chunks(1)) {
        let fingerprint = Fingerprint::new(speech);
        if !heard.is_empty() && heard.contains_most_of(&fingerprint) {
            mask.fill(false);
        } else {
            heard.append(&fingerprint, 2 * frames_in(MOST_SEARCHED_SPEECH));
        }
    }
}

/// Unmarks the speech after the first `most`, and returns how much is left.
fn keep_first(masks: &mut [Vec<bool>], most: Duration) -> Duration {
    let mut frames = masks.iter_mut().flatten().filter(|is_speech| **is_speech);
    let left = frames.by_ref().take(frames_in(most)).count();
    frames.for_each(|is_speech| *is_speech = false);
    duration_of(left)
}

/// `is_kept` has a flag for each block, through all the recordings.
fn keep_blocks(masks: &mut [Vec<bool>], is_kept: &[bool]) {
    let mut flags = is_kept.iter();
    for mask in masks {
        let mut frames: Vec<&mut bool> = mask.iter_mut().filter(|is_speech| **is_speech).collect();
        for (block, &is_kept) in frames.chunks_mut(BLOCK_FRAMES).zip(&mut flags) {
            block.iter_mut().for_each(|is_speech| **is_speech = is_kept);
        }
    }
}
