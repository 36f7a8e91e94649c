//! Decodes a byte stream that may be cut anywhere.

use super::misreading::MisreadingCheck;
use super::resample::Resampler;
use super::wav::Unwrapper;
use super::{AudioError, AudioFormat, Encoding, SAMPLE_RATE};

/// Lossy codecs and dither leave copies of one channel this far apart.
const SAME_CHANNEL_TOLERANCE: f32 = 0.004;
/// Admits floats at 16-bit scale, and keeps their squares far from overflow.
const LARGEST_SAMPLE: f32 = 1e6;

pub struct StreamDecoder {
    format: AudioFormat,
    unwrapper: Unwrapper,
    check: MisreadingCheck,
    /// Bytes that do not yet make a sample on every channel.
    bytes: Vec<u8>,
    samples: Vec<f32>,
    resampler: Option<Box<Resampler>>,
}

impl StreamDecoder {
    pub fn new(format: AudioFormat) -> Self {
        let rate = format.sample_rate();
        let resampler = (rate != SAMPLE_RATE).then(|| Box::new(Resampler::new(rate, SAMPLE_RATE)));
        let (unwrapper, check) = Default::default();
        Self { format, unwrapper, check, bytes: Vec::new(), samples: Vec::new(), resampler }
    }

    /// Appends the caller's channel to `out`, at the telephone rate.
    pub fn push(&mut self, bytes: &[u8], out: &mut Vec<f32>) -> Result<(), AudioError> {
        self.unwrap(bytes)?;
        self.decode(out)
    }

    /// Ignores audio without losing track of where samples start.
    pub fn skip(&mut self, bytes: &[u8]) -> Result<(), AudioError> {
        self.unwrap(bytes).map(|()| drop(self.bytes.drain(..self.whole_frame_bytes())))
    }

    pub fn finish(&mut self, out: &mut Vec<f32>) {
        self.unwrapper.finish(&mut self.bytes);
        // A stream of a few bytes has nothing to spoil.
        let _ = self.decode(out);
        if let Some(resampler) = &mut self.resampler {
            resampler.finish(out);
        }
    }

    fn unwrap(&mut self, bytes: &[u8]) -> Result<(), AudioError> {
        self.unwrapper.push(bytes, &mut self.bytes, |header| header.check_against(self.format))
    }

    fn whole_frame_bytes(&self) -> usize {
        self.bytes.len() - self.bytes.len() % self.format.frame_bytes()
    }

    fn decode(&mut self, out: &mut Vec<f32>) -> Result<(), AudioError> {
        let (whole, encoding) = (self.whole_frame_bytes(), self.format.encoding());
        self.check.push(self.format, &self.bytes[..whole])?;
        self.samples.clear();
        encoding.decode(&self.bytes[..whole], &mut self.samples);
        self.bytes.drain(..whole);
        if encoding == Encoding::Float32
            && !self.samples.iter().fold(true, |sane, s| sane & (s.abs() <= LARGEST_SAMPLE))
        {
            return Err(AudioError::Malformed(
                "a sample is NaN, infinite or far past full scale: is the audio little-endian 32-bit float?".into(),
            ));
        }
        keep_callers_channel(self.format, &mut self.samples)?;
        match &mut self.resampler {
            Some(resampler) => resampler.push(&self.samples, out),
            None => out.extend_from_slice(&self.samples),
        }
        Ok(())
    }
}

fn keep_callers_channel(format: AudioFormat, samples: &mut Vec<f32>) -> Result<(), AudioError> {
    let channels = format.channels() as usize;
    if channels == 1 {
        return Ok(());
    }
    let differs = |frame: &[f32]| frame.iter().any(|sample| (sample - frame[0]).abs() > SAME_CHANNEL_TOLERANCE);
    if format.channel().is_none() && samples.chunks_exact(channels).any(differs) {
        return Err(AudioError::NoChannelChosen(channels));
    }
    let (channel, frames) = (format.channel().unwrap_or(0) as usize, samples.len() / channels);
    for frame in 0..frames {
        samples[frame] = samples[frame * channels + channel];
    }
    samples.truncate(frames);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;

    fn decoded(format: AudioFormat, bytes: &[u8]) -> Result<Vec<f32>, AudioError> {
        let (mut decoder, mut out) = (StreamDecoder::new(format), Vec::new());
        decoder.push(bytes, &mut out)?;
        decoder.finish(&mut out);
        Ok(out)
    }

    fn tone(hertz: f32, rate: u32) -> Vec<f32> {
        (0..rate).map(|n| (TAU * (f64::from(hertz) * f64::from(n) / f64::from(rate)).fract() as f32).sin()).collect()
    }

    fn floats(rate: u32, channels: u32, channel: Option<u32>) -> AudioFormat {
        AudioFormat::new(Encoding::Float32, rate, channels, channel).unwrap()
    }

    #[test]
    fn g711_and_pcm_reach_their_standard_extremes() {
        for (encoding, bytes, expected) in [
            (Encoding::MuLaw, &[0x80, 0x00, 0xff][..], [32124.0, -32124.0, 0.0]),
            (Encoding::ALaw, &[0xaa, 0x2a, 0xd5], [32256.0, -32256.0, 8.0]),
            (Encoding::Pcm16, &[0xff, 0x7f, 0x00, 0x80, 1, 0], [32767.0, -32768.0, 1.0]),
        ] {
            let format = AudioFormat::new(encoding, 8000, 1, None).unwrap();
            assert_eq!(decoded(format, bytes).unwrap(), expected.map(|sample: f32| sample / 32768.0));
        }
    }

    #[test]
    fn resampling_keeps_length_and_level_and_removes_aliases() {
        let level = |samples: &[f32]| (samples[400..7600].iter().map(|s| s * s).sum::<f32>() / 3600.0).sqrt();
        for rate in [11_025, 16_000, 22_050, 44_100, 48_000, 96_000, 192_000] {
            let resampled = |hertz| decoded(floats(rate, 1, None), bytemuck::cast_slice(&tone(hertz, rate))).unwrap();
            let (low, high) = (resampled(50.0), resampled(3600.0));
            assert_eq!(low.len(), 8000);
            let lag = low.iter().zip(tone(50.0, 8000)).skip(400).take(7200).map(|(a, b)| (a - b).abs());
            assert!(lag.fold(0.0, f32::max) < 0.04, "{rate} Hz is delayed");
            assert!((level(&high) - 1.0).abs() < 0.02, "{rate} Hz: {}", level(&high));
            for hertz in [4500.0, 7600.0, 8500.0, 12_000.0].into_iter().filter(|hertz| 2.0 * hertz < rate as f32) {
                let alias = level(&resampled(hertz));
                assert!(alias < 1e-3, "{hertz} Hz at {rate} Hz: {alias}");
            }
        }
    }

    #[test]
    fn a_channel_must_be_chosen_only_where_they_differ() {
        let (different, same) = ([0.1f32, 0.5, 0.2, 0.6], [0.1f32, 0.1, 0.2, 0.2]);
        assert_eq!(decoded(floats(8000, 2, Some(1)), bytemuck::cast_slice(&different)).unwrap(), [0.5, 0.6]);
        assert_eq!(decoded(floats(8000, 2, None), bytemuck::cast_slice(&same)).unwrap(), [0.1, 0.2]);
        let error = decoded(floats(8000, 2, None), bytemuck::cast_slice(&different)).unwrap_err();
        assert!(error.to_string().contains("none is chosen"));
    }
}
