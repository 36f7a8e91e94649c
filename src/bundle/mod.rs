//! A bundle holds everything that training fits. A voiceprint is one speaker's model for one bundle.

mod contents;
mod file;
mod formats;
mod voiceprint;

pub use contents::{Bundle, ComparisonSystem, Provenance};
pub use file::{BundleError, BundleFile, BundleVersion, LARGEST_BUNDLE_BYTES};
pub use voiceprint::Voiceprint;
