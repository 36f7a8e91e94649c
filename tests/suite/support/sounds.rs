use std::f32::consts::TAU;
use std::path::{Path, PathBuf};

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use voicegate::audio::{AudioFormat, Encoding, StreamDecoder, read_samples};

use super::project_path;

pub const SECOND: usize = 8000;
pub const VOICES: [&str; 4] = ["allison", "june", "carlo", "ivrvoice"];

pub fn voice_path(name: &str) -> PathBuf {
    project_path(&format!("assets/voices/{name}.ogg"))
}

pub fn voice(name: &str) -> Vec<f32> {
    read_samples(&voice_path(name), usize::MAX).unwrap()
}

pub fn hold_music() -> Vec<f32> {
    read_samples(&project_path("tests/formats/hold-music.ogg"), usize::MAX).unwrap()
}

pub fn silence(seconds: usize) -> Vec<f32> {
    vec![0.0; seconds * SECOND]
}

pub fn noise(seconds: usize) -> Vec<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    (0..seconds * SECOND).map(|_| rng.random_range(-0.2..0.2)).collect()
}

/// Pairs of tones in turn, each on for `on_ms` and then off for `off_ms`.
pub fn tones(pairs: &[[f32; 2]], on_ms: usize, off_ms: usize, seconds: usize) -> Vec<f32> {
    let period = (on_ms + off_ms) * 8;
    let sample = |n: usize| {
        let waves = pairs[n / period % pairs.len()].map(|hertz| (TAU * hertz * (n % period) as f32 / 8000.0).sin());
        if n % period < on_ms * 8 { 0.2 * (waves[0] + waves[1]) } else { 0.0 }
    };
    (0..seconds * SECOND).map(sample).collect()
}

pub fn pcm16(samples: &[f32]) -> Vec<u8> {
    samples.iter().flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes()).collect()
}

pub fn mulaw(samples: &[f32]) -> Vec<u8> {
    samples.iter().map(|sample| audio_codec_algorithms::encode_ulaw((sample * 32768.0) as i16)).collect()
}

/// By a windowed sinc of its own, so that a fault in the product's resampler cannot cancel out.
pub fn resampled(samples: &[f32], rate: u32) -> Vec<f32> {
    let at = |n: usize| {
        let position = n as f64 * 8000.0 / f64::from(rate);
        let tap = |k: usize| {
            let x = std::f64::consts::PI * (position - k as f64) + 1e-9;
            f64::from(samples[k]) * x.sin() / x * (x / 16.0).sin() / (x / 16.0)
        };
        ((position as usize).saturating_sub(15)..samples.len().min(position as usize + 16)).map(tap).sum::<f64>() as f32
    };
    (0..samples.len() * rate as usize / SECOND).map(at).collect()
}

pub fn encode(samples: &[f32], encoding: Encoding) -> Vec<u8> {
    let whole = |sample: &f32| (f64::from(*sample) * 2f64.powi(31)) as i32;
    match encoding {
        Encoding::Pcm8 => samples.iter().map(|sample| (sample * 128.0 + 128.0).round() as u8).collect(),
        Encoding::Pcm16 => pcm16(samples),
        Encoding::Pcm24 => samples.iter().flat_map(|sample| whole(sample).to_le_bytes().into_iter().skip(1)).collect(),
        Encoding::Pcm32 => samples.iter().flat_map(|sample| whole(sample).to_le_bytes()).collect(),
        Encoding::Float32 => bytemuck::cast_slice(samples).to_vec(),
        Encoding::MuLaw => mulaw(samples),
        Encoding::ALaw => samples.iter().map(|s| audio_codec_algorithms::encode_alaw((s * 32768.0) as i16)).collect(),
    }
}

/// Quicker and higher by 5% a step, which makes another person's voice of it.
pub fn shifted(samples: &[f32], steps: u32) -> Vec<f32> {
    quicker(samples, 5 * steps)
}

pub fn quicker(samples: &[f32], percent: u32) -> Vec<f32> {
    let mut decoder = StreamDecoder::new(AudioFormat::new(Encoding::Float32, 8000 + 80 * percent, 1, None).unwrap());
    let mut out = Vec::new();
    decoder.push(bytemuck::cast_slice(samples), &mut out).unwrap();
    out
}

/// Each voice at `pitches` pitches, `percent` apart, with two recordings.
pub fn write_corpus(folder: &Path, pitches: u32, percent: u32) {
    for (name, take) in VOICES.into_iter().flat_map(|name| [(name, 1), (name, 2)]) {
        let samples = voice(&format!("{name}-{take}"));
        for pitch in 0..pitches {
            write_wav(&folder.join(format!("{name} {pitch}/{take}.wav")), &[&quicker(&samples, pitch * percent)]);
        }
    }
}

pub fn write_wav(path: &Path, channels: &[&[f32]]) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let spec = hound::WavSpec {
        channels: channels.len() as u16,
        sample_rate: 8000,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let mut writer = hound::WavWriter::create(path, spec).unwrap();
    (0..channels[0].len())
        .flat_map(|n| channels.iter().map(move |channel| channel[n]))
        .for_each(|s| writer.write_sample(s).unwrap());
    writer.finalize().unwrap();
}

/// A mono call in which the agent talks for 9 s, and then the customer for 4 s, until the customer has no more to say.
pub fn in_turns(agent: &[f32], customer: &[f32]) -> Vec<f32> {
    let turns = agent.chunks(9 * SECOND).cycle().zip(customer.chunks(4 * SECOND));
    turns.flat_map(|(agent, customer)| [agent, customer].concat()).collect()
}

/// The first 8 s of a voice, in samples that mu-law carries without loss.
pub fn on_the_line(name: &str) -> Vec<f32> {
    let decode = |byte| f32::from(audio_codec_algorithms::decode_ulaw(byte)) / 32768.0;
    mulaw(&voice(name)[..8 * SECOND]).into_iter().map(decode).collect()
}
