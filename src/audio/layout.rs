//! Reads the simple headers of Sun AU and NIST SPHERE, and knows Asterisk's files, which have none, by their extensions.

use super::frames::Coding;
use super::{AudioError, Encoding};

/// Where a file's frames are, and what they hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layout {
    pub coding: Coding,
    pub sample_rate: u32,
    pub channels: u32,
    pub header_bytes: u64,
    /// [`u64::MAX`] where the frames run to the end of the file.
    pub audio_bytes: u64,
}

const PCM16: Coding = Coding::Plain(Encoding::Pcm16);
const HEADERLESS: [(&[&str], Coding, u32); 12] = [
    (&["ulaw", "ul", "mulaw"], Coding::Plain(Encoding::MuLaw), 8000),
    (&["alaw", "al"], Coding::Plain(Encoding::ALaw), 8000),
    (&["gsm"], Coding::Gsm, 8000),
    (&["g722"], Coding::G722, 16_000),
    (&["sln", "slin"], PCM16, 8000),
    (&["sln12"], PCM16, 12_000),
    (&["sln16", "slin16"], PCM16, 16_000),
    (&["sln24"], PCM16, 24_000),
    (&["sln32"], PCM16, 32_000),
    (&["sln44"], PCM16, 44_100),
    (&["sln48"], PCM16, 48_000),
    (&["sln96"], PCM16, 96_000),
];

impl Layout {
    /// `extension` is in lower case.
    pub fn of_headerless(extension: &str) -> Option<Self> {
        let &(_, coding, sample_rate) = HEADERLESS.iter().find(|(known, ..)| known.contains(&extension))?;
        Some(Self { coding, sample_rate, channels: 1, header_bytes: 0, audio_bytes: u64::MAX })
    }

    /// Returns `None` unless the file that begins with `start` is AU or SPHERE.
    pub fn in_header(start: &[u8]) -> Option<Result<Self, AudioError>> {
        let (name, layout) = match start {
            _ if start.starts_with(b".snd") => ("Sun AU", Self::in_au(start)),
            _ if start.starts_with(b"NIST_1A") => ("NIST SPHERE", Self::in_sphere(start)),
            _ => return None,
        };
        Some(
            layout.ok_or_else(|| {
                AudioError::UnknownFormat(format!("{name} that is compressed, or has a damaged header"))
            }),
        )
    }

    fn in_au(start: &[u8]) -> Option<Self> {
        let words: &[[u8; 4]; 6] = start.as_chunks().0.first_chunk()?;
        let [_, offset, length, encoding, sample_rate, channels] = words.map(u32::from_be_bytes);
        let coding = match encoding {
            1 => Coding::Plain(Encoding::MuLaw),
            2 => Coding::BigEndian(Encoding::Pcm8),
            3 => Coding::BigEndian(Encoding::Pcm16),
            4 => Coding::BigEndian(Encoding::Pcm24),
            5 => Coding::BigEndian(Encoding::Pcm32),
            6 => Coding::BigEndian(Encoding::Float32),
            27 => Coding::Plain(Encoding::ALaw),
            _ => return None,
        };
        let audio_bytes = if [0, u32::MAX].contains(&length) { u64::MAX } else { length.into() };
        Some(Self { coding, sample_rate, channels, header_bytes: offset.into(), audio_bytes })
    }

    /// The header's second line is its length, and each later one has a name, a type and a value.
    fn in_sphere(start: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(start);
        let fields = text.lines().take_while(|line| !line.starts_with("end_head"));
        let field = |name: &str| {
            let mut words =
                fields.clone().map(str::split_whitespace).find(|words| words.clone().next() == Some(name))?;
            words.nth(2)
        };
        let number = |name: &str| field(name)?.parse::<f64>().ok().map(|value| value as u32);
        let pcm = [Encoding::Pcm8, Encoding::Pcm16, Encoding::Pcm24, Encoding::Pcm32];
        let coding = match field("sample_coding").unwrap_or("pcm") {
            "ulaw" | "mu-law" => Coding::Plain(Encoding::MuLaw),
            "alaw" => Coding::Plain(Encoding::ALaw),
            "pcm" => match (*pcm.get(number("sample_n_bytes")?.checked_sub(1)? as usize)?, field("sample_byte_format"))
            {
                (Encoding::Pcm8, _) => Coding::BigEndian(Encoding::Pcm8),
                (encoding, Some("01" | "012" | "0123")) => Coding::Plain(encoding),
                (encoding, Some("10" | "210" | "3210")) => Coding::BigEndian(encoding),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self {
            coding,
            sample_rate: number("sample_rate")?,
            channels: number("channel_count").unwrap_or(1),
            header_bytes: text.lines().nth(1)?.trim().parse().ok()?,
            audio_bytes: u64::MAX,
        })
    }
}
