//! Names the formats that are not read, and gives the command that converts a file of each.

use std::path::Path;

use super::AudioError;
use super::folder::extension;

/// A format that is not read.
pub struct Foreign {
    name: &'static str,
    /// Bytes that stand near the start of every such file. A format with no header has none.
    signature: &'static [u8],
    extensions: &'static [&'static str],
    /// The program and its options, up to the input's path.
    reader: &'static str,
}

const FFMPEG: &str = "ffmpeg -i";
/// An Ogg stream names its codec within this many bytes.
const SIGNATURE_REACH: usize = 40;

const FOREIGN: [Foreign; 10] = [
    Foreign { name: "AMR", signature: b"#!AMR", extensions: &["amr", "awb"], reader: FFMPEG },
    Foreign { name: "AMR in 3GP", signature: b"", extensions: &["3gp", "3ga"], reader: FFMPEG },
    Foreign {
        name: "Windows Media",
        signature: b"\x30\x26\xb2\x75\x8e\x66",
        extensions: &["wma", "asf"],
        reader: FFMPEG,
    },
    Foreign { name: "Speex", signature: b"Speex   ", extensions: &["spx"], reader: FFMPEG },
    Foreign { name: "iLBC", signature: b"#!iLBC", extensions: &["lbc"], reader: FFMPEG },
    Foreign { name: "Core Audio", signature: b"caff\0\x01", extensions: &["caf"], reader: FFMPEG },
    Foreign { name: "G.729", signature: b"", extensions: &["g729"], reader: "ffmpeg -f g729 -i" },
    Foreign { name: "G.723.1", signature: b"", extensions: &["g723"], reader: "ffmpeg -f g723_1 -i" },
    Foreign { name: "Dialogic ADPCM", signature: b"", extensions: &["vox"], reader: "sox -t vox -r 8000" },
    Foreign {
        name: "audio with no header, which this command takes for 16-bit PCM at 8 kHz",
        signature: b"",
        extensions: &["raw", "pcm"],
        reader: "ffmpeg -f s16le -ar 8000 -i",
    },
];

impl Foreign {
    pub fn by_signature(start: &[u8]) -> Option<&'static Self> {
        let start = &start[..start.len().min(SIGNATURE_REACH)];
        let has =
            |signature: &[u8]| !signature.is_empty() && start.windows(signature.len()).any(|bytes| bytes == signature);
        FOREIGN.iter().find(|foreign| has(foreign.signature))
    }

    pub fn by_extension(path: &Path) -> Option<&'static Self> {
        let extension = extension(path);
        FOREIGN.iter().find(|foreign| foreign.extensions.contains(&extension.as_str()))
    }

    pub fn refusal(&self, path: &Path) -> AudioError {
        refusal(&format!("it is {}", self.name), self.reader, path)
    }
}

/// For a file whose format has no name here.
pub fn unknown_format(what: &str, path: &Path) -> AudioError {
    refusal(what, FFMPEG, path)
}

fn refusal(what: &str, reader: &str, path: &Path) -> AudioError {
    // From `./`, no name can be taken for an option or for one of ffmpeg's protocols.
    let input = Path::new(".").join(path).to_string_lossy().into_owned();
    let [input, output] =
        [&input, &format!("{input}.wav")].map(|path| shlex::try_quote(path).unwrap_or_default().into_owned());
    AudioError::Unsupported(format!("not a supported audio file ({what}). To convert it: {reader} {input} {output}"))
}
