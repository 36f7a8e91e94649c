//! The layout of format 1. It is released, so nothing here may change, and it uses no type of the project's.

use std::ops::Range;

use bytes::Bytes;
use ndarray::{Array1, Array2};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Bundle {
    pub provenance: Provenance,
    pub gmm: GmmEngine,
    pub network: Option<NetworkEngine>,
    pub pool: Vec<Voiceprint>,
    pub decider: Decider,
    pub comparison_systems: Vec<ComparisonSystem>,
}

#[derive(Deserialize)]
pub struct Provenance {
    pub recipe: String,
    pub seed: u64,
    pub speakers: usize,
    pub audio_hours: f32,
    pub credit: String,
    pub equal_error_rate: f32,
    pub adaptation_speakers: usize,
    pub has_network: bool,
}

#[derive(Deserialize)]
pub struct GmmEngine {
    pub front_end: FrontEnd,
    pub views: Vec<ViewEngine>,
}

#[derive(Deserialize)]
pub struct FrontEnd {
    pub bands: usize,
    pub low_hertz: f32,
    pub high_hertz: f32,
    pub compression: Compression,
    pub normalise_variance: bool,
    pub views: Vec<View>,
    pub keeps_audio: bool,
}

#[derive(Deserialize)]
pub enum Compression {
    Log,
    Root,
}

#[derive(Deserialize)]
pub struct View {
    pub bands: Range<usize>,
    pub knee_hertz: f32,
    pub first_cepstrum: usize,
    pub coefficients: Vec<usize>,
}

#[derive(Deserialize)]
pub struct ViewEngine {
    pub ubm: Gmm,
    pub modelling: Modelling,
}

#[derive(Deserialize)]
pub struct Gmm {
    pub weights: Array1<f32>,
    pub means: Array2<f32>,
    pub variances: Array2<f32>,
}

#[derive(Deserialize)]
pub enum Modelling {
    Adapted { relevance: f32, nap: Option<Nap> },
    Separate { mixtures: usize },
}

#[derive(Deserialize)]
pub struct Nap {
    pub occupancy: Array1<f32>,
    pub directions: Array2<i8>,
    pub occupancy_directions: Array2<f32>,
}

#[derive(Deserialize)]
pub struct NetworkEngine {
    pub onnx: Bytes,
    pub centre: Array1<f32>,
    pub whitening: Array2<f32>,
    pub concentration: f32,
    pub gmm_only_scale: f32,
}

#[derive(Deserialize)]
pub struct Voiceprint {
    pub views: Vec<ViewModel>,
    pub embedding: Array1<f32>,
    pub novelty_cues: [f32; 3],
    pub repetition: f32,
    pub _fingerprint: Vec<u32>,
    pub _own_score: f32,
}

#[derive(Deserialize)]
pub enum ViewModel {
    Adapted { offsets: Bytes, mixtures: Vec<Mixture> },
    Separate(Box<SeparateModel>),
}

#[derive(Deserialize)]
pub struct SeparateModel {
    pub gmm: Gmm,
    pub sample: Array2<f32>,
    pub sample_on_ubm: f64,
}

#[derive(Deserialize)]
pub struct Mixture {
    pub step: f32,
    pub half_square: f32,
    pub share: f32,
    pub pull: f32,
}

#[derive(Deserialize)]
pub struct Decider {
    pub tiers: Vec<Tier>,
    pub unrelated: Tier,
    pub _most_unrelated_bias: f32,
    pub doubtful_repetition: [f32; 2],
    pub script_surcharge: f32,
}

#[derive(Deserialize)]
pub struct Tier {
    pub usual_spread: f32,
    pub usual_novelty: [f32; 3],
    pub novelty_bias: [f32; 3],
    pub wgc: RisingDiscriminant,
    pub wac: RisingDiscriminant,
    pub weights: [f32; 8],
    pub centres: Array1<f32>,
    pub deviations: Array1<f32>,
    pub slopes: Array1<f32>,
    pub own_lines: Vec<(f32, f32)>,
    pub shared_line: Option<Vec<(f32, f32)>>,
}

#[derive(Deserialize)]
pub struct RisingDiscriminant {
    pub combination: Combination,
    pub discriminant: Discriminant,
}

#[derive(Deserialize)]
pub enum Combination {
    Geometric,
    Arithmetic,
}

#[derive(Deserialize)]
pub struct Discriminant {
    pub kernel: Kernel,
    pub support: Array2<f32>,
    pub weights: Array1<f64>,
    pub bias: f64,
}

#[derive(Deserialize)]
pub enum Kernel {
    Dot,
    Rbf { width: f32 },
}

#[derive(Deserialize)]
pub struct ComparisonSystem {
    pub name: String,
    pub _characteristic: Characteristic,
    pub _learner: Option<[bool; 2]>,
    pub centre: Array1<f32>,
    pub scale: Array1<f32>,
    pub discriminant: Option<Discriminant>,
    pub calibration: [f32; 2],
    pub thresholds: [f64; 2],
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "a system's name says the same, so this is only read past")]
pub enum Characteristic {
    Ubm,
    Max(CohortRule),
    Ari(CohortRule),
    Geo(CohortRule),
    TNorm(CohortRule),
    Bengio,
    Fusion,
    Wgc(CohortRule),
    Wac(CohortRule),
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "it is part of a characteristic")]
pub enum CohortRule {
    Closest(usize),
    ClosestAndFarthest,
}
