//! Reads audio files as a stream of floats.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatOptions, FormatReader, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, MediaSourceStreamOptions};
use symphonia::core::meta::MetadataOptions;
use walkdir::{DirEntry, WalkDir};

use super::{AudioError, AudioFormat, Encoding, StreamDecoder};

const EXTENSIONS: [&str; 5] = ["wav", "flac", "mp3", "ogg", "oga"];

pub fn has_audio_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// The audio files at any depth, in name order. Hidden ones, such as macOS's `._` twins, are passed over.
/// With a canonical `root`, a link that leads out of it is an error.
pub fn audio_files(folder: &Path, root: Option<&Path>) -> std::io::Result<Vec<PathBuf>> {
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry?;
        if let Some(root) = root.filter(|_| entry.depth() == 0 || entry.path_is_symlink())
            && !entry.path().canonicalize()?.starts_with(root)
        {
            let problem = format!("{} leads out of the corpus root", entry.path().display());
            return Err(std::io::Error::new(ErrorKind::PermissionDenied, problem));
        }
        if entry.file_type().is_file() && has_audio_extension(entry.path()) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    pub path: PathBuf,
    pub cause: AudioError,
}

/// The first `most` samples of a mono file, at the telephone rate.
pub fn read_samples(path: &Path, most: usize) -> Result<Vec<f32>, FileError> {
    let samples = AudioFile::open(path, None).and_then(|file| file.into_samples(most));
    samples.map_err(|cause| FileError { path: path.to_owned(), cause })
}

pub struct AudioFile {
    reader: Box<dyn FormatReader>,
    decoder: Box<dyn AudioDecoder>,
    track: u32,
    format: AudioFormat,
    packet: Vec<f32>,
    unread: Vec<u8>,
}

impl AudioFile {
    pub fn open(path: &Path, channel: Option<u32>) -> Result<Self, AudioError> {
        Self::new(File::open(path)?, channel)
    }

    pub fn new(source: impl MediaSource + 'static, channel: Option<u32>) -> Result<Self, AudioError> {
        let source = MediaSourceStream::new(Box::new(source), MediaSourceStreamOptions::default());
        let reader = symphonia::default::get_probe().probe(
            &Hint::new(),
            source,
            FormatOptions::default(),
            MetadataOptions::default(),
        )?;
        let no_audio = || Error::Unsupported("no audio track");
        let track = reader.default_track(TrackType::Audio).ok_or_else(no_audio)?;
        let codec = track.codec_params.as_ref().and_then(|codec| codec.audio()).ok_or_else(no_audio)?;
        let decoder = symphonia::default::get_codecs().make_audio_decoder(codec, &AudioDecoderOptions::default())?;
        let channels = codec.channels.as_ref().map_or(0, |channels| channels.count() as u32);
        let format = AudioFormat::new(Encoding::Float32, codec.sample_rate.unwrap_or(0), channels, channel)?;
        Ok(Self { track: track.id, reader, decoder, format, packet: Vec::new(), unread: Vec::new() })
    }

    /// The layout of the bytes that [`Self::read`] returns.
    pub fn format(&self) -> AudioFormat {
        self.format
    }

    /// The next `len` bytes of audio: fewer at the end, and then none.
    pub fn read(&mut self, len: usize) -> Result<Option<Vec<u8>>, AudioError> {
        while self.unread.len() < len && self.decode_packet()? {}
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

    fn decode_packet(&mut self) -> Result<bool, AudioError> {
        let packet = match self.reader.next_packet() {
            Ok(Some(packet)) => packet,
            Ok(None) => return Ok(false),
            // A recorder that writes to a pipe, or is stopped, leaves a length that overstates the data.
            Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => return Ok(false),
            Err(error) => return Err(error.into()),
        };
        if packet.track_id == self.track {
            let audio = self.decoder.decode(&packet)?;
            let spec = audio.spec();
            if (spec.rate(), spec.channels().count() as u32) != (self.format.sample_rate(), self.format.channels()) {
                return Err(Error::Unsupported("the rate or the channels change within the file").into());
            }
            self.packet.resize(audio.samples_interleaved(), 0.0);
            audio.copy_to_slice_interleaved(&mut self.packet);
            self.unread.extend(self.packet.iter().flat_map(|sample| sample.to_le_bytes()));
        }
        Ok(true)
    }
}

impl From<Error> for AudioError {
    fn from(error: Error) -> Self {
        match error {
            Error::IoError(error) if error.kind() != ErrorKind::UnexpectedEof => Self::Io(error),
            Error::Unsupported(what) => Self::Unsupported(format!(
                "not a supported audio file ({what}): use WAV, FLAC, MP3 or Ogg Vorbis, \
                 or convert it with `ffmpeg -i INPUT output.wav`"
            )),
            Error::LimitError(what) => Self::OverLimit(format!("the audio file is past a limit: {what}")),
            error => Self::Malformed(format!("the audio file is damaged: {error}")),
        }
    }
}
