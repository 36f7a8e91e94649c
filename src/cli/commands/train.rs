//! `voicegate train`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{PossibleValue, RangedU64ValueParser};

use crate::bundle::BundleFile;
use crate::cli::files::read_network;
use crate::cli::output::printer::Output;
use crate::cli::output::progress::StageBar;
use crate::cli::output::staged_file::StagedFile;
use crate::evaluation::paper::with_comparison_systems;
use crate::training::{Corpus, MIXTURES, Recipe, TrainingSettings, train};

#[derive(clap::Args)]
pub struct Args {
    /// A folder with a folder of recordings for each speaker
    corpus: PathBuf,
    /// Where to write the bundle
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Copies of the corpus through real codecs and effects, as DIR/CONDITION/SPEAKER/RECORDING
    #[arg(long, value_name = "DIR")]
    conditions: Option<PathBuf>,
    /// An ONNX speaker model, whose evidence the bundle adds to its own
    #[arg(long, value_name = "MODEL.onnx")]
    embedder: Option<PathBuf>,
    /// The front end and models: Voicegate's own, or one of the paper's two set-ups
    #[arg(long, value_enum, default_value_t)]
    recipe: Recipe,
    /// The number of mixtures in the UBM, in place of the recipe's
    #[arg(long, value_parser = mixtures_parser())]
    mixtures: Option<usize>,
    /// The same seed and corpus give the same bundle
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Credit for the training speech, which the bundle carries
    #[arg(long, default_value = "", hide_default_value = true)]
    credit: String,
}

pub fn mixtures_parser() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(*MIXTURES.start() as u64..=*MIXTURES.end() as u64)
}

impl clap::ValueEnum for Recipe {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

pub fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let Args { corpus, out, conditions, embedder, recipe, mixtures, seed, credit } = args;
    let mut file = StagedFile::create(&out)?;
    let network = embedder.as_deref().map(read_network).transpose()?;
    let settings = TrainingSettings { recipe, mixtures, seed, credit, network };
    let progress = StageBar::new();
    let mut corpus = Corpus::read(&corpus, None, seed, &progress)?;
    if let Some(folder) = conditions {
        corpus.read_conditions(&folder, seed, &progress)?;
    }
    let trained = train(&corpus, &settings, &progress)?;
    let bytes = BundleFile::encode(&with_comparison_systems(trained, &progress)?);
    let bundle = BundleFile::decode(bytes.into()).context("training gave an unusable bundle")?;
    file.write_all(bundle.bytes())?;
    file.commit()?;
    output.bundle(&bundle, None)
}
