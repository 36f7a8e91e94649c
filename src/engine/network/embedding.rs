//! A voice as a network has it, and how like two voices are.

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::onnx::unit;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Embedding {
    /// It has unit length, or is empty where no network has heard the voice.
    pub(crate) direction: Array1<f32>,
    /// See [`super::NetworkEngine::concentration`].
    pub(crate) concentration: f32,
}

/// What a deployment's own speakers have in common, such as their lines and their accent.
#[derive(Clone, Default)]
pub struct Centre(Option<Array1<f32>>);

impl Embedding {
    pub fn is_empty(&self) -> bool {
        self.direction.is_empty()
    }

    /// What it adds to a frame's log-likelihood ratio on `other`.
    pub fn ratio(&self, other: &Self) -> f32 {
        if self.concentration > 0.0 { self.concentration * self.direction.dot(&other.direction) } else { 0.0 }
    }

    /// The cosine between two voices, less what they owe to the `centre`. It is absent unless both have been heard.
    pub fn similarity(&self, other: &Self, Centre(centre): &Centre) -> Option<f32> {
        let plain = (!self.is_empty() && !other.is_empty()).then(|| self.direction.dot(&other.direction))?;
        let Some(centre) = centre else { return Some(plain) };
        // Seen from a centre that is unlike both, any two voices lie the same way. So centring may only lower the cosine.
        Some(plain.min(unit(&(&self.direction - centre)).dot(&unit(&(&other.direction - centre)))))
    }
}

impl Centre {
    /// This `share` of the mean of `speakers`.
    pub fn of<'a>(speakers: impl Iterator<Item = &'a Embedding>, share: f32) -> Self {
        let (mut sum, mut count) = (None, 0.0);
        for Embedding { direction, .. } in speakers.filter(|speaker| !speaker.is_empty()) {
            *sum.get_or_insert_with(|| Array1::zeros(direction.len())) += direction;
            count += 1.0;
        }
        Self(sum.map(|sum: Array1<f32>| sum * (share / count)))
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    fn voice(direction: Array1<f32>) -> Embedding {
        Embedding { direction: unit(&direction), concentration: 0.0 }
    }

    #[test]
    fn a_centre_takes_out_what_all_share_and_never_adds_to_it() {
        let [ada, bob] = [array![2.0, 1.0, 0.0, 0.0], array![2.0, 0.0, 1.0, 0.0]].map(voice);
        let around = |other| ada.similarity(&bob, &Centre::of([voice(other)].iter(), 0.9)).unwrap();
        assert!(around(array![1.0, 0.0, 0.0, 0.0]) < 0.01);
        assert!((around(array![0.0, 0.0, 0.0, 1.0]) - 0.8).abs() < 1e-6);
    }
}
