//! Evidence from a neural speaker network: each stretch of speech becomes a direction, and so does each speaker.
//!
//! A speaker's speech is modelled as a von Mises-Fisher distribution about their direction, and the world's as
//! uniform. A log-likelihood ratio is then the cosine between two directions, times one concentration.

mod family;
mod listener;
mod network;
mod space;

pub use listener::{Heard, Listener, Stretch};
use ndarray::Array1;
pub use network::{LARGEST_NETWORK_BYTES, Network, NetworkError};
use serde::{Deserialize, Serialize};
pub use space::Space;

use crate::features::SpeechBlock;

/// More of an enrolment than this adds little, so a longer one is sampled.
const MOST_ENROLMENT_STRETCHES: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct EmbeddingEngine {
    pub network: Network,
    pub space: Space,
    /// What a cosine of 1 adds to a frame's log-likelihood ratio.
    pub concentration: f32,
    /// Until the network has heard a stretch, the GMM's ratios are multiplied by this, to be on the same scale.
    pub stand_in: f32,
}

/// A direction, at such a length that the product of two is a log-likelihood ratio. Empty without a network.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Direction(Array1<f32>);

impl Direction {
    pub fn ratio(&self, other: &Self) -> f32 {
        self.0.dot(&other.0)
    }

    pub fn fits(&self, engine: Option<&EmbeddingEngine>) -> bool {
        self.0.len() == engine.map_or(0, |engine| engine.network.dimension()) && self.0.sum().is_finite()
    }
}

impl EmbeddingEngine {
    pub fn is_valid(&self) -> bool {
        self.space.fits(self.network.dimension())
            && [self.concentration, self.stand_in].iter().all(|value| (0.0..f32::INFINITY).contains(value))
    }

    pub fn direction(&self, towards: &Array1<f32>) -> Direction {
        Direction(unit(towards) * self.concentration.sqrt())
    }

    pub fn model<'a>(&self, speech: impl IntoIterator<Item = &'a SpeechBlock>) -> Direction {
        let stretches = Stretch::all_in(speech);
        let (count, mut sum) = (stretches.len().min(MOST_ENROLMENT_STRETCHES), Array1::zeros(self.network.dimension()));
        (0..count).for_each(|n| sum += &self.hear(&stretches[n * stretches.len() / count]).0);
        self.direction(&sum)
    }

    /// This runs the network, which is slow.
    pub fn hear(&self, stretch: &Stretch) -> Heard {
        Heard(self.space.place(&self.network.embed(stretch)) * stretch.new_share)
    }
}

fn unit(vector: &Array1<f32>) -> Array1<f32> {
    vector / vector.dot(vector).sqrt().max(f32::MIN_POSITIVE)
}
