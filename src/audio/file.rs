//! Reads audio files as a stream of raw audio.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use symphonia::core::io::{MediaSource, ReadOnlySource};

use super::conversion::{Foreign, unknown_format};
use super::folder::extension;
use super::frames::{Coding, FrameDecoder};
use super::layout::Layout;
use super::packets::Packets;
use super::wav::{Header, Unwrapper};
use super::{AudioError, AudioFormat, StreamDecoder};

const READ_BYTES: u64 = 16 << 10;
/// Far more than any recorder's notes and cover art.
const LONGEST_HEADER_BYTES: usize = 32 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    pub path: PathBuf,
    pub cause: AudioError,
}

/// The first `most` samples of a mono file, at the telephone rate.
pub fn read_samples(path: &Path, most: usize) -> Result<Vec<f32>, FileError> {
    read_channel(path, None, most)
}

/// As [`read_samples`], from the `channel` that a file with several must be given.
pub fn read_channel(path: &Path, channel: Option<u32>, most: usize) -> Result<Vec<f32>, FileError> {
    let samples = AudioFile::open(path, channel).and_then(|file| file.into_samples(most));
    samples.map_err(|cause| FileError { path: path.to_owned(), cause })
}

pub struct AudioFile {
    source: Box<Source>,
    format: AudioFormat,
    unread: Vec<u8>,
}

enum Source {
    /// Plain samples stay as they are, so a file is checked just as a stream of it would be.
    Wav(Box<dyn MediaSource>, Unwrapper, Header, FrameDecoder),
    Frames(Box<dyn Read + Send>, FrameDecoder),
    Packets(Packets),
}

impl Source {
    /// Returns false at the end.
    fn read(&mut self, out: &mut Vec<u8>) -> Result<bool, AudioError> {
        match self {
            Self::Wav(file, unwrapper, first, decoder) => {
                let (bytes, mut audio) = (read_some(file)?, Vec::new());
                let changed = || AudioError::Malformed("a later WAV header in the file contradicts the first".into());
                unwrapper.push(&bytes, &mut audio, |header| (header == *first).then_some(()).ok_or_else(changed))?;
                if bytes.is_empty() {
                    unwrapper.finish(&mut audio);
                }
                decoder.push(&audio, out).map(|()| !bytes.is_empty())
            }
            Self::Frames(file, decoder) => {
                let bytes = read_some(file)?;
                decoder.push(&bytes, out).map(|()| !bytes.is_empty())
            }
            Self::Packets(packets) => packets.decode(out),
        }
    }
}

fn read_some(file: &mut impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(READ_BYTES as usize);
    file.take(READ_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}

impl AudioFile {
    pub fn open(path: &Path, channel: Option<u32>) -> Result<Self, AudioError> {
        Self::with_name(File::open(path)?, path, channel)
    }

    /// For the contents of a file that was read from `path`, perhaps on another machine.
    pub fn with_name(file: impl MediaSource + 'static, path: &Path, channel: Option<u32>) -> Result<Self, AudioError> {
        Self::named(Box::new(file), path, channel).map_err(|error| match (error, Foreign::by_extension(path)) {
            (AudioError::UnknownFormat(_), Some(foreign)) => foreign.refusal(path),
            (AudioError::UnknownFormat(what), None) => unknown_format(&what, path),
            (error, _) => error,
        })
    }

    pub fn new(file: impl MediaSource + 'static, channel: Option<u32>) -> Result<Self, AudioError> {
        Self::named(Box::new(file), Path::new(""), channel)
    }

    /// A header counts for more than the extension of the `path`, since files are often misnamed.
    fn named(mut file: Box<dyn MediaSource>, path: &Path, channel: Option<u32>) -> Result<Self, AudioError> {
        let (mut unwrapper, mut start, mut audio, mut unread) =
            (Unwrapper::default(), Vec::new(), Vec::new(), Vec::new());
        let mut has_container = false;
        while !unwrapper.has_reached_audio() && !has_container && start.len() < LONGEST_HEADER_BYTES {
            let bytes = read_some(&mut file)?;
            start.extend_from_slice(&bytes);
            has_container = unwrapper.push(&bytes, &mut audio, |_| Ok(())).is_err();
            if bytes.is_empty() {
                break;
            }
        }
        if start.is_empty() {
            return Err(AudioError::Malformed("the file is empty".into()));
        }
        if let Some(header) = unwrapper.header()
            && let Some(coding) = header.encoding.map(Coding::Plain).or(header.is_gsm.then_some(Coding::GsmInWav))
        {
            let format = AudioFormat::new(coding.decoded(), header.sample_rate, header.channels, channel)?;
            let mut decoder = FrameDecoder::new(coding);
            decoder.push(&audio, &mut unread)?;
            return Ok(Self { source: Source::Wav(file, unwrapper, header, decoder).into(), format, unread });
        }
        // Any bytes can pass for an MP3 somewhere, so a file with no header is not searched for one.
        let is_bare = !has_container && unwrapper.header().is_none();
        if let Some(foreign) = Foreign::by_signature(&start).or(Foreign::by_extension(path).filter(|_| is_bare)) {
            return Err(foreign.refusal(path));
        }
        let layout =
            Layout::in_header(&start).transpose()?.or(Layout::of_headerless(&extension(path)).filter(|_| is_bare));
        // A pipe cannot go back.
        if file.rewind().is_err() {
            file = Box::new(ReadOnlySource::new(Cursor::new(start).chain(file)));
        }
        let (mut source, format) = match layout {
            Some(Layout { coding, sample_rate, channels, header_bytes, audio_bytes }) => {
                std::io::copy(&mut (&mut file).take(header_bytes), &mut std::io::sink())?;
                let frames = Source::Frames(Box::new(file.take(audio_bytes)), FrameDecoder::new(coding));
                (frames, AudioFormat::new(coding.decoded(), sample_rate, channels, channel)?)
            }
            None => (Source::Packets(Packets::new(file, channel)?), AudioFormat::DECODED),
        };
        // A wrong channel, or a codec that is not read, shows only in the first packet.
        source.read(&mut unread)?;
        Ok(Self { source: source.into(), format, unread })
    }

    /// The layout of the bytes that [`Self::read`] returns.
    pub fn format(&self) -> AudioFormat {
        self.format
    }

    /// The next `len` bytes of audio: fewer at the end, and then none.
    pub fn read(&mut self, len: usize) -> Result<Option<Vec<u8>>, AudioError> {
        while self.unread.len() < len && self.source.read(&mut self.unread)? {}
        let chunk: Vec<u8> = self.unread.drain(..len.min(self.unread.len())).collect();
        Ok((!chunk.is_empty()).then_some(chunk))
    }

    /// The first `most` samples of the caller's channel, at the telephone rate.
    pub fn into_samples(mut self, most: usize) -> Result<Vec<f32>, AudioError> {
        let (mut decoder, mut samples) = (StreamDecoder::new(self.format), Vec::new());
        while samples.len() < most
            && let Some(chunk) = self.read(self.format.bytes_per_second())?
        {
            decoder.push(&chunk, &mut samples)?;
        }
        decoder.finish(&mut samples);
        samples.truncate(most);
        Ok(samples)
    }
}
