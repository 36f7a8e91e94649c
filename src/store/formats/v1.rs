//! Layout 1, in postcard. Unversioned values have the same bytes. Stores hold these, so they must never change.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Key(pub [u8; 32]);

#[derive(Serialize, Deserialize)]
pub struct Recording {
    /// G.711 mu-law at 8 kHz.
    pub mu_law: Vec<u8>,
    /// One flag for each 10 ms of the audio.
    pub is_speech: Vec<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct SpeakerSpeech {
    pub recordings: Vec<Recording>,
    pub from_enrolment: u64,
}

#[derive(Serialize, Deserialize)]
pub struct FraudsterSpeech(pub Vec<Recording>);

/// Samples at 8 kHz, with a full scale of 1.
#[derive(Serialize, Deserialize)]
pub struct HeldSpeech(pub Vec<f32>);

/// Each field has one hash for each 10 ms of speech.
#[derive(Serialize, Deserialize)]
pub struct Fingerprints {
    pub enrolment: Vec<u32>,
    pub calls: Vec<u32>,
}
