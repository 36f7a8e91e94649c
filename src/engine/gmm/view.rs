//! Builds speakers' models and scores speech on them in one view, for either of the paper's model set-ups.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::adapt::Adaptation;
use super::adapted::AdaptedModel;
use super::estimate::fit_gmm;
use super::mixture::{Gmm, InvalidGmm};
use super::residuals::Residuals;
use super::statistics::Statistics;

/// Frames that a separately trained model keeps, to stand for its speaker's speech in equation 30.
const SAMPLE_FRAMES: usize = 200;
/// Frames scored at once, which keeps their residuals in cache.
const BATCH_FRAMES: usize = 208;
/// Stretches of speech this long have few words in common with their neighbours.
const STRETCH_FRAMES: usize = 150;
const ONE_KIND: &str = "one engine makes one kind of model";

#[derive(Clone, Serialize, Deserialize)]
pub enum Modelling {
    /// MAP-adapted from the UBM, and scored on its top C mixtures.
    Adapted(Adaptation),
    /// Trained from the speaker's speech alone, and scored in full.
    Separate { mixtures: usize },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum ViewModel {
    Adapted(AdaptedModel),
    Separate(Box<SeparateModel>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SeparateModel {
    pub gmm: Gmm,
    pub sample: Array2<f32>,
    pub sample_on_ubm: f64,
}

impl SeparateModel {
    fn score_on(&self, other: &Self) -> f32 {
        ((other.gmm.log_likelihood(self.sample.view()) - self.sample_on_ubm) / self.sample.nrows() as f64) as f32
    }
}

impl ViewModel {
    pub(super) fn cross_scores(&self, other: &Self) -> [f32; 2] {
        match (self, other) {
            (Self::Adapted(a), Self::Adapted(b)) => a.cross_scores(b),
            (Self::Separate(a), Self::Separate(b)) => [a.score_on(b), b.score_on(a)],
            _ => unreachable!("{ONE_KIND}"),
        }
    }
}

/// One view's part of a [`super::GmmSpeech`].
pub(super) struct ViewSpeech {
    pub model: ViewModel,
    pub novelty_cues: [f32; 4],
    pub counts: Array1<f32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ViewEngine {
    pub ubm: Gmm,
    pub modelling: Modelling,
}

impl ViewEngine {
    pub(super) fn is_valid(&self) -> bool {
        match &self.modelling {
            Modelling::Adapted(Adaptation { relevance, nap }) => {
                *relevance > 0.0 && nap.as_ref().is_none_or(|nap| nap.fits(&self.ubm))
            }
            Modelling::Separate { mixtures } => *mixtures <= self.ubm.mixtures(),
        }
    }

    pub(super) fn can_score(&self, model: &ViewModel) -> bool {
        match (&self.modelling, model) {
            (Modelling::Adapted(_), ViewModel::Adapted(model)) => model.fits(&self.ubm),
            (Modelling::Separate { .. }, ViewModel::Separate(model)) => {
                [model.gmm.dimension(), model.sample.ncols()] == [self.ubm.dimension(); 2]
            }
            _ => false,
        }
    }

    pub(super) fn model(&self, features: ArrayView2<f32>) -> Result<ViewSpeech, InvalidGmm> {
        if features.is_empty() {
            return Err(InvalidGmm);
        }
        Ok(match &self.modelling {
            Modelling::Adapted(adaptation) => {
                let (first, second) = features.split_at(Axis(0), features.nrows() / 2);
                let [[a, b], [c, d]] = [first, second].map(|half| self.alternate_statistics(half));
                let (halves, alternate) = ([a.plus(&b), c.plus(&d)], [a.plus(&c), b.plus(&d)]);
                let [sounds, offsets, residuals] =
                    adaptation.nap.as_ref().map_or([0.0; 3], |known| known.departures(&halves, &alternate));
                let whole = halves[0].plus(&halves[1]);
                let misfit = -whole.log_likelihood as f32 / features.nrows() as f32;
                let model = ViewModel::Adapted(adaptation.adapt(&whole));
                ViewSpeech { model, novelty_cues: [misfit, sounds, offsets, residuals], counts: whole.counts }
            }
            Modelling::Separate { mixtures } => {
                let gmm = fit_gmm(features, *mixtures, &mut ChaCha8Rng::seed_from_u64(0))?;
                let rows: Vec<usize> = (0..SAMPLE_FRAMES).map(|n| n * features.nrows() / SAMPLE_FRAMES).collect();
                let sample = features.select(Axis(0), &rows);
                let sample_on_ubm = self.ubm.log_likelihood(sample.view());
                let misfit = -sample_on_ubm as f32 / SAMPLE_FRAMES as f32;
                let model = ViewModel::Separate(Box::new(SeparateModel { gmm, sample, sample_on_ubm }));
                ViewSpeech { model, novelty_cues: [misfit, 0.0, 0.0, 0.0], counts: Array1::zeros(self.ubm.mixtures()) }
            }
        })
    }

    /// Of the even stretches of `features`, and of the odd ones.
    fn alternate_statistics(&self, features: ArrayView2<f32>) -> [Statistics; 2] {
        [0, 1].map(|parity| {
            let rows: Vec<usize> = (0..features.nrows()).filter(|row| row / STRETCH_FRAMES % 2 == parity).collect();
            Statistics::collect(&self.ubm, features.select(Axis(0), &rows).as_standard_layout().view())
        })
    }

    /// As [`Self::model`], with the line left in.
    pub(super) fn sketch(&self, features: ArrayView2<f32>) -> Result<ViewModel, InvalidGmm> {
        let Modelling::Adapted(Adaptation { relevance, .. }) = self.modelling else {
            return Ok(self.model(features)?.model);
        };
        let plain = Adaptation { relevance, nap: None };
        Ok(ViewModel::Adapted(plain.adapt(&Statistics::collect(&self.ubm, features))))
    }

    /// The frames' log-likelihood under the UBM, and how far each model's is above it. Adapted models' frames are
    /// added to the mixtures' `counts`.
    pub(super) fn score<'a>(
        &self,
        features: ArrayView2<f32>,
        models: impl Iterator<Item = &'a ViewModel>,
        counts: &mut Array1<f32>,
    ) -> (f64, Vec<f64>) {
        if let Modelling::Separate { .. } = self.modelling {
            let ubm = self.ubm.log_likelihood(features);
            let ratio = |model: &ViewModel| match model {
                ViewModel::Separate(model) => model.gmm.log_likelihood(features) - ubm,
                ViewModel::Adapted(_) => unreachable!("{ONE_KIND}"),
            };
            return (ubm, models.map(ratio).collect());
        }
        let adapted = models.map(|model| match model {
            ViewModel::Adapted(model) => model,
            ViewModel::Separate(_) => unreachable!("{ONE_KIND}"),
        });
        let adapted: Vec<_> = adapted.collect();
        let (mut ubm, mut ratios) = (0.0, vec![0.0; adapted.len()]);
        for batch in features.axis_chunks_iter(Axis(0), BATCH_FRAMES) {
            let selections = self.ubm.select_roughly(batch);
            ubm += selections.iter().map(|selection| f64::from(selection.log_likelihood)).sum::<f64>();
            for selection in &selections {
                selection.mixtures.iter().zip(selection.shares).for_each(|(&mixture, share)| counts[mixture] += share);
            }
            let more = Residuals::new(&self.ubm, batch, &selections).log_likelihood_ratios(&adapted);
            ratios.iter_mut().zip(more).for_each(|(ratio, more)| *ratio += more);
        }
        (ubm, ratios)
    }
}
