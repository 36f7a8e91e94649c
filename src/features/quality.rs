//! Finds the faults that would make a poor voiceprint.

use super::KeptSpeech;
use crate::simd::dot;

/// Clipping piles samples up near the peak, also after a codec or resampling has rounded it off.
const PEAK_QUANTILE: f32 = 0.998;
const NEAR_PEAK: f32 = 0.8;
/// Clean speech has under 1% of its samples there, and speech cut off 12 dB below its peak about 5%.
const MOST_NEAR_PEAK: f32 = 0.03;

/// 20 ms.
const LEVEL_SAMPLES: usize = 160;
const FLOOR_QUANTILE: f32 = 0.05;
const LEAST_DECIBELS_OVER_FLOOR: f32 = 10.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Clipped,
    Noisy,
}

fn quantile(mut values: Vec<f32>, share: f32) -> Option<f32> {
    let place = (share * values.len() as f32) as usize;
    (place < values.len()).then(|| *values.select_nth_unstable_by(place, f32::total_cmp).1)
}

impl KeptSpeech {
    pub fn fault(&self) -> Option<Fault> {
        let samples = self.samples();
        let peak = quantile(samples.iter().map(|sample| sample.abs()).collect(), PEAK_QUANTILE)?;
        let near_peak = samples.iter().filter(|sample| sample.abs() > NEAR_PEAK * peak).count();
        if near_peak as f32 > MOST_NEAR_PEAK * samples.len() as f32 {
            return Some(Fault::Clipped);
        }
        let levels: Vec<f32> = samples.chunks_exact(LEVEL_SAMPLES).map(|piece| dot(piece, piece)).collect();
        let mean = levels.iter().sum::<f32>() / levels.len() as f32;
        let decibels = 10.0 * (mean / quantile(levels, FLOOR_QUANTILE)?).log10();
        (decibels < LEAST_DECIBELS_OVER_FLOOR).then_some(Fault::Noisy)
    }
}
