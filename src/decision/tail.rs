//! How high one kind of impostor reaches, for each false-accept rate.

use serde::{Deserialize, Serialize};

const TAIL_POINTS: usize = 24;
/// A tail is extended to this rate, which is past any that is asked for.
const RAREST_LOG_RATE: f32 = -20.0;

/// How cautiously a tail is read from calibration calls.
#[derive(Clone, Copy)]
pub struct Caution {
    /// The share of a rate that those calls may use.
    pub rate_share: f32,
    /// A level is read from them only where this many impostors passed it. Higher ones are extrapolated.
    pub fewest_in_tail: usize,
}

/// `(log of a false-accept rate, the level that holds it)`, by rising rate.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tail(pub(crate) Vec<(f32, f32)>);

impl Tail {
    /// From each call's best margin. It needs four or more.
    pub fn new(mut scores: Vec<f32>, Caution { rate_share, fewest_in_tail }: Caution) -> Self {
        scores.sort_by(|a, b| b.total_cmp(a));
        let (count, first) = (scores.len() as f32, fewest_in_tail.min(scores.len() / 4) as f32);
        let passed =
            (0..TAIL_POINTS).map(|point| first * (count / 2.0 / first).powf(point as f32 / (TAIL_POINTS - 1) as f32));
        let measured: Vec<(f32, f32)> =
            passed.map(|passed| ((passed / count / rate_share).ln(), scores[passed as usize - 1])).collect();
        // Rarer impostors are taken to thin out no faster than those in the top half of the measured points do.
        let [(rate, level), (higher_rate, lower_level)] = [measured[0], measured[TAIL_POINTS / 2]];
        let rarest = (RAREST_LOG_RATE, level + (level - lower_level) * (rate - RAREST_LOG_RATE) / (higher_rate - rate));
        Self(std::iter::once(rarest).chain(measured).collect())
    }

    pub fn is_valid(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|(rate, threshold)| (rate + threshold).is_finite())
    }

    pub fn level(&self, rate: f64) -> f32 {
        let wanted = rate.ln() as f32;
        let above = self.0.partition_point(|&(rate, _)| rate <= wanted);
        let (rate, threshold) = self.0[above.saturating_sub(1)];
        match self.0.get(above) {
            // Format 1's tails were not extended. Under a true ratio, each nat cuts false accepts by e or more.
            _ if above == 0 => threshold + (rate - wanted),
            Some(&(next_rate, next)) => threshold + (next - threshold) * (wanted - rate) / (next_rate - rate),
            None => threshold,
        }
    }
}
