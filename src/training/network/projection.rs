//! Learns how lines move a network's embeddings, from the built-in voices alone.

use ndarray::{Array1, Array2, Axis};
use strum::IntoEnumIterator;

use crate::audio::{VOICES, built_in_samples};
use crate::engine::gmm::leading_directions;
use crate::engine::network::{Network, Projection, SEGMENT_SAMPLES};
use crate::features::{FrontEnd, FrontEndSettings, SpeechBlock, stacked};
use crate::training::corpus::integers;
use crate::training::run::Run;
use crate::training::simulation::{Condition, Kind, paced, telephone_band};

/// Each voice in turn as it is, and then the same again through each codec. `make-codecs.py` makes it.
static CODECS: &[u8] = include_bytes!("../../../assets/networks/codecs.ogg");
const CODEC_SEGMENTS_EACH: usize = 5;
/// A real shift is a mean over several segments, so it counts for more than a simulated one.
const CODEC_WEIGHT: f32 = 2.0;
/// With these, the network runs about 750 times in all.
const SEGMENTS_EACH: usize = 16;
const LINES_PER_SEGMENT: usize = 6;
/// Four voices pin down no more than this.
const NUISANCE_DIRECTIONS: usize = 17;
/// A voice at another pace stands for another person, so the centre owes less to any one of the four.
const PACES: [f32; 4] = [0.8, 0.9, 1.12, 1.25];

pub fn fit_projection(network: &Network, run: &Run) -> Projection {
    let (simulated, centre) = simulated_shifts(network, run);
    let shifts = stacked(&[simulated, codec_shifts(network, run)], network.dimension());
    Projection::without(&leading_directions(shifts.view(), NUISANCE_DIRECTIONS, &mut run.rng("lines", 0)), centre)
}

/// A row for how each real codec moves each voice. Imitations of codecs move them otherwise.
fn codec_shifts(network: &Network, run: &Run) -> Array2<f32> {
    let samples = built_in_samples(CODECS);
    let (pieces, _) = samples.as_chunks::<{ CODEC_SEGMENTS_EACH * SEGMENT_SAMPLES }>();
    let means: Vec<Array2<f32>> = run.each("hearing real codecs", pieces, |piece, _| {
        let rows: Vec<_> = piece.chunks(SEGMENT_SAMPLES).map(|words| row(network, words)).collect();
        mean(&stacked(&rows, network.dimension()))
    });
    let (clean, coded) = means.split_at(VOICES.len());
    let shifts: Vec<_> =
        coded.iter().zip(clean.iter().cycle()).map(|(coded, clean)| (coded - clean) * CODEC_WEIGHT).collect();
    stacked(&shifts, network.dimension())
}

fn row(network: &Network, words: &[f32]) -> Array2<f32> {
    network.embed(words).insert_axis(Axis(0))
}

fn mean(rows: &Array2<f32>) -> Array2<f32> {
    rows.sum_axis(Axis(0)).insert_axis(Axis(0)) / rows.nrows() as f32
}

/// A row for how each simulated line moves one segment, and the centre of the voices.
fn simulated_shifts(network: &Network, run: &Run) -> (Array2<f32>, Array1<f32>) {
    let (front_end, band) = (FrontEndSettings::standard().keeping_audio(), telephone_band());
    let speech = VOICES.each_ref().map(|voice| {
        let blocks = voice.takes().map(|take| FrontEnd::speech_in(&front_end, &band.apply(&take))).concat();
        blocks.iter().flat_map(SpeechBlock::audio).copied().collect::<Vec<f32>>()
    });
    let talkers = speech.each_ref().map(|samples| integers(samples.clone()).collect::<Vec<i16>>());
    let kinds: Vec<Kind> = Kind::iter().filter(|&kind| kind != Kind::Pace).collect();

    let tasks: Vec<usize> = (0..VOICES.len() * SEGMENTS_EACH).collect();
    let heard: Vec<[Array2<f32>; 2]> = run.each("hearing the built-in voices", &tasks, |&task, rng| {
        let (voice, place) = (task / SEGMENTS_EACH, task % SEGMENTS_EACH);
        let start = place * (speech[voice].len() - SEGMENT_SAMPLES) / SEGMENTS_EACH;
        let words = &speech[voice][start..][..SEGMENT_SAMPLES];
        let crowd: Vec<&[i16]> = (0..talkers.len()).filter(|&n| n != voice).map(|n| &talkers[n][..]).collect();
        let through = |line: usize| {
            let kind = kinds[(task * LINES_PER_SEGMENT + line) % kinds.len()];
            row(network, &Condition::random(kind, rng).apply(words, &crowd, rng))
        };
        let conditioned = stacked(&(0..LINES_PER_SEGMENT).map(through).collect::<Vec<_>>(), network.dimension());
        // The words and the voice are the same on both sides, so each difference is the line's alone.
        let clean = row(network, words);
        [conditioned - &clean, clean + row(network, &paced(words, PACES[place % PACES.len()]))]
    });
    let [shifts, pairs] =
        [0, 1].map(|part| stacked(&heard.iter().map(|all| all[part].clone()).collect::<Vec<_>>(), network.dimension()));
    (shifts, mean(&pairs).remove_axis(Axis(0)) / 2.0)
}
