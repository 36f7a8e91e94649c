//! One self-contained HTML page for an evaluation.

use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::plots::{det_curves, histograms};
use super::run::Results;
use super::summary::{Summary, SystemScores};
use crate::bundle::BundleFile;

/// Plotted before the rest, where there are more systems than colours.
const LANDMARKS: [&str; 4] = ["gmm-ubm", "tnorm-50c", "wgc-rbf-kfd-20c", "wac-rbf-kfd-20c"];

/// The page is about `systems[0]`, beside the others.
pub fn report(
    title: &str,
    bundle: &BundleFile,
    results: &Results,
    systems: &[SystemScores],
    summary: &Summary,
) -> String {
    let mut plotted: Vec<&SystemScores> = systems.iter().collect();
    plotted[1..].sort_by_key(|system| !LANDMARKS.contains(&system.name.as_str()));
    let page = context! {
        title,
        version => bundle.version().to_string(),
        provenance => Serde(&bundle.provenance),
        system => systems[0].name.as_str(),
        summary => Serde(summary),
        det => (!summary.systems.is_empty()).then(|| det_curves(results, &plotted)),
        histograms => histograms(results, &systems[0]),
    };
    // The name's extension turns on escaping.
    Environment::new()
        .render_named_str("report.html", include_str!("report.html"), page)
        .expect("the template is valid")
}
