//! One self-contained HTML page for an evaluation.

use minijinja::value::Serde;
use minijinja::{Environment, context};

use super::own_calls::FEWEST_PEOPLE;
use super::pilot::{MOST_ENROLMENT_CALLS, MOST_IMPOSTOR_CLAIMS};
use super::plots::{det_curves, histograms};
use super::run::{Results, Setting};
use super::summary::{Summary, SystemScores};
use crate::bundle::BundleFile;
use crate::claim::MOST_OWN_SPEAKERS;
use crate::decision::Decider;
use crate::enrolment::LEAST_ENROLMENT_SPEECH;

/// Plotted before the rest, where there are more systems than colours.
const LANDMARKS: [&str; 4] = ["gmm-ubm", "tnorm-50c", "wgc-rbf-kfd-20c", "wac-rbf-kfd-20c"];

/// What an evaluation was run on, and how.
pub struct Run<'a> {
    /// Names its input.
    pub title: &'a str,
    pub date: &'a str,
    pub bundle: &'a BundleFile,
    pub setting: &'a Setting,
    pub channel: Option<u32>,
    pub is_pilot: bool,
    /// Each part of the input that was passed over, and why.
    pub left_out: &'a [String],
}

/// The page is about `systems[0]`, beside the others.
pub fn report(run: &Run, results: &Results, systems: &[SystemScores], summary: &Summary) -> String {
    let Run { title, date, bundle, setting: Setting { policy, most_others, agents }, channel, is_pilot, left_out } =
        run;
    let mut plotted: Vec<&SystemScores> = systems.iter().collect();
    plotted[1..].sort_by_key(|system| !LANDMARKS.contains(&system.name.as_str()));
    let page = context! {
        title => *title,
        date => *date,
        channel => *channel,
        is_pilot => *is_pilot,
        left_out => Serde(left_out),
        false_accept_rate => policy.false_accept_rate().fraction(),
        least_speech => policy.least_speech().as_secs(),
        most_speech => policy.most_speech().as_secs(),
        own_speakers => summary.enrolled.min(most_others.saturating_add(1)).min(MOST_OWN_SPEAKERS),
        agents => agents.len(),
        decider => Decider::NAME,
        enrolment_speech => LEAST_ENROLMENT_SPEECH.as_secs(),
        enrolment_calls => MOST_ENROLMENT_CALLS,
        impostor_claims => MOST_IMPOSTOR_CLAIMS,
        fewest_people => FEWEST_PEOPLE,
        version => bundle.version().to_string(),
        provenance => Serde(&bundle.provenance),
        system => systems[0].name.as_str(),
        summary => Serde(summary),
        det => (!summary.systems.is_empty()).then(|| det_curves(results, &plotted)),
        histograms => (!results.trials.is_empty()).then(|| histograms(results, &systems[0])),
    };
    // The name's extension turns on escaping.
    Environment::new()
        .render_named_str("report.html", include_str!("report.html"), page)
        .expect("the template is valid")
}
