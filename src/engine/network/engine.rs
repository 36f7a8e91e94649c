//! Turns a network's embeddings into log-likelihood ratios.
//!
//! A speaker's speech is modelled as a von Mises-Fisher distribution about their embedding, and everyone else's as
//! uniform. A log-likelihood ratio is then the cosine between two embeddings, times one concentration.

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::onnx::{Network, unit};
use super::segments::Segment;
use super::whitening::Whitening;
use crate::features::SpeechBlock;

/// More of an enrolment than this adds little, so a longer one is sampled.
const MOST_ENROLMENT_SEGMENTS: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct NetworkEngine {
    pub network: Network,
    pub whitening: Whitening,
    /// What a cosine of 1 adds to a frame's log-likelihood ratio.
    pub concentration: f32,
    /// Until the network has heard a segment, the GMM's ratios are multiplied by this, to be on the same scale.
    pub gmm_only_scale: f32,
}

/// A voice, at such a length that the product of two is a log-likelihood ratio. It is empty without a network.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Embedding(pub(crate) Array1<f32>);

/// One segment's part of the sum that makes an [`Embedding`].
pub struct SegmentEmbedding(pub(crate) Array1<f32>);

impl Embedding {
    pub fn ratio(&self, other: &Self) -> f32 {
        self.0.dot(&other.0)
    }

    pub fn fits(&self, engine: Option<&NetworkEngine>) -> bool {
        self.0.len() == engine.map_or(0, |engine| engine.network.dimension()) && self.0.sum().is_finite()
    }
}

impl NetworkEngine {
    pub fn is_valid(&self) -> bool {
        self.whitening.fits(self.network.dimension())
            && [self.concentration, self.gmm_only_scale].iter().all(|value| (0.0..f32::INFINITY).contains(value))
    }

    pub fn embedding(&self, towards: &Array1<f32>) -> Embedding {
        Embedding(unit(towards) * self.concentration.sqrt())
    }

    pub fn model<'a>(&self, speech: impl IntoIterator<Item = &'a SpeechBlock>) -> Embedding {
        let segments = Segment::all_in(speech);
        let (count, mut sum) = (segments.len().min(MOST_ENROLMENT_SEGMENTS), Array1::zeros(self.network.dimension()));
        (0..count).for_each(|n| sum += &self.embed(&segments[n * segments.len() / count]).0);
        self.embedding(&sum)
    }

    /// This runs the network, which is slow.
    pub fn embed(&self, segment: &Segment) -> SegmentEmbedding {
        SegmentEmbedding(unit(&self.whitening.apply(&self.network.embed(segment))) * segment.new_share)
    }
}
