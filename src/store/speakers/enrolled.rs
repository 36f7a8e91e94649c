//! A speaker's enrolment, and the speech that it holds.

use crate::features::KeptSpeech;
use crate::ids::SpeakerId;
use crate::store::crypto::key::Key;

/// Identifies one revision of a speaker's speech. Replacing the speech, or adding to it, makes a new revision.
#[derive(Clone)]
pub struct Enrolled {
    pub speaker: SpeakerId,
    /// A random id for this revision.
    pub enrolment: String,
    pub(in crate::store) enrolled_at: i64,
    pub(in crate::store) key: Key,
}

/// The speech that any bundle's voiceprint is built from.
#[derive(Clone)]
pub struct SpeakerSpeech {
    pub recordings: Vec<KeptSpeech>,
    /// How many of the recordings the enrolment gave. The rest were added later.
    pub from_enrolment: usize,
}
