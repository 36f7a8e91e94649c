//! Writes the naturalness network's input for each audio file to FILE.f32, as rows of floats. The first argument is the
//! number of frames between rows. `assets/fitting/naturalness.py` fits the network with it.

use anyhow::Context;
use voicegate::audio::read_samples;
use voicegate::features::{FrontEnd, FrontEndSettings, Spectrogram, naturalness_features};

fn main() -> anyhow::Result<()> {
    let (mut arguments, settings) = (std::env::args().skip(1), FrontEndSettings::standard().keeping_audio());
    let step = arguments.next().context("give the step first")?.parse()?;
    for path in arguments {
        let blocks = FrontEnd::speech_in(&settings, &read_samples(path.as_ref(), usize::MAX)?);
        let speech: Vec<f32> = blocks.iter().flat_map(|block| block.audio()).copied().collect();
        let values = naturalness_features(&Spectrogram::new(&speech), step).into_iter();
        std::fs::write(path + ".f32", values.flat_map(f32::to_le_bytes).collect::<Vec<u8>>())?;
    }
    Ok(())
}
