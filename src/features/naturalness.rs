//! Tells speech from speech that has been played backwards, or cut into short pieces and shuffled.
//!
//! Both keep the voice, so a speaker model would accept them. But sounds start faster than they die away, and harmonics
//! glide without breaks. A small network looks for that in each 160 ms.

use std::sync::LazyLock;

use ndarray::{Array2, ArrayView1, Axis};

use super::layers::Layer;
use super::spectrogram::{BANDS, Spectrogram};

const WINDOW_FRAMES: usize = 16;
/// Levels further under a window's highest are raised to this, in nats, so that the background does not count.
const DEPTH: f32 = 9.0;
/// The outputs are the log odds of backward speech and of chopped speech, each against natural speech.
const WIDTHS: [usize; 4] = [WINDOW_FRAMES * BANDS, 96, 48, 2];
const STEP_FRAMES: usize = 4;

/// Fitted by `assets/fitting/naturalness.py`.
static LAYERS: LazyLock<[Layer; 3]> =
    LazyLock::new(|| Layer::all_in(include_bytes!("../../assets/naturalness.f32"), &WIDTHS));

/// A row for each mostly loud window that starts at a multiple of `step` frames. Each band has its mean taken out.
pub fn naturalness_features(speech: &Spectrogram, step: usize) -> Array2<f32> {
    let (levels, mut rows) = (speech.levels(0), Array2::zeros((0, WIDTHS[0])));
    for (window, is_loud) in
        levels.array_windows::<WINDOW_FRAMES>().zip(speech.is_loud.windows(WINDOW_FRAMES)).step_by(step)
    {
        if 2 * is_loud.iter().filter(|&&is_loud| is_loud).count() >= WINDOW_FRAMES {
            let floor = window.as_flattened().iter().fold(f32::MIN, |most, &level| most.max(level)) - DEPTH;
            let window = window.map(|frame| frame.map(|level| level.max(floor)));
            let means: [f32; BANDS] =
                std::array::from_fn(|band| window.iter().map(|frame| frame[band]).sum::<f32>() / WINDOW_FRAMES as f32);
            let centred = window.map(|frame| std::array::from_fn::<_, BANDS, _>(|band| frame[band] - means[band]));
            rows.push_row(ArrayView1::from(centred.as_flattened())).expect("one width");
        }
    }
    rows
}

/// The mean log odds that a window of `speech` has been tampered with, in whichever way is likelier.
pub fn tampering(speech: &Spectrogram) -> Option<f32> {
    let [first, second, last] = &*LAYERS;
    let hidden = second.rectified(first.rectified(naturalness_features(speech, STEP_FRAMES).view()).view());
    last.apply(hidden.view()).mean_axis(Axis(0))?.into_iter().reduce(f32::max)
}
