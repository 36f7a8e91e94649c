//! How the bytes of a stream are to be read.

use std::ops::RangeInclusive;

use super::{AudioError, Encoding, SAMPLE_RATE};

const SAMPLE_RATES: RangeInclusive<u32> = 8000..=192_000;
const CHANNELS: RangeInclusive<u32> = 1..=8;

/// A stream's layout, checked to be one that can be decoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AudioFormat {
    encoding: Encoding,
    sample_rate: u32,
    channels: u32,
    channel: Option<u32>,
}

impl AudioFormat {
    /// Audio that is already decoded: mono floats at the telephone rate.
    pub const DECODED: Self =
        Self { encoding: Encoding::Float32, sample_rate: SAMPLE_RATE, channels: 1, channel: None };

    /// `channel` is the caller's, from 0. Without it, all channels must carry the same audio.
    pub fn new(encoding: Encoding, sample_rate: u32, channels: u32, channel: Option<u32>) -> Result<Self, AudioError> {
        if !SAMPLE_RATES.contains(&sample_rate) {
            return Err(AudioError::Unsupported(format!(
                "a sample rate of {sample_rate} Hz is not supported: use {} to {} Hz",
                SAMPLE_RATES.start(),
                SAMPLE_RATES.end()
            )));
        }
        if !CHANNELS.contains(&channels) {
            return Err(AudioError::Unsupported(format!(
                "{channels} channels are not supported: use 1 to {}",
                CHANNELS.end()
            )));
        }
        if let Some(channel) = channel.filter(|&channel| channel >= channels) {
            return Err(AudioError::Malformed(format!(
                "there is no channel {channel}: the audio has {channels}, counted from 0"
            )));
        }
        Ok(Self { encoding, sample_rate, channels, channel })
    }

    pub fn encoding(self) -> Encoding {
        self.encoding
    }

    pub fn sample_rate(self) -> u32 {
        self.sample_rate
    }

    pub fn channels(self) -> u32 {
        self.channels
    }

    pub fn channel(self) -> Option<u32> {
        self.channel
    }

    /// The size of one sample from each channel.
    pub fn frame_bytes(self) -> usize {
        self.encoding.sample_bytes() * self.channels as usize
    }

    pub fn bytes_per_second(self) -> usize {
        self.frame_bytes() * self.sample_rate as usize
    }
}
