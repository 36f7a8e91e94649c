//! Takes WAV's headers and other chunks out of a byte stream that may be cut anywhere. Raw audio passes through.
//!
//! Libraries read WAV from a source that they can wait on, and trust its lengths. Recorders that are still writing
//! give a length of zero, and some clients put a header before every message.

use super::{AudioError, AudioFormat, Encoding};

/// Enough to know what a stream, or what follows a WAV's audio, begins with.
const SIGNATURE_BYTES: usize = 12;
const SIGNATURE: &[u8; SIGNATURE_BYTES] = b"RIFF????WAVE";
const CHUNK_HEADER_BYTES: usize = 8;
/// A `fmt ` chunk says nothing of use past this, where the extensible format's own tag ends.
const FORMAT_BYTES: usize = 26;
/// Writers that cannot seek give zero, or a number about as large as they can.
const KNOWN_LENGTHS: std::ops::Range<u32> = 1..0x7fff_0000;
const TRAILERS: [&[u8]; 12] =
    [b"LIST", b"id3 ", b"ID3 ", b"cue ", b"bext", b"iXML", b"smpl", b"JUNK", b"PEAK", b"fact", b"_PMX", b"CDif"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Header {
    /// `None` for one that only a file may have, such as ADPCM.
    pub encoding: Option<Encoding>,
    pub is_gsm: bool,
    pub sample_rate: u32,
    pub channels: u32,
}

impl Header {
    fn read(chunk: &[u8]) -> Result<Self, AudioError> {
        const EXTENSIBLE: u32 = 0xfffe;
        const GSM: u32 = 0x31;
        let field = |place: std::ops::Range<usize>| {
            chunk.get(place).map(number).ok_or_else(|| damaged("its format chunk is too short"))
        };
        let tag = if field(0..2)? == EXTENSIBLE { field(24..26)? } else { field(0..2)? };
        let (channels, frame_bytes) = (field(2..4)?, field(12..14)?);
        let encoding = match (tag, field(14..16)?.div_ceil(8)) {
            (1, 1) => Some(Encoding::Pcm8),
            (1, 2) => Some(Encoding::Pcm16),
            (1, 3) if frame_bytes != 4 * channels => Some(Encoding::Pcm24),
            (1, 3 | 4) => Some(Encoding::Pcm32),
            (3, 4) => Some(Encoding::Float32),
            (6, 1) => Some(Encoding::ALaw),
            (7, 1) => Some(Encoding::MuLaw),
            _ => None,
        };
        Ok(Self { encoding, is_gsm: tag == GSM, sample_rate: field(4..8)?, channels })
    }

    pub fn check_against(self, declared: AudioFormat) -> Result<(), AudioError> {
        let Self { encoding, sample_rate, channels, .. } = self;
        let encoding = encoding.ok_or_else(|| not_raw("WAV with a compressed codec"))?;
        let said = (declared.encoding(), declared.sample_rate(), declared.channels());
        if (encoding, sample_rate, channels) == said {
            return Ok(());
        }
        let describe = |(encoding, rate, channels)| format!("{encoding} at {rate} Hz with {channels} channel(s)");
        Err(AudioError::Malformed(format!(
            "the audio's WAV header says {}, which contradicts the declared format, {}",
            describe((encoding, sample_rate, channels)),
            describe(said)
        )))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    /// Between a header's chunks.
    Header,
    Format {
        length: usize,
    },
    /// With the bytes left, where they are known.
    Audio(Option<usize>),
    AfterAudio,
}

#[derive(Default)]
pub struct Unwrapper {
    place: Place,
    /// Bytes to pass over before `place`.
    unwanted: usize,
    /// What must follow the audio to make its length even.
    padding: usize,
    waiting: Vec<u8>,
    header: Option<Header>,
}

impl Unwrapper {
    /// Appends the audio in `bytes` to `out`. `check` sees each header before its audio.
    pub fn push(
        &mut self,
        mut bytes: &[u8],
        out: &mut Vec<u8>,
        mut check: impl FnMut(Header) -> Result<(), AudioError>,
    ) -> Result<(), AudioError> {
        while !bytes.is_empty() {
            if self.place == Place::Audio(None) && self.header.is_some() {
                self.seek_header(&mut bytes, out);
                continue;
            }
            let mut take = |most: usize| bytes.split_off(..most.min(bytes.len())).expect("within the slice");
            let needed = match self.place {
                _ if self.unwanted > 0 => {
                    self.unwanted -= take(self.unwanted).len();
                    continue;
                }
                Place::Audio(left) => {
                    let audio = take(left.unwrap_or(usize::MAX));
                    out.extend_from_slice(audio);
                    match left.map(|left| left - audio.len()) {
                        Some(0) => (self.place, self.unwanted) = (Place::AfterAudio, self.padding),
                        left => self.place = Place::Audio(left),
                    }
                    continue;
                }
                Place::Start | Place::AfterAudio => SIGNATURE_BYTES,
                Place::Header => CHUNK_HEADER_BYTES,
                Place::Format { length } => length.min(FORMAT_BYTES),
            };
            self.waiting.extend_from_slice(take(needed - self.waiting.len()));
            if self.waiting.len() == needed {
                let piece = std::mem::take(&mut self.waiting);
                self.place = self.read(&piece, out, &mut check)?;
            }
        }
        Ok(())
    }

    /// With no length to go by, another header may begin anywhere.
    fn seek_header(&mut self, bytes: &mut &[u8], out: &mut Vec<u8>) {
        if self.waiting.is_empty() {
            let audio = bytes.iter().position(|&byte| byte == SIGNATURE[0]).unwrap_or(bytes.len());
            out.extend_from_slice(bytes.split_off(..audio).expect("within the slice"));
        }
        self.waiting.extend(bytes.split_off_first());
        while self.waiting.iter().zip(SIGNATURE).any(|(byte, wanted)| ![*byte, b'?'].contains(wanted)) {
            out.push(self.waiting.remove(0));
        }
        if self.waiting.len() == SIGNATURE.len() {
            (self.place, self.waiting) = (Place::Header, Vec::new());
        }
    }

    /// Gives up the last few bytes, which were too few to be anything but audio.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        if matches!(self.place, Place::Start | Place::Audio(None)) {
            out.append(&mut self.waiting);
        }
    }

    /// Whether the stream has shown that it is raw, or its first header has ended.
    pub fn has_reached_audio(&self) -> bool {
        matches!(self.place, Place::Audio(_) | Place::AfterAudio)
    }

    pub fn header(&self) -> Option<Header> {
        self.header
    }

    fn read(
        &mut self,
        piece: &[u8],
        out: &mut Vec<u8>,
        check: &mut impl FnMut(Header) -> Result<(), AudioError>,
    ) -> Result<Place, AudioError> {
        if let Place::Format { length } = self.place {
            self.header = Some(Header::read(piece)?);
            self.unwanted = length.next_multiple_of(2) - piece.len();
            return Ok(Place::Header);
        }
        let (name, length) = (&piece[..4], number(&piece[4..8]));
        let padded = (length as usize).next_multiple_of(2);
        Ok(match (self.place, name) {
            (Place::Header, b"fmt ") => Place::Format { length: length as usize },
            (Place::Header, b"data") => {
                check(self.header.ok_or_else(|| damaged("its audio comes before its format"))?)?;
                self.padding = length as usize % 2;
                Place::Audio(KNOWN_LENGTHS.contains(&length).then_some(length as usize))
            }
            (Place::Header, _) => {
                self.unwanted = padded;
                Place::Header
            }
            (_, b"RIFF" | b"RF64") if piece.ends_with(b"WAVE") => Place::Header,
            (Place::AfterAudio, _) if TRAILERS.contains(&name) => {
                self.unwanted = padded.saturating_sub(SIGNATURE_BYTES - CHUNK_HEADER_BYTES);
                Place::AfterAudio
            }
            // After a WAV's audio, this means that its header told of the first message alone.
            _ => {
                container(piece).map_or(Ok(()), |name| Err(not_raw(name)))?;
                out.extend_from_slice(piece);
                Place::Audio(None)
            }
        })
    }
}

