//! The voices that are compiled in, for `demo` and `load`.

use std::io::Cursor;

use super::recording::Recording;
use crate::audio::AudioFile;

/// One take to enrol with, and another to call with.
pub struct Voice {
    pub enrolment: &'static [u8],
    pub call: &'static [u8],
}

macro_rules! voice {
    ($name:literal) => {
        Voice {
            enrolment: include_bytes!(concat!("../../../assets/voices/", $name, "-1.ogg")),
            call: include_bytes!(concat!("../../../assets/voices/", $name, "-2.ogg")),
        }
    };
}

pub static VOICES: [Voice; 4] = [voice!("allison"), voice!("carlo"), voice!("june"), voice!("ivrvoice")];

pub fn recording(take: &'static [u8]) -> anyhow::Result<Recording> {
    Ok(Recording { name: "a built-in voice".into(), audio: AudioFile::new(Cursor::new(take), None)? })
}
