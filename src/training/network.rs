//! Fits what stands between a speaker network and the decision: the whitening of its embeddings, and their weight.

use ndarray::{Array2, Axis};
use rand::Rng;

use super::corpus::{Corpus, SECOND, Speaker, floats};
use super::error::TrainingError;
use super::run::Run;
use super::simulation::deployment::{BundledPool, Simulation};
use super::simulation::line::Line;
use super::ubm::excerpts;
use crate::decision::{FitError, Shared};
use crate::engine::Engine;
use crate::engine::gmm::GmmEngine;
use crate::engine::network::{Network, NetworkEngine, Segment, Whitening};
use crate::features::{FrontEnd, FrontEndSettings, stacked};

const MOST_EXCERPTS: usize = 1800;
const MOST_EXCERPTS_EACH: usize = 12;
/// An excerpt of this length holds one segment of speech.
const EXCERPT: usize = 4 * SECOND;
const LINES_PER_EXCERPT: usize = 2;
const WEIGHING_DEPLOYMENTS_PER_FOLD: usize = 2;
/// The weight is chosen for 4 s of speech, by which most calls are decided.
const WEIGHING_BLOCKS: usize = 8;
/// The GMM's evidence is what rolls between segments, so it keeps a say.
const MOST_NETWORK_SHARE: f32 = 0.85;

/// Takes the engines of [`super::ubm::fit_engines`]. Each fold's whitening is fitted on the other fold.
pub fn with_network(
    gmms: [GmmEngine; 3],
    network: &Network,
    corpus: &Corpus,
    run: &Run,
) -> Result<[Engine; 3], TrainingError> {
    let settings = gmms[0].front_end.keeping_audio();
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
        let whitening = Whitening::fit(&heard.map(|(_, rows)| rows).collect::<Vec<_>>(), network.dimension());
        Engine::new(
            gmm,
            Some(NetworkEngine { network: network.clone(), whitening, concentration: 1.0, gmm_only_scale: 1.0 }),
        )
    });

    let deployments: Vec<usize> = (0..2 * WEIGHING_DEPLOYMENTS_PER_FOLD).collect();
    let pairs: Result<Vec<_>, _> = run.each("weighing the network", &deployments, |deployment, rng| {
        let simulation = Simulation {
            engine: &engines[1 + deployment % 2],
            pool: BundledPool::default(),
            corpus,
            fold: deployment % 2,
        };
        scored_pairs(&simulation, rng)
    });
    let (concentration, gmm_only_scale) = weigh(&pairs?.concat())?;
    for network in engines.iter_mut().filter_map(|engine| engine.network.as_mut()) {
        (network.concentration, network.gmm_only_scale) = (concentration, gmm_only_scale);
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
            let segments = Segment::all_in(&FrontEnd::speech_in(settings, &samples));
            rows.extend(segments.first().map(|segment| network.embed(segment).insert_axis(Axis(0))));
        }
    }
    stacked(&rows, network.dimension())
}

/// `(is genuine, [GMM ratio, cosine])` for each call on each customer's model, less the call's mean on the others.
fn scored_pairs(simulation: &Simulation, rng: &mut impl Rng) -> Result<Vec<(bool, [f32; 2])>, TrainingError> {
    let (customers, mut pairs) = (simulation.customers(Shared::default(), rng)?, Vec::new());
    let models: Vec<_> = customers.iter().map(|customer| &customer.voiceprint.model).collect();
    for (caller, customer) in
        customers.iter().enumerate().filter(|(_, customer)| customer.call.len() >= WEIGHING_BLOCKS)
    {
        let totals = simulation.engine.score(&models, &customer.call[..WEIGHING_BLOCKS]);
        let score = |claimed: usize| {
            let (fused, gmm) = (totals.ratios[claimed], totals.frame_ratios[claimed]);
            [gmm, fused - gmm].map(|sum| (sum / totals.frames as f64) as f32)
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
