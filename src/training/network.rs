//! Fits what stands between a speaker network and the decision: the space of its embeddings, and their weight.

use ndarray::{Array2, Axis};
use rand::Rng;

use super::corpus::{Corpus, SECOND, Speaker, floats};
use super::line::Line;
use super::scene::Stage;
use super::world::excerpts;
use super::{Run, TrainingError};
use crate::bundle::{Engine, Voiceprint};
use crate::call::Hearing;
use crate::decision::{FitError, Shared};
use crate::embedding::{EmbeddingEngine, Network, Space, Stretch};
use crate::features::{FrontEnd, FrontEndSettings, stacked};
use crate::gmm::GmmEngine;

const MOST_EXCERPTS: usize = 1800;
const MOST_EXCERPTS_EACH: usize = 12;
/// Enough for one stretch of speech.
const EXCERPT: usize = 4 * SECOND;
const LINES_PER_EXCERPT: usize = 2;
const WEIGHING_SCENES_PER_FOLD: usize = 2;
/// The weight is chosen for 4 s of speech, by which most calls are decided.
const WEIGHING_BLOCKS: usize = 8;
/// The GMM's evidence is what rolls between stretches, so it keeps a say.
const MOST_NETWORK_SHARE: f32 = 0.85;

/// Takes the engines of [`super::world::fit_engines`]. Each fold's space is fitted on the other fold.
pub fn with_network(
    gmms: [GmmEngine; 3],
    network: &Network,
    corpus: &Corpus,
    run: &Run,
) -> Result<[Engine; 3], TrainingError> {
    let settings = FrontEndSettings { keeps_audio: true, ..gmms[0].front_end.clone() };
    // Only a speaker with several recordings shows how real sessions differ, so those give more.
    let weight = |speaker: &Speaker| if speaker.repeats() { 3 } else { 1 };
    let total: usize = corpus.speakers.iter().map(weight).sum();
    let embeddings: Vec<Array2<f32>> = run.each("hearing each speaker", &corpus.speakers, |speaker, rng| {
        let most = (weight(speaker) * MOST_EXCERPTS / total).clamp(1, MOST_EXCERPTS_EACH);
        embed_over_lines(network, &settings, &excerpts(speaker, EXCERPT, most), rng)
    });
    let mut left_out = [None, Some(0), Some(1)].into_iter();
    let mut engines = gmms.map(|gmm| {
        let left_out = left_out.next().flatten();
        let heard = corpus.speakers.iter().zip(&embeddings).filter(|(speaker, _)| Some(speaker.fold) != left_out);
        let space = Space::fit(&heard.map(|(_, rows)| rows).collect::<Vec<_>>(), network.dimension());
        Engine::new(gmm, Some(EmbeddingEngine { network: network.clone(), space, concentration: 1.0, stand_in: 1.0 }))
    });

    let scenes: Vec<usize> = (0..2 * WEIGHING_SCENES_PER_FOLD).collect();
    let pairs: Result<Vec<_>, _> = run.each("weighing the network", &scenes, |scene, rng| {
        let stage = Stage { engine: &engines[1 + scene % 2], pool: Vec::new(), corpus, fold: scene % 2 };
        scored_pairs(&stage, rng)
    });
    let (concentration, stand_in) = weigh(&pairs?.concat())?;
    for embedding in engines.iter_mut().filter_map(|engine| engine.embedding.as_mut()) {
        (embedding.concentration, embedding.stand_in) = (concentration, stand_in);
    }
    Ok(engines)
}

/// A row for each excerpt as recorded, and for each simulated line that it is sent over.
fn embed_over_lines(
    network: &Network,
    settings: &FrontEndSettings,
    excerpts: &[&[i16]],
    rng: &mut impl Rng,
) -> Array2<f32> {
    let mut rows = Vec::new();
    for excerpt in excerpts {
        let over_lines = (0..LINES_PER_EXCERPT).map(|_| Line::random(rng).carry(excerpt, rng));
        for samples in over_lines.chain([floats(excerpt)]) {
            let stretches = Stretch::all_in(&FrontEnd::speech_in(settings, &samples));
            rows.extend(stretches.first().map(|stretch| network.embed(stretch).insert_axis(Axis(0))));
        }
    }
    stacked(&rows, network.dimension())
}

