//! Fits the UBM, and the nuisance projection for lines.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rand::Rng;
use rand::rngs::ChaCha8Rng;

use super::corpus::{Corpus, SECOND, Speaker, floats};
use super::error::TrainingError;
use super::recipe::Recipe;
use super::run::Run;
use super::simulation::line::Line;
use crate::engine::gmm::{
    Adaptation, Gmm, GmmEngine, Modelling, Nap, Statistics, ViewEngine, fit_gmm, occupancy, session_deviations,
};
use crate::features::{Cepstra, FrontEnd, FrontEndSettings, stacked};

const UBM_FRAMES: usize = 500_000;
const UBM_SESSION: usize = 16 * SECOND;
/// Sessions as short as a call's first look also show how the choice of words moves the means.
const SHORT_SESSION: usize = 5 * SECOND;
const MOST_SESSIONS: usize = 7000;

const SOFTENING: f32 = 0.3;
const RELEVANCE: f32 = 8.0;
const PAPER_RELEVANCE: f32 = 16.0;
const PAPER_SPEAKER_MIXTURES: usize = 64;

/// The bundle's engine, and for each fold one whose projection was fitted on the other fold.
pub fn fit_engines(corpus: &Corpus, run: &Run) -> Result<[GmmEngine; 3], TrainingError> {
    let front_end = run.settings.recipe.front_end();
    let mut engines = std::array::from_fn(|_| GmmEngine { front_end: front_end.clone(), views: Vec::new() });
    for view in 0..front_end.views.len() {
        let fitter = Fitter { corpus, run, view, front_end: &front_end, cepstra: Cepstra::new(&front_end, view) };
        engines.iter_mut().zip(fitter.views()?).for_each(|(engine, fitted)| engine.views.push(fitted));
    }
    Ok(engines)
}

/// The same three, from an engine that also takes out how the lines and words of these speakers vary.
pub fn adapt_engines(base: &GmmEngine, corpus: &Corpus, run: &Run) -> [GmmEngine; 3] {
    let mut engines = std::array::from_fn(|_| base.clone());
    for (view, (engine, cepstra)) in base.views.iter().zip(base.cepstra()).enumerate() {
        if let Modelling::Adapted(Adaptation { nap: Some(known), .. }) = &engine.modelling {
            let fitter = Fitter { corpus, run, view, front_end: &base.front_end, cepstra };
            let adapted = fitter.by_fold(&engine.ubm, known.occupancy(), |rows, rng| known.adapted(rows, rng));
            engines.iter_mut().zip(adapted).for_each(|(engine, fitted)| engine.views[view] = fitted);
        }
    }
    engines
}

/// Up to `most` excerpts of a speaker, from each recording in turn.
pub fn excerpts(speaker: &Speaker, length: usize, most: usize) -> Vec<&[i16]> {
    let mut pieces: Vec<(usize, &[i16])> =
        speaker.recordings.iter().flat_map(|all| all.chunks(length).enumerate()).collect();
    pieces.retain(|&(place, piece)| place == 0 || piece.len() > length / 2);
    pieces.sort_by_key(|&(place, _)| place);
    pieces.into_iter().take(most).map(|(_, piece)| piece).collect()
}

/// Fits one view.
struct Fitter<'a> {
    corpus: &'a Corpus,
    run: &'a Run<'a>,
    view: usize,
    front_end: &'a FrontEndSettings,
    cepstra: Cepstra,
}

