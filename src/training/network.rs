//! Fits what stands between a speaker network and the decision: the whitening of its embeddings, and their weight.

use ndarray::{Array2, Axis};
use rand::Rng;

use super::corpus::{Corpus, SECOND, Speaker, floats};
use super::error::TrainingError;
use super::run::Run;
use super::simulation::deployment::{BundledPool, Simulation};
use super::simulation::setup::{Family, augmented};
use crate::decision::FitError;
use crate::engine::Engine;
use crate::engine::gmm::GmmEngine;
use crate::engine::network::{Network, NetworkEngine, Segment, Whitening};
use crate::features::{FrontEnd, FrontEndSettings, stacked};

const MOST_EXCERPTS: usize = 1800;
const MOST_EXCERPTS_EACH: usize = 12;
/// An excerpt of this length holds one segment of speech.
const EXCERPT: usize = 4 * SECOND;
const CONDITIONS_PER_EXCERPT: usize = 2;
const WEIGHING_GROUPS_PER_FOLD: usize = 8;
/// The weight is chosen for 4 s of speech, by which most calls are decided.
const WEIGHING_BLOCKS: usize = 8;
/// The GMM's evidence is what rolls between segments, so it keeps a say.
const MOST_NETWORK_SHARE: f32 = 0.85;

/// Takes the engines of [`super::nuisance::fit_engines`]. Each fold's whitening is fitted on the other fold.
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
        let mut heard = Vec::new();
        for excerpt in speaker.excerpts(EXCERPT, most) {
            heard.push(floats(excerpt));
            heard.extend((0..CONDITIONS_PER_EXCERPT).map(|_| augmented(speaker, EXCERPT, corpus, &settings, rng).1));
        }
        embed_each(network, &settings, &heard)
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

    let mut pairs = Vec::new();
    for (fold, engine) in engines[1..].iter().enumerate() {
        let simulation = Simulation::new(engine, BundledPool::default(), corpus, fold, run);
        let groups: Vec<_> =
            run.each("weighing the network", &[(); WEIGHING_GROUPS_PER_FOLD], |(), rng| scored_pairs(&simulation, rng));
        pairs.extend(groups.concat());
    }
    let (concentration, gmm_only_scale) = weigh(&pairs)?;
    for network in engines.iter_mut().filter_map(|engine| engine.network.as_mut()) {
        (network.concentration, network.gmm_only_scale) = (concentration, gmm_only_scale);
    }
    Ok(engines)
}

/// A row for the first segment of each excerpt.
fn embed_each(network: &Network, settings: &FrontEndSettings, excerpts: &[Vec<f32>]) -> Array2<f32> {
    let first = |samples: &Vec<f32>| Segment::all_in(&FrontEnd::speech_in(settings, samples)).into_iter().next();
    let rows: Vec<_> =
        excerpts.iter().filter_map(first).map(|segment| network.embed(&segment).insert_axis(Axis(0))).collect();
    stacked(&rows, network.dimension())
}

/// `(is genuine, [GMM ratio, cosine])` for each call on each account of one group, less the call's mean on the others.
fn scored_pairs(simulation: &Simulation, rng: &mut impl Rng) -> Vec<(bool, [f32; 2])> {
    let (group, mut pairs) = (simulation.group(&simulation.setup(Family::Clean, rng), rng), Vec::new());
    let models: Vec<_> = group.iter().map(|account| &account.voiceprint.model).collect();
    for (caller, account) in group.iter().enumerate() {
        let line = simulation.own_line(account.speaker, rng);
        let Some(call) = simulation.call(account.speaker, &line, rng).filter(|call| call.len() >= WEIGHING_BLOCKS)
        else {
            continue;
        };
        let totals = simulation.engine.score(&models, &call[..WEIGHING_BLOCKS]);
        let score = |claimed: usize| {
            let (fused, gmm) = (totals.ratios[claimed], totals.frame_ratios[claimed]);
            [gmm, fused - gmm].map(|sum| (sum / totals.frames as f64) as f32)
        };
        let others = (0..group.len()).filter(|&claimed| claimed != caller).map(score);
        let centre = mean(others.clone());
        let genuine = (line.recordings(account.speaker).len() > 1).then(|| (true, score(caller)));
        let scored = others.map(|scores| (false, scores)).chain(genuine);
        pairs.extend(scored.map(|(is_genuine, [gmm, cosine])| (is_genuine, [gmm - centre[0], cosine - centre[1]])));
    }
    pairs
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
