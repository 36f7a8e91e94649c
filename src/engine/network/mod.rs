//! Evidence from a neural speaker network, which turns each segment of speech into an embedding.

mod engine;
mod family;
mod onnx;
mod segments;
mod whitening;

pub use engine::{Embedding, NetworkEngine, SegmentEmbedding};
pub use family::NetworkError;
pub use onnx::{LARGEST_NETWORK_BYTES, Network};
pub use segments::{Segment, Segmenter};
pub use whitening::Whitening;
