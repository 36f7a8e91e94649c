//! Fits the UBM of each view.

use ndarray::{Array2, Axis};

use super::corpus::{Corpus, SECOND, floats};
use super::error::TrainingError;
use super::recipe::Recipe;
use super::run::Run;
use super::simulation::setup::Setup;
use crate::engine::gmm::{Adaptation, GmmEngine, Modelling, ViewEngine, fit_gmm};
use crate::features::{Cepstra, FrontEnd, View, stacked};

const FRAMES: usize = 500_000;
const SESSION: usize = 16 * SECOND;

const SOFTENING: f32 = 0.3;
const RELEVANCE: f32 = 8.0;
const PAPER_RELEVANCE: f32 = 16.0;
const PAPER_SPEAKER_MIXTURES: usize = 64;

/// An engine that knows nothing of conditions yet. Its UBMs hear only ordinary lines, so that other conditions stand out.
pub fn fit_engine(corpus: &Corpus, run: &Run) -> Result<GmmEngine, TrainingError> {
    let (recipe, share) = (run.settings.recipe, FRAMES / corpus.speakers.len());
    let front_end = recipe.front_end();
    let cepstra: Vec<Cepstra> = (0..front_end.views.len()).map(|view| Cepstra::new(&front_end, view)).collect();
    // Every speaker gives about the same number of frames, however much they said.
    let mut samples: Vec<Vec<Array2<f32>>> = run.each("sampling speech", &corpus.speakers, |speaker, rng| {
        let mut sessions = Vec::new();
        for excerpt in speaker.excerpts(SESSION, 2 + share / 1000) {
            let conditioned =
                (recipe == Recipe::Standard).then(|| Setup::line(corpus, rng).excerpt(excerpt, SESSION, rng));
            sessions.extend(
                [floats(excerpt)]
                    .into_iter()
                    .chain(conditioned)
                    .map(|samples| FrontEnd::speech_in(&front_end, &samples)),
            );
        }
        let sample = |(cepstra, view): (&Cepstra, &View)| {
            let frames = stacked(
                &sessions.iter().map(|blocks| cepstra.normalised(blocks)).collect::<Vec<_>>(),
                view.dimension(),
            );
            frames.select(Axis(0), &rand::seq::index::sample(rng, frames.nrows(), share.min(frames.nrows())).into_vec())
        };
        cepstra.iter().zip(&front_end.views).map(sample).collect()
    });

    run.progress.begin("fitting the UBM", cepstra.len());
    let (mixtures, mut views) = (run.settings.mixtures.unwrap_or(recipe.ubm_mixtures()), Vec::new());
    for (place, view) in front_end.views.iter().enumerate() {
        let frames = stacked(&samples.iter_mut().map(|views| views.remove(0)).collect::<Vec<_>>(), view.dimension());
        let ubm = fit_gmm(frames.view(), mixtures, &mut run.rng("ubm", place))?;
        let adapted = |relevance| Modelling::Adapted(Adaptation { relevance, nap: None });
        views.push(match recipe {
            Recipe::Standard => ViewEngine { ubm: ubm.softened(SOFTENING)?, modelling: adapted(RELEVANCE) },
            Recipe::PaperMap => ViewEngine { ubm, modelling: adapted(PAPER_RELEVANCE) },
            Recipe::PaperSeparate => {
                ViewEngine { ubm, modelling: Modelling::Separate { mixtures: PAPER_SPEAKER_MIXTURES.min(mixtures) } }
            }
        });
        run.progress.advance();
    }
    Ok(GmmEngine { front_end, views, conditions: None })
}
