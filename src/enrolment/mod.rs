//! From recordings to one person's speech, and from that speech to a voiceprint.

mod added;
mod audio;
mod clustering;
mod encoder;
mod error;
mod speech;
mod turns;
mod vetting;
mod voiceprint;
mod voices;

pub use added::Addition;
pub use audio::{EnrolmentAudio, MOST_ENROLMENT_SAMPLES};
pub use encoder::encoder_features;
pub use error::EnrolmentError;
pub use speech::{Enrolment, LEAST_AGENT_SPEECH, LEAST_ENROLMENT_SPEECH};
pub use turns::Moment;
pub use vetting::{Vetted, Vetting};
pub use voiceprint::{familiar_voiceprint, voiceprint};
pub use voices::VoiceSearch;
