//! Writes the voice encoder's input for each audio file to FILE.f32, as rows of floats.
//! `assets/fitting/voice_encoder.py` fits the encoder with it.

use voicegate::audio::read_samples;
use voicegate::enrolment::encoder_features;
use voicegate::features::foreground_mask;

fn main() -> anyhow::Result<()> {
    for path in std::env::args().skip(1) {
        let samples = read_samples(path.as_ref(), usize::MAX)?;
        let values = encoder_features(&samples, &foreground_mask(&samples)).flatten();
        std::fs::write(path + ".f32", values.flat_map(f32::to_le_bytes).collect::<Vec<u8>>())?;
    }
    Ok(())
}
