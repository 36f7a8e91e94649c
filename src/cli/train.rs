//! `voicegate train`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::PossibleValue;

use super::output::{Output, StagedFile};
use super::progress::StageBar;
use crate::bundle::BundleFile;
use crate::training::{Recipe, TrainingSettings, train};

#[derive(clap::Args)]
pub struct Args {
    /// A folder with a folder of recordings for each speaker
    corpus: PathBuf,
    /// Where to write the bundle
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The front end and models: Voicegate's own, or one of the paper's two set-ups
    #[arg(long, value_enum, default_value_t)]
    recipe: Recipe,
    /// The world model's size, in place of the recipe's
    #[arg(long, value_parser = clap::value_parser!(u16).range(8..=2048))]
    mixtures: Option<u16>,
    /// The same seed and corpus give the same bundle
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Credit for the training speech, which the bundle carries
    #[arg(long, default_value = "", hide_default_value = true)]
    credit: String,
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
    let Args { corpus, out, recipe, mixtures, seed, credit } = args;
    let mut file = StagedFile::create(&out)?;
    let settings = TrainingSettings { recipe, mixtures: mixtures.map(usize::from), seed, credit };
    let bytes = BundleFile::encode(&train(&corpus, &settings, &StageBar::new())?);
    let bundle = BundleFile::decode(bytes.into()).context("training gave an unusable bundle")?;
    file.write_all(bundle.bytes())?;
    file.commit()?;
    output.bundle(&bundle)
}
