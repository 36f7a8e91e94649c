//! Hard lines and rooms for the demo voices.

use std::f32::consts::TAU;

use super::sounds::{SECOND, noise};

/// `sound`, scaled to lie `decibels` below `speech`.
pub fn below(speech: &[f32], sound: &[f32], decibels: f32) -> Vec<f32> {
    let power = |samples: &[f32]| samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32;
    let gain = (power(speech) / power(sound)).sqrt() / 10f32.powf(decibels / 20.0);
    sound.iter().map(|sample| sample * gain).collect()
}

pub fn over(speech: &[f32], background: &[f32], decibels: f32) -> Vec<f32> {
    speech.iter().zip(below(speech, background, decibels).iter().cycle()).map(|(a, b)| a + b).collect()
}

/// A second of steady partials.
pub fn drone(hertz: impl Iterator<Item = usize> + Clone) -> Vec<f32> {
    let wave = |hertz: usize, n: usize| (TAU * (hertz * (n + hertz) % SECOND) as f32 / SECOND as f32).sin();
    (0..SECOND).map(|n| hertz.clone().map(|hertz| wave(hertz, n) / (hertz as f32).sqrt()).sum()).collect()
}

pub fn buzz() -> Vec<f32> {
    drone((250..3400).step_by(50))
}

/// With reflections that die away in half a second, and together are as loud as the direct sound.
pub fn on_speakerphone(sound: &[f32]) -> Vec<f32> {
    let mut reflections = vec![0.0; sound.len()];
    for (delay, size) in noise(1).into_iter().enumerate().take(SECOND / 2).skip(30).step_by(7) {
        let size = size * 0.001f32.powf(2.0 * delay as f32 / SECOND as f32);
        reflections[delay..].iter_mut().zip(sound).for_each(|(sum, sample)| *sum += size * sample);
    }
    over(sound, &reflections, 0.0)
}
