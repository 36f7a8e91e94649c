//! Finds the faults that would make a poor voiceprint, or a call that cannot be judged.

use crate::simd::{sum, sum_pairs};

/// Clipping piles samples up near the peak, also after a codec or resampling has rounded it off.
const PEAK_QUANTILE: f32 = 0.998;
const NEAR_PEAK: f32 = 0.8;

/// 20 ms.
const LEVEL_SAMPLES: usize = 160;
const FLOOR_QUANTILE: f32 = 0.05;

#[derive(Clone, Copy)]
pub struct Tolerance {
    most_near_peak: f32,
    least_decibels_over_floor: f32,
}

impl Tolerance {
    /// Clean speech has under 1% of its samples near the peak, and speech cut off 12 dB below its peak about 5%.
    pub const ENROLMENT: Self = Self { most_near_peak: 0.03, least_decibels_over_floor: 10.0 };
    /// A few seconds give unsure measures, and a call cannot be recorded again.
    pub const CALL: Self = Self { most_near_peak: 0.15, least_decibels_over_floor: 4.0 };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Clipped,
    Noisy,
}

fn quantile(mut values: Vec<f32>, share: f32) -> Option<f32> {
    let place = (share * values.len() as f32) as usize;
    (place < values.len()).then(|| *values.select_nth_unstable_by(place, f32::total_cmp).1)
}

/// `samples` are speech, with little of the pauses.
pub fn fault(samples: &[f32], tolerance: Tolerance) -> Option<Fault> {
    let offset = sum(samples) / samples.len() as f32;
    let sizes = || samples.iter().map(|sample| (sample - offset).abs());
    let peak = quantile(sizes().collect(), PEAK_QUANTILE)?;
    if sizes().filter(|&size| size > NEAR_PEAK * peak).count() as f32 > tolerance.most_near_peak * samples.len() as f32
    {
        return Some(Fault::Clipped);
    }
    let level = |piece| sum_pairs(piece, piece, |sample, _| (sample - offset) * (sample - offset));
    let levels: Vec<f32> = samples.as_chunks::<LEVEL_SAMPLES>().0.iter().map(|chunk| level(chunk)).collect();
    let mean = sum(&levels) / levels.len() as f32;
    let decibels = 10.0 * (mean / quantile(levels, FLOOR_QUANTILE)?).log10();
    (decibels < tolerance.least_decibels_over_floor).then_some(Fault::Noisy)
}
