//! From recordings to one person's speech, and from that speech to a voiceprint.

mod added;
mod audio;
mod error;
mod speech;
mod voiceprint;
mod voices;

pub use added::{LEAST_ADDED_SPEECH, add_speech};
pub use audio::EnrolmentAudio;
pub use error::EnrolmentError;
pub use speech::{Enrolment, LEAST_ENROLMENT_SPEECH};
pub use voiceprint::{familiar_voiceprint, voiceprint};
