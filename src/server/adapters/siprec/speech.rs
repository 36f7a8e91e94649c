//! Turns one source's RTP packets into samples that keep to its clock.

use rtp_types::RtpPacket;

use super::reordering::Reordering;
use crate::audio::{AudioError, AudioFormat, Coding, Encoding, FrameDecoder, SAMPLE_RATE, StreamDecoder};

/// Lost audio is covered by what came before it, for up to 60 ms. More would be heard as a buzz.
const MOST_CONCEALED: usize = SAMPLE_RATE as usize * 60 / 1000;
/// A longer gap is a pause or a jump of the sender's clock, and its length does not matter.
const LONGEST_GAP: i32 = 2 * SAMPLE_RATE as i32;

/// In each of these, a byte is one tick of an 8 kHz clock.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Codec {
    #[strum(serialize = "PCMU/8000")]
    Mulaw,
    #[strum(serialize = "PCMA/8000")]
    Alaw,
    #[strum(serialize = "G722/8000")]
    G722,
}

struct Decoder {
    codec: Codec,
    frames: FrameDecoder,
    stream: StreamDecoder,
}

impl Decoder {
    fn new(codec: Codec) -> Self {
        let (coding, rate) = match codec {
            Codec::Mulaw => (Coding::Plain(Encoding::MuLaw), 8000),
            Codec::Alaw => (Coding::Plain(Encoding::ALaw), 8000),
            Codec::G722 => (Coding::G722, 16_000),
        };
        let format = AudioFormat::new(coding.decoded(), rate, 1, None).expect("these formats are valid");
        Self { codec, frames: FrameDecoder::new(coding), stream: StreamDecoder::new(format) }
    }
}

struct Frame {
    codec: Codec,
    timestamp: u32,
    payload: Vec<u8>,
}

#[derive(Default)]
pub struct Speech {
    /// Key presses and comfort noise have sequence numbers too, and so are held as `None`.
    packets: Reordering<Option<Frame>>,
    decoder: Option<Box<Decoder>>,
    next_timestamp: Option<u32>,
    last_samples: Vec<f32>,
}

impl Speech {
    /// `codec` is absent if the packet is not speech.
    pub fn push(&mut self, packet: &RtpPacket, codec: Option<Codec>) {
        let frame = codec.map(|codec| Frame { codec, timestamp: packet.timestamp(), payload: packet.payload().into() });
        self.packets.push(packet.sequence_number(), frame);
    }

    /// Appends what is ready. If `is_flushing`, no packet that is missing is waited for.
    pub fn take(&mut self, is_flushing: bool, out: &mut Vec<f32>) -> Result<(), AudioError> {
        while let Some((frame, follows_loss)) = self.packets.pop(is_flushing) {
            let Some(Frame { codec, timestamp, payload }) = frame else { continue };
            let expected = self.next_timestamp.replace(timestamp.wrapping_add(payload.len() as u32));
            let gap = timestamp.wrapping_sub(expected.unwrap_or(timestamp)).cast_signed().clamp(0, LONGEST_GAP);
            let concealed =
                self.last_samples.iter().copied().cycle().take(if follows_loss { MOST_CONCEALED } else { 0 });
            out.extend(concealed.chain(std::iter::repeat(0.0)).take(gap as usize));

            self.decoder.take_if(|decoder| decoder.codec != codec);
            let (decoder, mut bytes) = (self.decoder.get_or_insert_with(|| Decoder::new(codec).into()), Vec::new());
            decoder.frames.push(&payload, &mut bytes)?;
            self.last_samples.clear();
            decoder.stream.push(&bytes, &mut self.last_samples)?;
            out.extend(&self.last_samples);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn losses_and_key_presses_keep_the_clock_and_only_losses_are_filled(
            first: u32,
            kinds in prop::collection::vec(prop_oneof![4 => Just("speech"), 1 => Just("lost"), 1 => Just("key")], 0..20),
        ) {
            let kinds = [&["speech"], &kinds[..], &["speech"]].concat();
            let (mut speech, mut samples) = (Speech::default(), Vec::new());
            for (place, kind) in kinds.iter().enumerate().filter(|(_, kind)| **kind != "lost") {
                let timestamp = first.wrapping_add(160 * place as u32).to_be_bytes();
                let bytes = [&[0x80, 0, 0, place as u8][..], &timestamp, &[0; 4], &[0xc0; 160]].concat();
                speech.push(&RtpPacket::parse(&bytes).unwrap(), (*kind == "speech").then_some(Codec::Mulaw));
            }
            speech.take(true, &mut samples).unwrap();
            prop_assert_eq!(samples.len(), 160 * kinds.len());
            for (place, around) in kinds.windows(3).enumerate() {
                let is_silent = samples[160 * (place + 1)] == 0.0;
                match around {
                    [_, "speech", _] | ["speech", "lost", "speech"] => prop_assert!(!is_silent),
                    ["speech", "key", "speech"] => prop_assert!(is_silent),
                    _ => {}
                }
            }
        }
    }
}