fn number(little_endian: &[u8]) -> u32 {
    little_endian.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte))
}

fn container(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [b'O', b'g', b'g', b'S', 0, ..] => "Ogg (Opus or Vorbis)",
        [b'f', b'L', b'a', b'C', 0 | 0x80, ..] => "FLAC",
        [b'I', b'D', b'3', 2..=4, 0, ..] => "MP3",
        [0x1a, 0x45, 0xdf, 0xa3, ..] => "WebM",
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => "MP4",
        [b'#', b'!', b'A', b'M', b'R', ..] => "AMR",
        [b'.', b's', b'n', b'd', 0, ..] => "Sun AU",
        [b'F', b'O', b'R', b'M', .., b'A', b'I', b'F', _] => "AIFF",
        [b'R', b'I', b'F', b'X', .., b'W', b'A', b'V', b'E'] => "big-endian WAV",
        _ => return None,
    })
}

fn not_raw(what: &str) -> AudioError {
    AudioError::Unsupported(format!(
        "the audio is {what}, which a stream cannot carry: convert it to 16-bit PCM, \
         as with `ffmpeg -i INPUT -ac 1 -ar 8000 -f s16le -`"
    ))
}

fn damaged(problem: &str) -> AudioError {
    AudioError::Malformed(format!("the WAV header is damaged: {problem}"))
}
