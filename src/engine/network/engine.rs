//! From speech to a network's embedding of it.

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::embedding::Embedding;
use super::onnx::{Network, unit};
use super::projection::Projection;
use super::segments::Segment;
use crate::features::SpeechBlock;

/// More of an enrolment than this adds little, so a longer one is sampled.
const MOST_ENROLMENT_SEGMENTS: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct NetworkEngine {
    pub network: Network,
    pub projection: Projection,
    /// What a cosine of 1 adds to a frame's log-likelihood ratio on every model. That needs a cohort whose speech the
    /// network has heard, which only a bundle of format 1 has. It is zero in any other.
    pub concentration: f32,
    /// Until the network has heard a segment, the GMM's ratios are multiplied by this, to be on the same scale.
    pub gmm_only_scale: f32,
}

/// One segment's part of the sum that makes an [`Embedding`].
pub struct SegmentEmbedding(pub(crate) Array1<f32>);

impl NetworkEngine {
    pub fn new(network: Network, projection: Projection) -> Self {
        Self { network, projection, concentration: 0.0, gmm_only_scale: 1.0 }
    }

    pub fn is_valid(&self) -> bool {
        self.projection.fits(self.network.dimension())
            && [self.concentration, self.gmm_only_scale].iter().all(|value| (0.0..f32::INFINITY).contains(value))
    }

    pub fn can_score(engine: Option<&Self>, Embedding { direction, concentration }: &Embedding) -> bool {
        let (dimension, own) = engine.map_or((0, 0.0), |engine| (engine.network.dimension(), engine.concentration));
        let is_whole = direction.len() == dimension && direction.sum().is_finite();
        *concentration == own && (is_whole || (direction.is_empty() && own == 0.0))
    }

    pub fn embedding(&self, towards: &Array1<f32>) -> Embedding {
        Embedding { direction: unit(towards), concentration: self.concentration }
    }

    pub fn model<'a>(&self, speech: impl IntoIterator<Item = &'a SpeechBlock>) -> Embedding {
        let segments = Segment::all_in(speech);
        let (count, mut sum) = (segments.len().min(MOST_ENROLMENT_SEGMENTS), Array1::zeros(self.network.dimension()));
        (0..count).for_each(|n| sum += &self.embed(&segments[n * segments.len() / count]).0);
        self.embedding(&sum)
    }

    /// This runs the network, which is slow.
    pub fn embed(&self, segment: &Segment) -> SegmentEmbedding {
        SegmentEmbedding(unit(&self.projection.apply(&self.network.embed(&segment.samples))) * segment.new_share)
    }
}
