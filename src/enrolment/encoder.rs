//! A small network that places each half second of speech by its voice and its line.
//!
//! It only tells the voices within some recordings apart. A bundle's models are deaf to the line, and need seconds of
//! speech, so they cannot find where a turn begins.

use std::sync::LazyLock;

use ndarray::{Array2, Axis};

use crate::features::{Cepstra, FrontEndSettings, Layer, masked_blocks};

const COEFFICIENTS: [usize; 3] = [32, 16, 16];
/// The width of the input, and then of each layer. A block's frames are averaged before the last.
const WIDTHS: [usize; 4] = [64, 192, 256, 64];

/// Fitted by `assets/fitting/voice_encoder.py`.
static LAYERS: LazyLock<[Layer; 3]> =
    LazyLock::new(|| Layer::all_in(include_bytes!("../../assets/voice-encoder.f32"), &WIDTHS));

/// Each block's cepstra, with only its level taken out.
pub fn encoder_features(samples: &[f32], mask: &[bool]) -> impl Iterator<Item = Array2<f32>> + use<> {
    let mut settings = FrontEndSettings::standard();
    settings.views.truncate(1);
    settings.views[0].coefficients = COEFFICIENTS.into();
    let cepstra = Cepstra::new(&settings, 0);
    masked_blocks(&settings, samples, mask).into_iter().map(move |block| {
        let features = cepstra.raw(&[block]);
        let level = features.column(0).mean().expect("a block has frames");
        features / level.max(f32::MIN_POSITIVE)
    })
}

/// A row of unit length for each block.
pub fn encode(blocks: impl Iterator<Item = Array2<f32>>) -> Array2<f32> {
    let [first, second, last] = &*LAYERS;
    let mut pooled = Array2::zeros((0, WIDTHS[2]));
    for features in blocks {
        let hidden = second.rectified(first.rectified(features.view()).view());
        pooled.push_row(hidden.mean_axis(Axis(0)).expect("a block has frames").view()).expect("one width");
    }
    let rows = last.apply(pooled.view());
    &rows / rows.map_axis(Axis(1), |row| row.dot(&row).sqrt().max(f32::MIN_POSITIVE)).insert_axis(Axis(1))
}
