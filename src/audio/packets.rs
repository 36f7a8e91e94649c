//! Decodes compressed files to the caller's channel at the telephone rate, since their own format may change part way.

use std::io::ErrorKind;

use symphonia::core::codecs::audio::well_known::{CODEC_ID_MP3, CODEC_ID_OPUS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatOptions, FormatReader, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, MediaSourceStreamOptions};
use symphonia::core::meta::MetadataOptions;
use symphonia::core::packet::Packet;

use super::opus::{OPUS_RATE, Opus};
use super::{AudioError, AudioFormat, Encoding, StreamDecoder};

/// Where MP3 files were joined, a tag lies between them, and a picture in it may look like this many frames.
const MOST_BAD_MP3_FRAMES: usize = 200;

enum Codec {
    Opus(Box<Opus>),
    Other(Box<dyn AudioDecoder>),
}

impl Codec {
    fn new(parameters: &AudioCodecParameters) -> Result<Self, AudioError> {
        Ok(match parameters.codec {
            CODEC_ID_OPUS => Self::Opus(Opus::new(parameters.extra_data.as_deref().unwrap_or_default())?.into()),
            _ => Self::Other(
                symphonia::default::get_codecs().make_audio_decoder(parameters, &AudioDecoderOptions::default())?,
            ),
        })
    }

    /// Replaces `samples` with the packet's, and returns their rate and their number of channels.
    fn decode(&mut self, packet: &Packet, samples: &mut Vec<f32>) -> Result<(u32, u32), AudioError> {
        match self {
            Self::Opus(opus) => opus.decode(&packet.data, samples).map(|()| (OPUS_RATE, opus.channels())),
            Self::Other(decoder) => {
                let audio = decoder.decode(packet)?;
                samples.resize(audio.samples_interleaved(), 0.0);
                audio.copy_to_slice_interleaved(&mut *samples);
                Ok((audio.spec().rate(), audio.spec().channels().count() as u32))
            }
        }
    }
}

struct Track {
    id: u32,
    parameters: AudioCodecParameters,
    codec: Codec,
    bad_frames: usize,
}

impl Track {
    fn first_in(reader: &dyn FormatReader) -> Result<Self, AudioError> {
        let no_audio = || Error::Unsupported("no audio track of a known codec");
        let track = reader.default_track(TrackType::Audio).ok_or_else(no_audio)?;
        let parameters = track.codec_params.as_ref().and_then(|codec| codec.audio()).ok_or_else(no_audio)?.clone();
        Ok(Self { id: track.id, codec: Codec::new(&parameters)?, parameters, bad_frames: 0 })
    }

    /// As [`Codec::decode`], but it gives `None` for what lies between joined MP3 files.
    fn decode(&mut self, packet: &Packet, samples: &mut Vec<f32>) -> Result<Option<(u32, u32)>, AudioError> {
        let mut decoded = self.codec.decode(packet, samples);
        if decoded.is_err() && self.parameters.codec == CODEC_ID_MP3 {
            // A decoder keeps the format of its first frame, and the next file may have another.
            self.codec = Codec::new(&self.parameters)?;
            decoded = self.codec.decode(packet, samples);
            self.bad_frames += 1;
            if decoded.is_err() && self.bad_frames <= MOST_BAD_MP3_FRAMES {
                return Ok(None);
            }
        }
        decoded.map(Some)
    }
}

pub struct Packets {
    reader: Box<dyn FormatReader>,
    track: Track,
    channel: Option<u32>,
    /// The format of the present part of the file, and what takes the caller's channel from it.
    part: Option<(AudioFormat, StreamDecoder)>,
    packet: Vec<f32>,
    samples: Vec<f32>,
}

impl Packets {
    pub fn new(source: Box<dyn MediaSource>, channel: Option<u32>) -> Result<Self, AudioError> {
        let source = MediaSourceStream::new(source, MediaSourceStreamOptions::default());
        let probe = symphonia::default::get_probe();
        let reader = probe.probe(&Hint::new(), source, FormatOptions::default(), MetadataOptions::default())?;
        Ok(Self {
            track: Track::first_in(&*reader)?,
            reader,
            channel,
            part: None,
            packet: Vec::new(),
            samples: Vec::new(),
        })
    }

    /// Appends the next packet to `out`, as [`AudioFormat::DECODED`]. Returns false at the end.
    pub fn decode(&mut self, out: &mut Vec<u8>) -> Result<bool, AudioError> {
        let packet = self.next_packet()?;
        let has_more = packet.is_some();
        match packet {
            Some(packet) => self.add(&packet)?,
            None => self.end_part(),
        }
        out.extend(self.samples.drain(..).flat_map(f32::to_le_bytes));
        Ok(has_more)
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, AudioError> {
        loop {
            match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track.id => {}
                // An MP3's length may be a guess, or that of the first of several joined files. All past it would be cut.
                Ok(Some(mut packet)) => {
                    packet.trim_end = Default::default();
                    return Ok(Some(packet));
                }
                Ok(None) => return Ok(None),
                // The next file of a chained Ogg has begun.
                Err(Error::ResetRequired) => self.track = Track::first_in(&*self.reader)?,
                // A recorder that writes to a pipe, or is stopped, leaves a length that overstates the data.
                Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn add(&mut self, packet: &Packet) -> Result<(), AudioError> {
        let Some((rate, channels)) = self.track.decode(packet, &mut self.packet)? else { return Ok(()) };
        let format = AudioFormat::new(Encoding::Float32, rate, channels, self.channel)?;
        if self.part.as_ref().is_some_and(|(earlier, _)| *earlier != format) {
            self.end_part();
        }
        let (_, decoder) = self.part.get_or_insert_with(|| (format, StreamDecoder::new(format)));
        let bytes: Vec<u8> = self.packet.iter().flat_map(|sample| sample.to_le_bytes()).collect();
        decoder.push(&bytes, &mut self.samples)
    }

    fn end_part(&mut self) {
        if let Some((_, mut decoder)) = self.part.take() {
            decoder.finish(&mut self.samples);
        }
    }
}

impl From<Error> for AudioError {
    fn from(error: Error) -> Self {
        match error {
            Error::IoError(error) if error.kind() != ErrorKind::UnexpectedEof => Self::Io(error),
            Error::Unsupported(what) => Self::UnknownFormat(what.into()),
            Error::LimitError(what) => Self::OverLimit(format!("the audio file is past a limit: {what}")),
            error => Self::Malformed(format!("the audio file is damaged: {error}")),
        }
    }
}