/// `(is genuine, [GMM ratio, cosine])` for each call on each customer's model, less the call's mean on the others.
fn scored_pairs(stage: &Stage, rng: &mut impl Rng) -> Result<Vec<(bool, [f32; 2])>, TrainingError> {
    let (customers, mut pairs) = (stage.customers(Shared::default(), rng)?, Vec::new());
    let models: Vec<&Voiceprint> = customers.iter().map(|customer| &customer.voiceprint).collect();
    let (gmm_alone, embedding) =
        (Engine::new(stage.engine.gmm.clone(), None), stage.engine.embedding.as_ref().ok_or(FitError)?);
    for (caller, customer) in
        customers.iter().enumerate().filter(|(_, customer)| customer.call.len() >= WEIGHING_BLOCKS)
    {
        let call = &customer.call[..WEIGHING_BLOCKS];
        let (totals, heard) = (Hearing::new(&gmm_alone, &models, call).whole, embedding.model(call));
        let score = |claimed: usize| {
            [(totals.ratios[claimed] / totals.frames as f64) as f32, heard.ratio(&models[claimed].direction)]
        };
        let mut others: Vec<[f32; 2]> = (0..customers.len()).filter(|&claimed| claimed != caller).map(score).collect();
        // As in the trial calls, impostors pick the nearer half.
        others.sort_by(|a, b| b[1].total_cmp(&a[1]));
        others.truncate(others.len().div_ceil(2));
        let centre = mean(others.iter().copied());
        let genuine = customer.speaker.repeats().then(|| (true, score(caller)));
        let scored = others.into_iter().map(|scores| (false, scores)).chain(genuine);
        pairs.extend(scored.map(|(is_genuine, [gmm, cosine])| (is_genuine, [gmm - centre[0], cosine - centre[1]])));
    }
    Ok(pairs)
}

fn mean<const N: usize>(rows: impl Iterator<Item = [f32; N]> + Clone) -> [f32; N] {
    std::array::from_fn(|column| rows.clone().map(|row| row[column]).sum::<f32>() / rows.clone().count() as f32)
}

/// The weight of a cosine by Fisher's discriminant, and how much wider the classes lie with it than without.
fn weigh(pairs: &[(bool, [f32; 2])]) -> Result<(f32, f32), FitError> {
    let [(genuine, own), (impostor, other)] = [true, false].map(|class| {
        let scores = pairs.iter().filter(|pair| pair.0 == class).map(|pair| pair.1);
        let centre = mean(scores.clone());
        (centre, mean(scores.map(|[a, b]| [a - centre[0], b - centre[1]]).map(|[a, b]| [a * a, a * b, b * b])))
    });
    let [gmm_gap, cosine_gap] = [0, 1].map(|n| genuine[n] - impostor[n]);
    let [gmm_spread, shared, cosine_spread] = [0, 1, 2].map(|n| own[n] + other[n]);
    if !(gmm_gap > 0.0 && cosine_gap.is_finite()) {
        return Err(FitError);
    }
    // Each source's part of the gap between the classes.
    let gmm_part = (gmm_gap * (cosine_spread * gmm_gap - shared * cosine_gap)).max(0.0);
    let network_part = (cosine_gap.max(0.0) * (gmm_spread * cosine_gap - shared * gmm_gap)).max(0.0);
    let share = (network_part / (network_part + gmm_part).max(f32::MIN_POSITIVE)).min(MOST_NETWORK_SHARE);
    Ok((share / (1.0 - share) * gmm_gap / cosine_gap.max(f32::MIN_POSITIVE), 1.0 / (1.0 - share)))
}
