//! Turns streams and files into mono samples at the telephone rate.

mod conversion;
mod decimate;
mod encoding;
mod file;
mod folder;
mod format;
mod frames;
mod layout;
mod misreading;
mod opus;
mod packets;
mod resample;
mod stream;
mod voices;
mod wav;
mod writing;

pub use encoding::Encoding;
pub use file::{AudioFile, FileError, read_channel, read_samples};
pub use folder::{audio_files, has_audio_extension, may_be_audio, visible_files};
pub use format::AudioFormat;
pub use frames::{Coding, FrameDecoder};
pub use resample::Resampler;
pub use stream::StreamDecoder;
pub use voices::{VOICES, built_in_samples};
pub use writing::wav_file;

/// The rate at which everything above this module works, in hertz.
pub const SAMPLE_RATE: u32 = 8000;

/// Why some audio cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum AudioError {
    /// The input breaks its own format.
    #[error("{0}")]
    Malformed(String),
    /// The input may be sound, but is of a kind that is not handled.
    #[error("{0}")]
    Unsupported(String),
    /// A file is in a format that is not read. [`AudioFile::open`] turns this into advice.
    #[error("not a supported audio file ({0})")]
    UnknownFormat(String),
    #[error("the {0} channels carry different audio and none is chosen: name the caller's channel, from 0")]
    NoChannelChosen(usize),
    /// The input is past a stated limit.
    #[error("{0}")]
    OverLimit(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
