//! Decodes audio whose frames all have one size, and so need no container: PCM, G.711, GSM and G.722.

use audio_codec::g722::G722Decoder;
use oxideav_gsm::bitstream::{GSM_BYTE_FRAME_LEN, MSGSM_BLOCK_LEN, UnpackedFrame};
use oxideav_gsm::decoder::DecoderState;

use super::{AudioError, Encoding};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Coding {
    /// As a stream carries it.
    Plain(Encoding),
    /// Signed, with the most significant byte first.
    BigEndian(Encoding),
    Gsm,
    /// Microsoft's packing of two frames in 65 bytes, which Asterisk calls WAV49.
    GsmInWav,
    G722,
}

impl Coding {
    /// The encoding of what it is decoded to.
    pub fn decoded(self) -> Encoding {
        match self {
            Self::Plain(encoding) | Self::BigEndian(encoding) => encoding,
            Self::Gsm | Self::GsmInWav | Self::G722 => Encoding::Pcm16,
        }
    }

    fn frame_bytes(self) -> usize {
        match self {
            Self::Plain(_) | Self::G722 => 1,
            Self::BigEndian(encoding) => encoding.sample_bytes(),
            Self::Gsm => GSM_BYTE_FRAME_LEN,
            Self::GsmInWav => MSGSM_BLOCK_LEN,
        }
    }
}

pub struct FrameDecoder {
    coding: Coding,
    /// Bytes that do not yet make a frame.
    waiting: Vec<u8>,
    gsm: DecoderState,
    g722: G722Decoder,
}

impl FrameDecoder {
    pub fn new(coding: Coding) -> Self {
        Self { coding, waiting: Vec::new(), gsm: DecoderState::new(), g722: G722Decoder::new() }
    }

    pub fn push(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), AudioError> {
        self.waiting.extend_from_slice(bytes);
        let size = self.coding.frame_bytes();
        let whole = &self.waiting[..self.waiting.len() / size * size];
        let not_gsm = |_| AudioError::Malformed("the audio file is damaged, or is not GSM".into());
        let mut samples = Vec::new();
        match self.coding {
            Coding::Plain(_) => out.extend_from_slice(whole),
            Coding::BigEndian(Encoding::Pcm8) => out.extend(whole.iter().map(|signed| signed ^ 0x80)),
            Coding::BigEndian(_) => out.extend(whole.chunks(size).flat_map(|sample| sample.iter().rev())),
            Coding::G722 => samples = self.g722.decode_frame(whole),
            Coding::Gsm => {
                for frame in whole.chunks(size).map(UnpackedFrame::from_gsm_byte_frame) {
                    samples.extend(self.gsm.decode_frame(&frame.map_err(not_gsm)?));
                }
            }
            Coding::GsmInWav => {
                for pair in whole.chunks(size).map(UnpackedFrame::pair_from_msgsm_block) {
                    let pair: [_; 2] = pair.map_err(not_gsm)?.into();
                    samples.extend(pair.iter().flat_map(|frame| self.gsm.decode_frame(frame)));
                }
            }
        }
        out.extend(samples.into_iter().flat_map(i16::to_le_bytes));
        self.waiting.drain(..whole.len());
        Ok(())
    }
}
