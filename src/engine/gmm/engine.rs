//! Speakers' models and log-likelihoods, over all of a front end's views.
//!
//! The views are weighted equally, so a frame's log-likelihood is the mean of theirs.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::condition_space::{ConditionSpace, ConditionVector};
use super::mixture::InvalidGmm;
use super::view::{ViewEngine, ViewModel, ViewSpeech};
use crate::features::{Cepstra, FrontEndSettings, SpeechBlock, repetition, stacked};

/// One model for each view.
#[derive(Clone, Serialize, Deserialize)]
pub struct GmmModel(pub(crate) Vec<ViewModel>);

fn mean<const N: usize>(views: impl ExactSizeIterator<Item = [f32; N]>) -> [f32; N] {
    let count = views.len() as f32;
    views.fold([0.0; N], |sums, view| std::array::from_fn(|n| sums[n] + view[n] / count))
}

impl GmmModel {
    /// The mean log-likelihood ratio of this speaker's enrolment speech on `other`, and of the reverse.
    pub fn cross_scores(&self, other: &Self) -> [f32; 2] {
        mean(self.0.iter().zip(&other.0).map(|(mine, theirs)| mine.cross_scores(theirs)))
    }
}

/// A speaker's model, and what was noticed about the speech that made it.
pub struct GmmSpeech {
    pub model: GmmModel,
    pub condition: ConditionVector,
    /// Each rises as the speech is less like the training speech.
    pub novelty_cues: [f32; 4],
    /// See [`repetition`].
    pub repetition: f32,
}

/// Frame log-likelihoods, summed over the speech so far.
#[derive(Debug, Clone, PartialEq)]
pub struct LogLikelihoods {
    pub frames: usize,
    pub ubm: f64,
    /// Each model's sum less the UBM's.
    pub ratios: Vec<f64>,
    /// How many frames each mixture of each view has taken.
    pub counts: Vec<Array1<f32>>,
}

impl LogLikelihoods {
    pub fn new(engine: &GmmEngine, models: usize) -> Self {
        let counts = engine.views.iter().map(|view| Array1::zeros(view.ubm.mixtures())).collect();
        Self { frames: 0, ubm: 0.0, ratios: vec![0.0; models], counts }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GmmEngine {
    pub front_end: FrontEndSettings,
    /// One for each of the front end's views.
    pub views: Vec<ViewEngine>,
    pub conditions: Option<ConditionSpace>,
}

impl GmmEngine {
    pub fn is_valid(&self) -> bool {
        self.front_end.is_valid()
            && self.front_end.views.iter().map(|view| view.dimension()).eq(self.views.iter().map(|e| e.ubm.dimension()))
            && self.views.iter().all(ViewEngine::is_valid)
            && self.conditions.iter().all(|space| space.fits(self.views.iter().map(|view| view.ubm.mixtures()).sum()))
    }

    pub fn can_score(&self, model: &GmmModel) -> bool {
        model.0.len() == self.views.len()
            && self.views.iter().zip(&model.0).all(|(engine, part)| engine.can_score(part))
    }

    /// Each session is normalised on its own.
    pub fn model(&self, sessions: &[Vec<SpeechBlock>]) -> Result<GmmSpeech, InvalidGmm> {
        let view = |(engine, cepstra): (&ViewEngine, Cepstra)| {
            let features: Vec<Array2<f32>> = sessions.iter().map(|blocks| cepstra.normalised(blocks)).collect();
            stacked(&features, engine.ubm.dimension())
        };
        let views: Vec<Array2<f32>> = self.views.iter().zip(self.cepstra()).map(view).collect();
        let parts = self.views.iter().zip(&views).map(|(engine, features)| engine.model(features.view()));
        let parts: Vec<ViewSpeech> = parts.collect::<Result<_, _>>()?;
        let novelty_cues = mean(parts.iter().map(|part| part.novelty_cues));
        let (models, counts): (_, Vec<_>) = parts.into_iter().map(|part| (part.model, part.counts)).unzip();
        let (condition, repetition) = (self.condition(&counts), repetition(views[0].view()));
        Ok(GmmSpeech { model: GmmModel(models), condition, novelty_cues, repetition })
    }

    /// Of speech with these counts for each view's mixtures.
    pub fn condition(&self, counts: &[Array1<f32>]) -> ConditionVector {
        self.conditions.as_ref().map(|space| space.place(counts)).unwrap_or_default()
    }

    /// A quick model of some speech, good only for how that speech scores on others' models.
    pub fn sketch(&self, speech: &[SpeechBlock]) -> Result<GmmModel, InvalidGmm> {
        let view = |(engine, cepstra): (&ViewEngine, Cepstra)| engine.sketch(cepstra.normalised(speech).view());
        self.views.iter().zip(self.cepstra()).map(view).collect::<Result<_, _>>().map(GmmModel)
    }

    /// The transform for each view.
    pub fn cepstra(&self) -> Vec<Cepstra> {
        (0..self.views.len()).map(|view| Cepstra::new(&self.front_end, view)).collect()
    }

    /// Adds the log-likelihoods of each view's features to `totals`. A model's sum does not depend on the others.
    /// Views are taken one at a time, so only one need be in memory.
    pub fn score(&self, views: impl Iterator<Item = Array2<f32>>, models: &[&GmmModel], totals: &mut LogLikelihoods) {
        let (weight, earlier_frames) = (1.0 / self.views.len() as f64, totals.frames);
        for (view, (engine, features)) in self.views.iter().zip(views).enumerate() {
            let (ubm, ratios) =
                engine.score(features.view(), models.iter().map(|model| &model.0[view]), &mut totals.counts[view]);
            totals.frames = earlier_frames + features.nrows();
            totals.ubm += weight * ubm;
            totals.ratios.iter_mut().zip(ratios).for_each(|(total, ratio)| *total += weight * ratio);
        }
    }
}
