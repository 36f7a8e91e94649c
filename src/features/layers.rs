//! The dense layers of the small built-in networks.

use ndarray::{Array1, Array2, ArrayView2};

pub struct Layer {
    weights: Array2<f32>,
    biases: Array1<f32>,
}

impl Layer {
    /// Reads each layer's weights and then its biases, as little-endian floats. `widths` starts with that of the input.
    pub fn all_in<const LAYERS: usize>(asset: &[u8], widths: &[usize]) -> [Self; LAYERS] {
        let mut values = asset.as_chunks().0.iter();
        let mut next = || f32::from_le_bytes(*values.next().expect("the asset is whole"));
        std::array::from_fn(|layer| Self {
            weights: Array2::from_shape_simple_fn((widths[layer + 1], widths[layer]), &mut next),
            biases: Array1::from_shape_simple_fn(widths[layer + 1], &mut next),
        })
    }

    pub fn apply(&self, rows: ArrayView2<f32>) -> Array2<f32> {
        rows.dot(&self.weights.t()) + &self.biases
    }

    pub fn rectified(&self, rows: ArrayView2<f32>) -> Array2<f32> {
        self.apply(rows).mapv_into(|value| value.max(0.0))
    }
}
