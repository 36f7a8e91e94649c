//! The CPU-bound part of a job. It makes a candidate bundle, and measures it beside the active one.

use std::path::PathBuf;
use std::sync::Arc;

use crate::bundle::{BundleError, BundleFile};
use crate::engine::network::Network;
use crate::evaluation::paper::with_comparison_systems;
use crate::evaluation::{Comparison, EvaluationError};
use crate::store::JobRequest;
use crate::training::{
    Calibration, Corpus, Progress, TrainingError, TrainingSettings, Uncalibrated, adapt, calibrate_on_enrolled, train,
};

/// With these beside the held-out speakers, trial calls meet cohorts as full as the deployment's.
const BYSTANDERS: usize = 40;

#[derive(Debug, thiserror::Error)]
pub enum CandidateError {
    #[error(transparent)]
    Training(#[from] TrainingError),
    #[error(transparent)]
    Evaluation(#[from] EvaluationError),
    #[error(
        "only CAM++ comes with thresholds, so this network's must be measured, and {0}. Enrol more and try again, or \
         use a corpus with `voicegate train --embedder`"
    )]
    UnknownNetwork(TrainingError),
    #[error("training gave an unusable bundle: {0}")]
    Bundle(#[from] BundleError),
}

/// A canonical folder, and the corpus root that nothing read from it may lead out of.
pub struct CorpusFolder {
    pub root: PathBuf,
    pub folder: PathBuf,
}

/// Everything that a candidate is made from.
pub struct CandidateSpec {
    pub request: JobRequest,
    pub corpus: Option<CorpusFolder>,
    pub network: Option<Network>,
    pub active: Arc<BundleFile>,
    pub enrolled: Corpus,
}

pub struct Candidate {
    pub bundle: BundleFile,
    pub comparisons: Vec<Comparison>,
}

impl CandidateSpec {
    pub fn build(self, progress: &dyn Progress) -> Result<Candidate, CandidateError> {
        let Self { request: JobRequest { mixtures, seed, credit, .. }, corpus, network, active, mut enrolled } = self;
        let customers = enrolled.hold_out().map(|mut speakers| {
            speakers.extend(enrolled.bystanders(BYSTANDERS));
            ("enrolled", speakers)
        });
        let (bundle, populations) = match corpus {
            Some(CorpusFolder { root, folder }) => {
                let mut corpus = Corpus::read(&folder, Some(&root), seed, progress)?;
                let held_out = ("corpus", corpus.hold_out()?);
                let settings = TrainingSettings { mixtures, seed, credit, network, ..Default::default() };
                // A gain on the corpus may be a loss on the deployment's own callers, so they have a say too.
                (
                    with_comparison_systems(train(&corpus, &settings, progress)?, progress)?,
                    std::iter::once(held_out).chain(customers).collect(),
                )
            }
            None => match &network {
                None => {
                    let populations = vec![customers?];
                    (adapt(&active, &enrolled, seed, progress)?, populations)
                }
                Some(network) => {
                    // A network's thresholds rest on what the GMMs can tell of the line.
                    let starter = (!active.engine.measures_conditions()).then(BundleFile::starter);
                    let added = || Uncalibrated::new(starter.as_ref().unwrap_or(&active), network, progress);
                    match Calibration::known_for(network) {
                        // Nothing is fitted on the deployment's speakers, so none are held out to check it.
                        Some(known) => (added().with(known), Vec::new()),
                        None => {
                            let populations = vec![customers.map_err(CandidateError::UnknownNetwork)?];
                            (calibrate_on_enrolled(added(), enrolled, seed, progress)?, populations)
                        }
                    }
                }
            },
        };
        let bundle = BundleFile::decode(BundleFile::encode(&bundle).into())?;
        let compare = |(name, speakers): (&str, Vec<_>)| Comparison::new(name, &speakers, [&active, &bundle], progress);
        Ok(Candidate { comparisons: populations.into_iter().map(compare).collect::<Result<_, _>>()?, bundle })
    }
}
