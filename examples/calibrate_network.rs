//! Prints a speaker network's calibration with the starter bundle, for `assets/networks`.

use std::path::PathBuf;

use anyhow::Context;
use voicegate::bundle::BundleFile;
use voicegate::engine::network::Network;
use voicegate::training::{Corpus, Progress, Uncalibrated};

struct Stages;

impl Progress for Stages {
    fn begin(&self, stage: &'static str, _: usize) {
        eprintln!("{stage}");
    }

    fn advance(&self) {}
}

fn main() -> anyhow::Result<()> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    let [model, corpus, copies]: &[PathBuf; 3] =
        paths.as_slice().try_into().context("usage: calibrate_network MODEL.onnx CORPUS COPIES")?;
    let network = Network::try_from(bytes::Bytes::from(std::fs::read(model)?))?;
    let mut corpus = Corpus::read(corpus, None, 0, &Stages)?;
    corpus.read_conditions(copies, 0, &Stages)?;
    let calibration = Uncalibrated::new(&BundleFile::starter(), &network, &Stages).measure(&corpus, 0, &Stages)?;
    println!("{}", serde_json::to_string(&calibration)?);
    Ok(())
}
