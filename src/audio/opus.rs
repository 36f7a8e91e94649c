//! Decodes Opus packets. symphonia finds them in Ogg, WebM and MP4, but has no decoder for them.

use opus_pure::{MAX_PACKET_SAMPLES, OpusDecoder};

use super::AudioError;

pub const OPUS_RATE: u32 = 48_000;

pub struct Opus {
    decoder: OpusDecoder,
    /// Samples at the start that only warm the decoder up.
    unwanted: usize,
}

impl Opus {
    /// `head` is the identification header of RFC 7845.
    pub fn new(head: &[u8]) -> Result<Self, AudioError> {
        let Some(&[_, channels @ (1 | 2), skip_low, skip_high, .., 0]) =
            head.strip_prefix(b"OpusHead").and_then(|rest| rest.get(..11))
        else {
            return Err(AudioError::UnknownFormat("Opus with several streams".into()));
        };
        let decoder = OpusDecoder::new(OPUS_RATE as i32, channels.into()).map_err(damaged)?;
        Ok(Self { decoder, unwanted: usize::from(u16::from_le_bytes([skip_low, skip_high])) * usize::from(channels) })
    }

    pub fn channels(&self) -> u32 {
        self.decoder.channels() as u32
    }

    /// Replaces `samples` with the packet's, interleaved.
    pub fn decode(&mut self, packet: &[u8], samples: &mut Vec<f32>) -> Result<(), AudioError> {
        let channels = self.decoder.channels();
        // An empty packet stands for a lost one, which lasted as long as the last.
        let most = if packet.is_empty() { self.decoder.last_packet_duration() } else { MAX_PACKET_SAMPLES };
        samples.resize(most * channels, 0.0);
        let frames = if most == 0 { 0 } else { self.decoder.decode(packet, most, samples).map_err(damaged)? };
        samples.truncate(frames * channels);
        self.unwanted -= samples.drain(..self.unwanted.min(samples.len())).len();
        Ok(())
    }
}

fn damaged(error: opus_pure::Error) -> AudioError {
    AudioError::Malformed(format!("the audio file is damaged: {error}"))
}
