//! Learns how conditions and words change one speaker's speech: the directions that models leave out, and the space
//! in which a condition is measured.
//!
//! Each function gives three engines: the bundle's, and then one to score each fold's calls. A fold's engine is fitted
//! on the other fold's speakers, and without some kinds of condition.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rand::rngs::ChaCha8Rng;

use super::corpus::{Corpus, SECOND, Speaker, floats};
use super::run::Run;
use super::simulation::setup::{Family, augmented};
use crate::engine::gmm::{
    Adaptation, ConditionSpace, GmmEngine, Modelling, Nap, Statistics, occupancy, root_shares, session_deviations,
};
use crate::features::FrontEnd;

/// Sessions as short as a call's first look also show how the choice of words moves the means.
const SHORT_SESSION: usize = 5 * SECOND;
const MOST_SHORT_SESSIONS: usize = 6000;
/// In sessions as long as an enrolment, conditions stand out from the words.
const LONG_SESSION: usize = 20 * SECOND;
/// How many sessions go through a condition for each short clean one, and for each long one.
const CONDITIONED: [usize; 2] = [2, 3];
/// A session with less speech would seem to have come through some extreme condition.
const LEAST_FRAMES: f32 = 100.0;
const SCORED_FOLDS: [Option<usize>; 3] = [None, Some(0), Some(1)];

struct Session {
    fold: usize,
    family: Family,
    is_long: bool,
    /// For each view.
    counts: Vec<Array1<f32>>,
    /// For each view, how it departs from all its speaker's sessions. It is in bytes, which take a quarter of the memory.
    deviations: Vec<(f32, Array1<i8>)>,
}

impl Session {
    fn is_for(&self, scored_fold: Option<usize>) -> bool {
        scored_fold.is_none_or(|fold| self.fold != fold && !self.family.is_held_out_for(fold))
    }
}

fn rows(width: usize, rows: impl Iterator<Item = Array1<f32>>) -> Array2<f32> {
    let mut all = Array2::zeros((0, width));
    rows.for_each(|row| all.push_row(row.view()).expect("one width"));
    all
}

fn adaptation(engine: &GmmEngine, view: usize) -> Option<&Adaptation> {
    match &engine.views[view].modelling {
        Modelling::Adapted(adaptation) => Some(adaptation),
        Modelling::Separate { .. } => None,
    }
}

/// From an engine that has only its UBMs.
pub fn fit_engines(base: &GmmEngine, corpus: &Corpus, run: &Run) -> [GmmEngine; 3] {
    let counted: Vec<Vec<Vec<Statistics>>> = run.each("counting mixtures", &corpus.speakers, |speaker, rng| {
        let heard =
            [floats(speaker.usual_enrolment()), augmented(speaker, LONG_SESSION, corpus, &base.front_end, rng).1];
        let counts_alone = |all: Statistics| Statistics { residuals: Array2::zeros((0, 0)), ..all };
        heard.iter().map(|samples| statistics(base, samples).into_iter().map(counts_alone).collect()).collect()
    });
    let counts = |view: usize| {
        rows(base.views[view].ubm.mixtures(), counted.iter().flatten().map(|views| views[view].counts.clone()))
    };
    let counts: Vec<Array2<f32>> = (0..base.views.len()).map(counts).collect();
    let sessions =
        sessions(base, &counts.iter().map(|counts| occupancy(counts.view())).collect::<Vec<_>>(), corpus, run);
    let mut engines = with_naps(base, &sessions, run, |view, rows, rng| Nap::fit(rows, counts[view].view(), rng));

    let spaces: Vec<_> = run.each("measuring conditions", &SCORED_FOLDS, |&scored_fold, rng| {
        // Distances depend on how many speakers a space has seen, so the bundle's too is fitted on one fold.
        let unseen_fold = scored_fold.unwrap_or(1);
        let seen = sessions.iter().filter(|session| session.is_for(scored_fold) && session.fold != unseen_fold);
        let unseen = sessions.iter().filter(|session| session.fold == unseen_fold && session.family == Family::Clean);
        let those = |is_wanted: fn(&Session) -> bool| {
            let width = base.views.iter().map(|view| view.ubm.mixtures()).sum();
            rows(width, seen.clone().filter(|session| is_wanted(session)).map(|session| root_shares(&session.counts)))
        };
        let centre = those(|session| session.family == Family::Clean && session.is_long).mean_axis(Axis(0))?;
        let [clean, conditioned] =
            [those(|session| session.family == Family::Clean), those(|session| session.family != Family::Clean)];
        Some(
            ConditionSpace::fit(centre, clean.view(), conditioned.view(), rng)
                .with_chance_of(unseen.map(|session| &session.counts[..])),
        )
    });
    engines.iter_mut().zip(spaces).for_each(|(engine, space)| engine.conditions = space);
    engines
}

