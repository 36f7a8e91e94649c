//! Evidence from a neural speaker network, which turns each segment of speech into an embedding.

mod embedding;
mod engine;
mod family;
mod onnx;
mod projection;
mod segments;

pub use embedding::{Centre, Embedding};
pub use engine::{NetworkEngine, SegmentEmbedding};
pub use family::NetworkError;
pub use onnx::{LARGEST_NETWORK_BYTES, Network};
pub use projection::Projection;
pub use segments::{SEGMENT_SAMPLES, Segment, Segmenter};
