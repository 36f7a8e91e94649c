//! `voicegate eval`.

mod figures;
mod people;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Context;
use rayon::prelude::*;

use crate::bundle::BundleFile;
use crate::cli::files::read_bundle;
use crate::cli::output::printer::Output;
use crate::cli::output::progress::StageBar;
use crate::cli::output::staged_file::StagedFile;
use crate::cli::output::words::whole_seconds;
use crate::decision::{Decider, FalseAcceptRate, Policy};
use crate::evaluation::{
    Results, Run, Setting, Summary, SystemScores, TrialList, TrialPaths, enrol_agents, evaluate, pilot, report,
};
use crate::features::duration_of;

#[derive(clap::Args)]
pub struct Args {
    /// Run a pilot on past calls: a table or folder as for `speakers import`, with each customer's oldest call first
    #[arg(long, value_name = "FILE", conflicts_with_all = ["enroll", "test", "trials", "utt2spk"])]
    calls: Option<PathBuf>,
    /// The voices of agents and prompts, in a table or folder of the same kind
    #[arg(long, value_name = "FILE")]
    agents: Option<PathBuf>,
    /// The folder with an audio file for each model
    #[arg(long, value_name = "DIR", required_unless_present = "calls")]
    enroll: Option<PathBuf>,
    /// The folder with an audio file for each test segment
    #[arg(long, value_name = "DIR", required_unless_present = "calls")]
    test: Option<PathBuf>,
    /// Lines of `MODEL TEST target|nontarget`, or of `1|0 MODEL TEST`
    #[arg(long, value_name = "FILE", required_unless_present = "calls")]
    trials: Option<PathBuf>,
    /// Lines of `NAME SPEAKER`, for every model and test segment
    #[arg(long, value_name = "FILE", required_unless_present = "calls")]
    utt2spk: Option<PathBuf>,
    /// Where to write lines of `model test score outcome speech_seconds`
    #[arg(long, value_name = "OUT", required_unless_present = "calls")]
    scores: Option<PathBuf>,
    /// The speakers' channel, from 0, where no table gives one
    #[arg(long, value_name = "N")]
    channel: Option<u32>,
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

    if let Some(folder) = &args.report {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
    }
    let scores = args.scores.as_deref().map(StagedFile::create).transpose()?;
    let page = args.report.as_ref().map(|folder| StagedFile::create(&folder.join("index.html"))).transpose()?;

    let mut left_out = Vec::new();
    let agents = args.agents.as_deref().map(|source| people::read(source, None, &mut left_out)).transpose()?;
    let (agents, refusals) = enrol_agents(&bundle, &agents.unwrap_or_default());
    left_out.extend(refusals);
    let setting = Setting { policy, most_others, agents: Arc::new(agents) };
    let results = match &args.calls {
        Some(source) => {
            pilot(&bundle, &people::read(source, args.channel, &mut left_out)?, &setting, &StageBar::new())?
        }
        None => {
            let [enroll, test, trials, utt2spk] =
                [&args.enroll, &args.test, &args.trials, &args.utt2spk].map(|path| path.clone().unwrap_or_default());
            let list = TrialList::read(&TrialPaths { enroll, test, trials, utt2spk, channel: args.channel })?;
            left_out.extend(list.repeats.iter().map(|trial| format!("the trial {trial} is repeated, and counts once")));
            evaluate(&bundle, list, &setting, &StageBar::new())?
        }
    };
    let systems: Vec<_> =
        names.par_iter().map(|name| SystemScores::new(&bundle, name, &results)).collect::<Result<_, _>>()?;
    scores.map(|file| write_scores(file, &results, &systems[0])).transpose()?;

    let summary = Summary::new(&results, &systems);
    if let Some(mut page) = page {
        let input = args.calls.as_ref().or(args.test.as_ref()).and_then(|path| path.file_name()).unwrap_or_default();
        let run = Run {
            title: &input.to_string_lossy(),
            date: &whole_seconds(Some(SystemTime::now().into())).to_string(),
            bundle: &bundle,
            setting: &setting,
            channel: args.channel,
            is_pilot: args.calls.is_some(),
            left_out: &left_out,
        };
        page.write_all(report(&run, &results, &systems, &summary).as_bytes())?;
        page.commit()?;
    }
    let mut object = serde_json::to_value(&summary)?;
    object["left_out"] = left_out.clone().into();
    left_out.push(figures::figures(&summary, args.calls.is_none() || !args.compare.is_empty()));
    output.print_lines(&object, &left_out.join("\n"))
}

fn write_scores(mut file: StagedFile, results: &Results, system: &SystemScores) -> anyhow::Result<()> {
    let list = &results.list;
    for ((listed, trial), score) in list.trials.iter().zip(&results.trials).zip(&system.scores) {
        let (model, test) = (&list.models[listed.model].name, &list.tests[listed.test].name);
        let (outcome, seconds) = (trial.reason.outcome().name(), duration_of(trial.frames).as_secs_f32());
        let gap = if model.contains(' ') || test.contains(' ') { '\t' } else { ' ' };
        writeln!(file, "{model}{gap}{test}{gap}{score:.5}{gap}{outcome}{gap}{seconds:.2}")?;
    }
    file.commit()
}