impl Fitter<'_> {
    /// In the order of [`fit_engines`].
    fn views(&self) -> Result<Vec<ViewEngine>, TrainingError> {
        let ubm = self.ubm()?;
        let modelling = match self.run.settings.recipe {
            Recipe::Standard => return Ok(self.compensated(&ubm.softened(SOFTENING)?)),
            Recipe::PaperMap => Modelling::Adapted(Adaptation { relevance: PAPER_RELEVANCE, nap: None }),
            Recipe::PaperSeparate => Modelling::Separate { mixtures: PAPER_SPEAKER_MIXTURES.min(ubm.mixtures()) },
        };
        Ok(vec![ViewEngine { ubm, modelling }; 3])
    }

    /// Each view draws its own lines, so that the views' errors differ the more.
    fn each_speaker<R: Send>(
        &self,
        stage: &'static str,
        work: impl Fn(&Speaker, &mut ChaCha8Rng) -> R + Sync,
    ) -> Vec<R> {
        self.run.each(stage, &self.corpus.speakers, |speaker, rng| {
            rng.set_stream(self.view as u64);
            work(speaker, rng)
        })
    }

    /// The features of each excerpt as recorded and, in the standard recipe, over a simulated line.
    fn sessions(&self, excerpts: &[&[i16]], rng: &mut impl Rng) -> Vec<Array2<f32>> {
        let is_augmented = self.run.settings.recipe == Recipe::Standard;
        let heard = excerpts.iter().flat_map(|excerpt| {
            std::iter::once(floats(excerpt)).chain(is_augmented.then(|| Line::random(rng).carry(excerpt, rng)))
        });
        heard.map(|samples| self.cepstra.normalised(&FrontEnd::speech_in(self.front_end, &samples))).collect()
    }

    fn ubm(&self) -> Result<Gmm, TrainingError> {
        let (dimension, share) = (self.front_end.views[self.view].dimension(), UBM_FRAMES / self.corpus.speakers.len());
        // Every speaker gives about the same number of frames, however much they said.
        let samples = self.each_speaker("sampling speech", |speaker, rng| {
            let frames = stacked(&self.sessions(&excerpts(speaker, UBM_SESSION, 2 + share / 1000), rng), dimension);
            frames.select(Axis(0), &rand::seq::index::sample(rng, frames.nrows(), share.min(frames.nrows())).into_vec())
        });
        let frames = stacked(&samples, dimension);
        drop(samples);
        self.run.progress.begin("fitting the UBM", 1);
        let mixtures = self.run.settings.mixtures.unwrap_or(self.run.settings.recipe.ubm_mixtures());
        Ok(fit_gmm(frames.view(), mixtures, &mut self.run.rng("ubm", self.view))?)
    }

    fn statistics(&self, ubm: &Gmm, excerpts: &[&[i16]], rng: &mut impl Rng) -> Vec<Statistics> {
        self.sessions(excerpts, rng).iter().map(|features| Statistics::collect(ubm, features.view())).collect()
    }

    fn compensated(&self, ubm: &Gmm) -> Vec<ViewEngine> {
        let counts = self.each_speaker("counting mixtures", |speaker, rng| {
            let sessions = self.statistics(ubm, &[speaker.usual_enrolment()], rng).into_iter();
            sessions.map(|session| session.counts.insert_axis(Axis(0))).collect::<Vec<_>>()
        });
        let counts = stacked(&counts.concat(), ubm.mixtures());
        self.by_fold(ubm, &occupancy(counts.view()), |rows, rng| Nap::fit(rows, counts.view(), rng))
    }

    /// Engines whose projection is `fit` to how sessions differ, in the order of [`fit_engines`].
    fn by_fold(
        &self,
        ubm: &Gmm,
        occupancy: &Array1<f32>,
        fit: impl Fn(ArrayView2<f32>, &mut ChaCha8Rng) -> Nap + Sync,
    ) -> Vec<ViewEngine> {
        // Only a speaker with several recordings shows how real sessions differ, so those give more.
        let weight = |speaker: &Speaker| if speaker.repeats() { 4 * speaker.recordings.len() } else { 2 };
        let total: usize = self.corpus.speakers.iter().map(weight).sum();
        let mut deviations = self.each_speaker("comparing sessions", |speaker, rng| {
            let excerpts = excerpts(speaker, SHORT_SESSION, (weight(speaker) * MOST_SESSIONS / 2 / total).max(1));
            (speaker.fold, session_deviations(&self.statistics(ubm, &excerpts, rng), occupancy, RELEVANCE))
        });

        deviations.sort_by_key(|(fold, _)| *fold);
        let first_fold_rows = deviations.iter().filter(|(fold, _)| *fold == 0).map(|(_, rows)| rows.len()).sum();
        let mut rows = Array2::zeros((0, ubm.mixtures() * ubm.dimension()));
        deviations.into_iter().flat_map(|(_, rows)| rows).for_each(|row| rows.push_row(row.view()).expect("one width"));
        let (first, second) = rows.view().split_at(Axis(0), first_fold_rows);
        self.run.each("finding line directions", &[rows.view(), second, first], |rows, rng| {
            let nap = Some(fit(*rows, rng));
            ViewEngine { ubm: ubm.clone(), modelling: Modelling::Adapted(Adaptation { relevance: RELEVANCE, nap }) }
        })
    }
}
