//! Agreement with Kaldi, ONNX Runtime, numpy and scikit-learn. The scripts in `tests/reference/` made the expected values.

use ndarray::{Array1, Array2};
use serde_json::Value;
use voicegate::audio::read_samples;
use voicegate::decision::{Costs, Discriminant, Evidence, Examples, Kernel, ScoreSet};
use voicegate::engine::gmm::{AdaptedModel, Gmm, Residuals};
use voicegate::engine::network::Network;
use voicegate::evaluation::paper::{PaperEvidence, System, support_vector_machine};
use voicegate::features::{Cepstra, FrontEndSettings, LogMel, Window, masked_blocks};

use crate::support::project_path;

struct Expected(Value);

impl Expected {
    fn read(name: &str) -> Self {
        Self(
            serde_json::from_slice(&std::fs::read(project_path(&format!("tests/reference/{name}.json"))).unwrap())
                .unwrap(),
        )
    }

    fn number(&self, key: &str) -> f64 {
        self.0[key].as_f64().unwrap()
    }

    fn vector(&self, key: &str) -> Vec<f64> {
        serde_json::from_value(self.0[key].clone()).unwrap()
    }

    fn matrix(&self, key: &str) -> Array2<f32> {
        let rows: Vec<Vec<f32>> = serde_json::from_value(self.0[key].clone()).unwrap();
        Array2::from_shape_vec((rows.len(), rows[0].len()), rows.concat()).unwrap()
    }
}

#[track_caller]
fn assert_close(actual: impl IntoIterator<Item = impl Into<f64>>, expected: &[f64], tolerance: f64) {
    let actual: Vec<f64> = actual.into_iter().map(Into::into).collect();
    assert_eq!(actual.len(), expected.len());
    for (n, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() < tolerance, "value {n}: {actual} against {expected}");
    }
}

#[test]
fn mfccs_and_deltas_agree_with_kaldi() {
    let (settings, expected) = (FrontEndSettings::paper(), Expected::read("kaldi").matrix("features"));
    let samples = clip();
    let features = Cepstra::new(&settings, 0).raw(&masked_blocks(&settings, &samples, &[true; 100]));
    assert_close(features, &expected.iter().map(|&value| value.into()).collect::<Vec<_>>(), 2e-3);
}

#[test]
fn gmm_log_likelihoods_agree_with_kaldi() {
    let kaldi = Expected::read("kaldi");
    let (weights, features) =
        (Array1::from(kaldi.vector("weights")).mapv(|weight| weight as f32), kaldi.matrix("features"));
    let world = Gmm::new(weights.clone(), kaldi.matrix("means"), kaldi.matrix("variances")).unwrap();
    let total = |key| kaldi.vector(key).iter().sum::<f64>();

    let selections = world.select(features.view());
    let speaker = AdaptedModel::new(kaldi.matrix("offsets").view(), &weights, &weights);
    let ratio = Residuals::new(&world, features.view(), &selections).log_likelihood_ratios(&[&speaker])[0];

    assert_close(selections.iter().map(|frame| frame.log_likelihood), &kaldi.vector("world_top"), 2e-3);
    assert_close([world.log_likelihood(features.view())], &[total("world_all")], 0.01);
    assert_close([ratio], &[total("speaker_top") - total("world_top")], 1e-3 * features.nrows() as f64);
}

#[test]
fn discriminants_agree_with_numpy_and_scikit_learn() {
    let expected = Expected::read("discriminants");
    let examples = Examples { genuine: expected.matrix("genuine"), impostors: expected.matrix("impostors") };
    let scores = |discriminant: Discriminant| discriminant.scores(expected.matrix("probes").view());
    for (name, kernel) in [("dot", Kernel::Dot), ("rbf", Kernel::Rbf { width: 2.0 })] {
        let fisher = Discriminant::fisher(&examples, examples.all(), kernel, 1e-3);
        assert_close(scores(fisher), &expected.vector(&format!("kfd_{name}")), 1e-4);
        let machine = support_vector_machine(&examples, kernel, 1.0);
        assert_close(scores(machine), &expected.vector(&format!("svm_{name}")), 5e-3);
    }
}

#[test]
fn every_systems_vector_agrees_with_numpy() {
    let expected = Expected::read("systems");
    let (world, pool) = (expected.number("world"), expected.vector("pool"));
    let cohort = pool.into_iter().map(|member| member - world);
    let evidence = PaperEvidence::new(&Evidence::from_sums(1, world, expected.number("speaker") - world, cohort));
    assert_eq!(System::all().len(), 26);
    for system in System::all() {
        assert_close(system.vector(&evidence), &expected.vector(system.name()), 1e-4);
    }
}

#[test]
fn error_rates_agree_with_scikit_learn() {
    let expected = Expected::read("rates");
    let set = ScoreSet::new(expected.vector("genuine"), expected.vector("impostors"));
    let costs =
        [set.minimum_cost(Costs::ISCSLP).0, set.minimum_cost(Costs::XM2VTS).0, set.actual_cost(Costs::ISCSLP, 0.5)];
    assert_close(costs, &["min_dcf", "min_dcf_equal_costs", "dcf_at_half"].map(|key| expected.number(key)), 1e-5);
    assert_close([set.equal_error_rate(), set.cllr()], &["eer", "cllr"].map(|key| expected.number(key)), 1e-5);
}

/// Read as if it were at the network's rate, which makes no difference to the arithmetic.
fn clip() -> Vec<f32> {
    read_samples(&project_path("tests/reference/clip.wav"), usize::MAX).unwrap()
}

#[test]
fn the_filter_bank_agrees_with_kaldi_native_fbank() {
    for (name, window, scale) in [("hamming", Window::Hamming, 32768.0), ("povey", Window::Povey, 1.0)] {
        let expected: Vec<f64> = Expected::read("networks").matrix(name).into_iter().map(f64::from).collect();
        let frames = LogMel::new(16_000, window, scale).frames(&clip());
        assert_close(frames.slice(ndarray::s![..;4, ..]).iter().copied(), &expected, 2e-3);
    }
}

#[test]
fn each_familys_embedding_agrees_with_onnx_runtime() {
    let sherpa_3d =
        [("framework", "3d-speaker"), ("normalize_samples", "1"), ("feature_normalize_type", "global-mean")];
    let sherpa_8k = [("framework", "wespeaker"), ("normalize_samples", "0"), ("sample_rate", "8000")];
    for (family, input, metadata) in [
        ("wespeaker", "feats", &[][..]),
        ("3d-speaker", "feature", &[]),
        ("sherpa-3d-speaker", "x", &sherpa_3d),
        ("sherpa-wespeaker-8k", "feats", &sherpa_8k),
    ] {
        let onnx = std::fs::read(crate::support::onnx::network(input, metadata, 80)).unwrap();
        let embedding = Network::try_from(bytes::Bytes::from(onnx)).unwrap().run(&clip()).unwrap();
        assert_close(embedding, &Expected::read("networks").vector(family), 1e-3);
    }
}
