//! The voices that are compiled in, for `demo`, `load` and a new network.

use std::io::Cursor;

use super::AudioFile;

/// One take to enrol with, and another to call with.
pub struct Voice {
    pub enrolment: &'static [u8],
    pub call: &'static [u8],
}

macro_rules! voice {
    ($name:literal) => {
        Voice {
            enrolment: include_bytes!(concat!("../../assets/voices/", $name, "-1.ogg")),
            call: include_bytes!(concat!("../../assets/voices/", $name, "-2.ogg")),
        }
    };
}

pub static VOICES: [Voice; 4] = [voice!("allison"), voice!("carlo"), voice!("june"), voice!("ivrvoice")];

impl Voice {
    /// Both, at the telephone rate.
    pub fn takes(&self) -> [Vec<f32>; 2] {
        [self.enrolment, self.call].map(built_in_samples)
    }
}

pub fn built_in_samples(file: &'static [u8]) -> Vec<f32> {
    let samples = AudioFile::new(Cursor::new(file), None).and_then(|file| file.into_samples(usize::MAX));
    samples.expect("it is a whole Ogg file")
}
