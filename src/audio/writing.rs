//! Writes audio for people to listen to.

use hound::{SampleFormat, WavSpec, WavWriter};

use super::SAMPLE_RATE;

/// A 16-bit WAV file of `samples` at the telephone rate.
pub fn wav_file(samples: &[f32]) -> Vec<u8> {
    let spec = WavSpec { channels: 1, sample_rate: SAMPLE_RATE, bits_per_sample: 16, sample_format: SampleFormat::Int };
    let (mut file, peak) =
        (std::io::Cursor::new(Vec::new()), samples.iter().fold(1.0, |peak, sample| sample.abs().max(peak)));
    let written = WavWriter::new(&mut file, spec).and_then(|mut writer| {
        samples.iter().try_for_each(|sample| writer.write_sample((sample / peak * 32768.0) as i16))?;
        writer.finalize()
    });
    written.expect("memory takes any write");
    file.into_inner()
}
