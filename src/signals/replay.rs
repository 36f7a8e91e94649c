//! Notices a recording of the claimed speaker's enrolment, or of one of their earlier calls.

use std::time::Duration;

use super::signal::{Alert, Answer, CallSoFar, Proposal, ScoredBlock, Signal, Verdict};
use crate::claim::Claim;
use crate::decision::{AudioDoubt, Reason};
use crate::features::{BLOCK_FRAMES, Fingerprint, Spectrogram, SpeechBlock, align};

/// A prompt or its echo comes again in every call, but it does not favour the speaker as the rest of the call does.
const LEAST_SHARE_OF_LEAD: f32 = 0.4;
/// The same for a segment's similarity, of which a stranger's is not quite zero.
const LEAST_SHARE_OF_SIMILARITY: f32 = 0.7;
/// A call under this is not the speaker's at all, so a prompt in it is no replay.
const LEAST_SIMILARITY: f32 = 0.3;
/// A poor copy is recognised only now and then, so this much must pass without a repeat. After a prompt, it soon does.
const FRESH_FRAMES: usize = 8 * BLOCK_FRAMES;
/// Hardly any copy is less close than this, however poor its line, and hardly any new words are as close.
const DOUBTFUL_CLOSENESS: f32 = 55.0;
/// A few seconds say less, so speech that is nearly as close is heard for longer.
const SUSPECT_CLOSENESS: f32 = 50.0;
/// Most copies are this close. Words that are said again can be too, but not for this long.
const COPY_CLOSENESS: f32 = 85.0;
const COPY_SPEECH: Duration = Duration::from_secs(5);
/// They are never this close.
const SURE_CLOSENESS: f32 = 170.0;

#[derive(Default)]
pub struct Replay {
    known_audio: Fingerprint,
    /// Speech left unscored because the enrolment holds the same audio.
    enrolment_frames: usize,
    /// Other speech that is still to be heard since the last of that.
    frames_in_doubt: usize,
    /// Speech that was heard before, but is not in the voiceprint.
    known_frames: usize,
    known_lead: f32,
    /// How many more of the present segment's frames are known than are not.
    known_majority: isize,
    /// The best similarity of a segment that is mostly known.
    known_similarity: Option<f32>,
    /// The speech that is no exact repeat. It is absent once the call is decided.
    fresh_samples: Option<Vec<f32>>,
}

impl Replay {
    pub fn new(known_audio: Fingerprint) -> Self {
        Self { known_audio, fresh_samples: Some(Vec::new()), ..Self::default() }
    }

    fn is_replay(&self, call: CallSoFar) -> bool {
        let (frames, lead) = (call.totals.frames, call.summed_lead() as f32);
        let repeats_a_call = self.known_lead > 0.0
            && self.known_lead / self.known_frames as f32 > LEAST_SHARE_OF_LEAD * lead / frames as f32;
        // On another line only the similarity may show that the speech favours the speaker.
        let similarities = self.known_similarity.zip(call.claim.similarity(&call.totals.embedding));
        let repeats_a_call = repeats_a_call
            || similarities
                .is_some_and(|(known, whole)| known > LEAST_SHARE_OF_SIMILARITY * whole && whole > LEAST_SIMILARITY);
        let most_repeated = if self.frames_in_doubt > 0 { frames / 4 } else { frames };
        repeats_a_call || self.enrolment_frames > most_repeated.max(BLOCK_FRAMES)
    }

    /// Looks for known audio at another speed or tempo, or through a poor line. It is too slow for every look.
    fn review_changed_copy(&self, call: CallSoFar, can_wait: bool) -> Answer {
        let speech = Spectrogram::new(self.fresh_samples.as_deref().unwrap_or_default());
        let alignment = align(&speech, &[call.claim.claimed().fingerprint.contours(), self.known_audio.contours()]);
        let (closeness, is_long) = (alignment.closeness(), alignment.speech >= COPY_SPEECH);
        // A poor copy may take some seconds to align at all.
        let is_aligned = alignment.score > 0.0;
        if closeness < SUSPECT_CLOSENESS {
            Answer::Pass
        } else if is_aligned && closeness >= if is_long { COPY_CLOSENESS } else { SURE_CLOSENESS } {
            Answer::Veto(Reason::Replay.into())
        } else if can_wait && !is_long {
            Answer::Wait
        } else if is_aligned && closeness >= DOUBTFUL_CLOSENESS {
            Answer::Veto(Verdict::doubting(Reason::Uncertain, AudioDoubt::HeardBefore))
        } else {
            Answer::Pass
        }
    }
}

impl Signal for Replay {
    /// A prompt or music that got into the enrolment would match itself far better than any voice.
    fn admits(&mut self, claim: &Claim, block: &SpeechBlock) -> bool {
        let is_repeat = claim.claimed().fingerprint.contains(block);
        self.enrolment_frames += if is_repeat { block.frames() } else { 0 };
        self.frames_in_doubt =
            if is_repeat { FRESH_FRAMES } else { self.frames_in_doubt.saturating_sub(block.frames()) };
        !is_repeat
    }

    fn needs_samples(&self) -> bool {
        self.fresh_samples.is_some()
    }

    fn observe(&mut self, call: CallSoFar, scored: ScoredBlock) -> Option<Alert> {
        if let Some(samples) = self.fresh_samples.as_mut().filter(|_| call.has_just_begun()) {
            samples.clear();
        }
        let (is_known, frames) = (self.known_audio.contains(scored.block), scored.block.frames() as isize);
        self.known_majority += if is_known { frames } else { -frames };
        if let Some(similarity) = scored.segment_similarity
            && std::mem::take(&mut self.known_majority) > 0
        {
            self.known_similarity = Some(self.known_similarity.map_or(similarity, |best| best.max(similarity)));
        }
        if is_known {
            self.known_frames += scored.block.frames();
            self.known_lead += scored.lead;
        } else if let Some(samples) = &mut self.fresh_samples {
            samples.extend(scored.block.audio());
        }
        None
    }

    fn review(&mut self, call: CallSoFar, proposal: Proposal) -> Answer {
        if proposal.can_wait && proposal.reason == Reason::Match && self.frames_in_doubt > 0 {
            Answer::Wait
        } else if self.is_replay(call) {
            Answer::Veto(Reason::Replay.into())
        } else if proposal.reason == Reason::Match {
            self.review_changed_copy(call, proposal.can_wait)
        } else {
            Answer::Pass
        }
    }

    /// The enrolment's audio stays out of a continuous call's scores.
    fn outlasts(&mut self, _: CallSoFar, _: Reason) -> bool {
        (self.known_audio, self.fresh_samples) = Default::default();
        true
    }
}