/// From an engine that is already fitted. It also takes out how the lines and words of these speakers vary.
pub fn adapt_engines(base: &GmmEngine, corpus: &Corpus, run: &Run) -> [GmmEngine; 3] {
    let known: Option<Vec<&Nap>> = (0..base.views.len()).map(|view| adaptation(base, view)?.nap.as_ref()).collect();
    let Some(known) = known else { return std::array::from_fn(|_| base.clone()) };
    let sessions = sessions(base, &known.iter().map(|nap| nap.occupancy().clone()).collect::<Vec<_>>(), corpus, run);
    with_naps(base, &sessions, run, |view, rows, rng| known[view].adapted(rows, rng))
}

fn statistics(engine: &GmmEngine, samples: &[f32]) -> Vec<Statistics> {
    let blocks = FrontEnd::speech_in(&engine.front_end, samples);
    engine
        .views
        .iter()
        .zip(engine.cepstra())
        .map(|(view, cepstra)| Statistics::collect(&view.ubm, cepstra.normalised(&blocks).view()))
        .collect()
}

fn sessions(engine: &GmmEngine, occupancies: &[Array1<f32>], corpus: &Corpus, run: &Run) -> Vec<Session> {
    // Only a speaker with several recordings shows how real sessions differ, so those give more.
    let weight = |speaker: &Speaker| if speaker.repeats() { 4 * speaker.recordings.len() } else { 2 };
    let total: usize = corpus.speakers.iter().map(weight).sum();
    let by_speaker: Vec<Vec<Session>> = run.each("comparing sessions", &corpus.speakers, |speaker, rng| {
        let short = (weight(speaker) * MOST_SHORT_SESSIONS / (1 + CONDITIONED[0]) / total).max(1);
        let (mut sessions, mut by_view) = (Vec::new(), vec![Vec::new(); engine.views.len()]);
        for (is_long, length, most) in [(false, SHORT_SESSION, short), (true, LONG_SESSION, speaker.recordings.len())] {
            for excerpt in speaker.excerpts(length, most) {
                let conditioned = (0..CONDITIONED[usize::from(is_long)])
                    .map(|_| augmented(speaker, length, corpus, &engine.front_end, rng));
                for (family, samples) in [(Family::Clean, floats(excerpt))].into_iter().chain(conditioned) {
                    let views = statistics(engine, &samples);
                    let counts = views.iter().map(|view| view.counts.clone()).collect();
                    sessions.push(Session { fold: speaker.fold, family, is_long, counts, deviations: Vec::new() });
                    by_view.iter_mut().zip(views).for_each(|(all, view)| all.push(view));
                }
            }
        }
        for (view, all) in by_view.iter().enumerate() {
            let relevance = adaptation(engine, view).expect("only adapted models have a projection").relevance;
            for (session, row) in sessions.iter_mut().zip(session_deviations(all, &occupancies[view], relevance)) {
                let step = row.fold(f32::EPSILON, |peak, value| peak.max(value.abs())) / f32::from(i8::MAX);
                session.deviations.push((step, row.mapv(|value| (value / step).round() as i8)));
            }
        }
        sessions.retain(|session| session.counts[0].sum() >= LEAST_FRAMES);
        sessions
    });
    by_speaker.into_iter().flatten().collect()
}

/// `fit` makes one view's projection from the sessions' deviations.
fn with_naps(
    base: &GmmEngine,
    sessions: &[Session],
    run: &Run,
    fit: impl Fn(usize, ArrayView2<f32>, &mut ChaCha8Rng) -> Nap + Sync,
) -> [GmmEngine; 3] {
    let mut engines = std::array::from_fn(|_| base.clone());
    for (view, ubm) in base.views.iter().map(|view| &view.ubm).enumerate() {
        let naps: Vec<Nap> = run.each("finding line directions", &SCORED_FOLDS, |&scored_fold, rng| {
            let deviations =
                sessions.iter().filter(|session| session.is_for(scored_fold)).map(|session| &session.deviations[view]);
            let deviations = deviations.map(|(step, row)| row.mapv(|steps| step * f32::from(steps)));
            fit(view, rows(ubm.mixtures() * ubm.dimension(), deviations).view(), rng)
        });
        for (engine, nap) in engines.iter_mut().zip(naps) {
            if let Modelling::Adapted(adaptation) = &mut engine.views[view].modelling {
                adaptation.nap = Some(nap);
            }
        }
    }
    engines
}
