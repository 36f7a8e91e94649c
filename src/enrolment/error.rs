//! Why speech cannot be enrolled.

use std::time::Duration;

use crate::engine::gmm::InvalidGmm;
use crate::ids::{AgentId, FraudsterId};

/// Clients are sent the variant's name, so the names are part of the API.
#[derive(Debug, Clone, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum EnrolmentError {
    #[error(
        "not enough speech: found {:.1} s, and {} s are needed; silence, music and loud noise do not count",
        found.as_secs_f32(),
        needed.as_secs_f32()
    )]
    NotEnoughSpeech { found: Duration, needed: Duration },
    #[error("the audio is clipped: record it at a lower level")]
    Clipped,
    #[error("the audio is too noisy: the speech must stand 10 dB above the background")]
    Noisy,
    #[error(
        "the audio is unlike any that the bundle was trained on: check its sample rate, or record it on a better line"
    )]
    UnfamiliarAudio,
    #[error("the added speech does not match the voiceprint well enough")]
    NotTheSpeaker,
    #[error("the added audio is already in the voiceprint")]
    AlreadyHeard,
    #[error(
        "the audio holds more than one voice, and any may be the speaker's: {0}. Name the speaker's channel \
         (--channel), add the agent's voice (voicegate agents add), or give a time at which the speaker talks \
         (--voice-at)"
    )]
    SecondVoice(String),
    #[error(
        "no voice is clear at that time of that recording: give the middle of a long turn, and count recordings from 1"
    )]
    NoVoiceAtThatTime,
    #[error(
        "the audio has the voice of the agent {}, and only {:.1} s of the speaker's where {} s are needed",
        agent.as_str(),
        found.as_secs_f32(),
        needed.as_secs_f32()
    )]
    AgentsVoice { agent: AgentId, found: Duration, needed: Duration },
    #[error("the voice matches {} on the watchlist", .0.as_str())]
    Watchlist(FraudsterId),
    #[error("the audio is too uniform to be speech")]
    Uniform(#[from] InvalidGmm),
}

impl EnrolmentError {
    /// Whether added speech was refused for whose it is, or as a replay, and not for its quality.
    pub fn is_failed_attempt(&self) -> bool {
        matches!(self, Self::NotTheSpeaker | Self::AlreadyHeard | Self::Watchlist(_))
    }
}
