//! `voicegate eval`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Context;
use rayon::prelude::*;

use crate::bundle::BundleFile;
use crate::cli::files::read_bundle;
use crate::cli::output::printer::Output;
use crate::cli::output::progress::StageBar;
use crate::cli::output::staged_file::StagedFile;
use crate::decision::{Decider, FalseAcceptRate, Policy};
use crate::evaluation::{
    CallSummary, Estimate, Summary, SystemScores, SystemSummary, TrialList, TrialPaths, evaluate, report,
};
use crate::features::duration_of;

#[derive(clap::Args)]
pub struct Args {
    /// The folder with an audio file for each model
    #[arg(long, value_name = "DIR")]
    enroll: PathBuf,
    /// The folder with an audio file for each test segment
    #[arg(long, value_name = "DIR")]
    test: PathBuf,
    /// Lines of `MODEL TEST target|nontarget`, or of `1|0 MODEL TEST`
    #[arg(long, value_name = "FILE")]
    trials: PathBuf,
    /// Lines of `NAME SPEAKER`, for every model and test segment
    #[arg(long, value_name = "FILE")]
    utt2spk: PathBuf,
    /// Where to write lines of `model test score outcome speech_seconds`
    #[arg(long, value_name = "OUT")]
    scores: PathBuf,
    /// The bundle to measure, in place of the starter bundle
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// A folder to write index.html in, with every system's figures unless --compare names some
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
    /// Draw cohorts from the bundle alone, as with one enrolled speaker
    #[arg(long, conflicts_with = "own_speakers")]
    cold_start: bool,
    /// Act as if only this many speakers were enrolled, the claimed one included
    #[arg(long, value_name = "N")]
    own_speakers: Option<NonZeroUsize>,
    /// Whose scores to write. Outcomes are always the deciding system's
    #[arg(long, value_name = "NAME", default_value = Decider::NAME)]
    system: String,
    /// More systems to measure and test against the first, or `all`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    compare: Vec<String>,
    /// The policy's false-accept rate, as a fraction
    #[arg(long, value_name = "RATE", default_value_t = Policy::default().false_accept_rate().fraction())]
    false_accept_rate: f64,
}

pub fn run(args: Args, output: Output) -> anyhow::Result<()> {
    let bundle = args.bundle.as_deref().map_or_else(|| Ok(BundleFile::starter()), read_bundle)?;
    let wants_all = args.compare.iter().any(|name| name == "all") || (args.compare.is_empty() && args.report.is_some());
    let mut names =
        if wants_all { SystemScores::names(&bundle) } else { args.compare.iter().map(String::as_str).collect() };
    names.retain(|&name| name != args.system);
    names.insert(0, &args.system);
    names.iter().try_for_each(|name| SystemScores::check_name(&bundle, name))?;
    let policy = Policy::new(FalseAcceptRate::new(args.false_accept_rate)?, Policy::LEAST_SPEECH, Policy::MOST_SPEECH)?;
    let most_others = if args.cold_start { 0 } else { args.own_speakers.map_or(usize::MAX, |own| own.get() - 1) };

    let paths = TrialPaths { enroll: args.enroll, test: args.test, trials: args.trials, utt2spk: args.utt2spk };
    let list = TrialList::read(&paths)?;
    if let Some(folder) = &args.report {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    }
    let mut file = StagedFile::create(&args.scores)?;
    let results = evaluate(&bundle, list, policy, most_others, &StageBar::new())?;
    let systems: Vec<_> =
        names.par_iter().map(|name| SystemScores::new(&bundle, name, &results)).collect::<Result<_, _>>()?;

    let list = &results.list;
    for ((listed, trial), score) in list.trials.iter().zip(&results.trials).zip(&systems[0].scores) {
        let (model, test) = (&list.models[listed.model].name, &list.tests[listed.test].name);
        let (outcome, seconds) = (trial.reason.outcome().name(), duration_of(trial.frames).as_secs_f32());
        let gap = if model.contains(' ') || test.contains(' ') { '\t' } else { ' ' };
        writeln!(file, "{model}{gap}{test}{gap}{score:.5}{gap}{outcome}{gap}{seconds:.2}")?;
    }
    file.commit()?;

    let summary = Summary::new(&results, &systems);
    if let Some(folder) = &args.report {
        let title = paths.test.file_name().unwrap_or_default().to_string_lossy();
        let mut page = StagedFile::create(&folder.join("index.html"))?;
        page.write_all(report(&title, &bundle, &results, &systems, &summary).as_bytes())?;
        page.commit()?;
    }
    output.print_lines(&summary, &(system_table(&summary.systems) + &call_lines(&summary.calls)))
}

fn percent(estimate: Estimate) -> String {
    format!("{:.2}% ({:.2}-{:.2})", 100.0 * estimate.value, 100.0 * estimate.low, 100.0 * estimate.high)
}

fn system_table(systems: &[SystemSummary]) -> String {
    let line = |cells: [&str; 6]| {
        format!("{:22}{:23}{:15}{:23}{:8}{}\n", cells[0], cells[1], cells[2], cells[3], cells[4], cells[5])
    };
    let mut table = String::new();
    for (place, row) in systems.iter().enumerate() {
        if place == 0 {
            table += &line(["system", "EER (95% interval)", "DCF min/act", "equal costs min/act", "Cllr", "McNemar p"]);
        }
        table += &line([
            &row.system,
            &percent(row.eer),
            &format!("{:.3}/{:.3}", row.min_dcf.value, row.actual_dcf.value),
            &format!("{:.3}/{:.3}", row.min_dcf_equal_costs, row.actual_dcf_equal_costs),
            &format!("{:.3}", row.cllr),
            &if place == 0 { "-".into() } else { format!("{:.1e}", row.mcnemar_p) },
        ]);
    }
    table
}

fn call_lines(calls: &CallSummary) -> String {
    let class = |name: &str, count: usize, accepted: Option<Estimate>, rejected: Option<Estimate>| {
        Some(format!("{count} {name} calls: {} accepted, {} rejected", percent(accepted?), percent(rejected?)))
    };
    let by_speech: Vec<_> =
        calls.eer_by_speech.iter().map(|(seconds, eer)| format!("{:.2}% at {seconds} s", 100.0 * eer)).collect();
    let lines = [
        class("genuine", calls.genuine_calls, calls.genuine_accepted, calls.genuine_rejected),
        class("impostor", calls.impostor_calls, calls.impostors_accepted, calls.impostors_rejected),
        calls.median_speech_to_accept.map(|seconds| format!("median speech to accept: {seconds:.1} s")),
        (!by_speech.is_empty()).then(|| format!("EER by speech: {}", by_speech.join(", "))),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}
