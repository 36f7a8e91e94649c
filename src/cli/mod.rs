//! Arguments and printing.

mod client;
mod commands;

mod output;
mod settings;

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use client::connection::Server;
use output::printer::Output;

use crate::bundle::BundleFile;
use crate::embedding::{LARGEST_NETWORK_BYTES, Network};

const ERROR_EXIT: u8 = 2;

/// Tells a call centre, while the customer is still talking, whether the voice is the account holder's.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

#[derive(Subcommand)]
enum Command {
    /// Enrol a voice in a throwaway daemon, and watch a genuine call and an impostor's
    Demo,
    /// Run the daemon
    Serve(Box<settings::Settings>),
    /// Enrol a speaker from recordings of their voice
    Enroll(enroll::Args),
    /// Stream a file as a call. Exits 0 on accept, 1 on reject, 3 on inconclusive and 2 on an error
    Verify(verify::Args),
    /// Manage enrolled speakers
    #[command(subcommand)]
    Speakers(speakers::Command),
    /// Register, steer and watch the calls that telephony adapters bring
    #[command(subcommand)]
    Calls(calls::Command),
    /// Manage the watchlist of known fraudsters
    #[command(subcommand)]
    Watchlist(watchlist::Command),
    /// Look up and mark recorded decisions
    #[command(subcommand)]
    Decisions(audit::Decisions),
    /// Print the log of decisions and changes
    Audit(audit::Args),
    /// Fit a bundle to a corpus
    Train(train::Args),
    /// Manage bundles
    #[command(subcommand)]
    Bundles(bundles::Command),
    /// Have the daemon make a bundle
    #[command(subcommand)]
    Jobs(jobs::Command),
    /// Manage API keys
    #[command(subcommand)]
    Keys(keys::Command),
    /// Make and rotate master keys, and back the store up
    #[command(subcommand)]
    Store(store::Command),
    /// Measure a bundle on a trial list
    Eval(eval::Args),
    /// Drive many calls at a daemon, and report lag and errors. Exits 1 if any call failed
    Load(load::Args),
}

pub fn main() -> ExitCode {
    let parsed = config_file::matches(Cli::command()).and_then(|matches| Ok(Cli::from_arg_matches(&matches)?));
    parsed.and_then(run).unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
        if error.downcast_ref().is_none_or(|error: &std::io::Error| error.kind() != std::io::ErrorKind::BrokenPipe) {
            eprintln!("error: {error:#}");
        }
        ExitCode::from(ERROR_EXIT)
    })
}

fn run(Cli { command, server, json }: Cli) -> anyhow::Result<ExitCode> {
    let (output, threads) = (Output { json }, crate::server::blocking_threads());
    // Each call through an adapter has a socket, and the usual soft limit is 1,024.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let runtime = tokio::runtime::Builder::new_multi_thread().max_blocking_threads(threads).enable_all().build()?;
    match command {
        Command::Verify(args) => return runtime.block_on(verify::run(args, &server, output)),
        Command::Speakers(command) => return runtime.block_on(command.run(&server, output)),
        Command::Jobs(command) => return runtime.block_on(command.run(&server, output)),
        Command::Calls(command) => return runtime.block_on(command.run(&server, output)),
        Command::Load(args) => return runtime.block_on(load::run(args, &server, output)),
        Command::Keys(command) => runtime.block_on(command.run(output)),
        Command::Watchlist(command) => runtime.block_on(command.run(&server, output)),
        Command::Demo => runtime.block_on(demo::run(output)),
        Command::Serve(settings) => runtime.block_on(serve::run(*settings)),
        Command::Enroll(args) => runtime.block_on(enroll::run(args, &server, output)),
        Command::Audit(args) => runtime.block_on(audit::run(args, &server, output)),
        Command::Store(command) => runtime.block_on(command.run(output)),
        Command::Decisions(command) => runtime.block_on(command.run(&server, output)),
        Command::Bundles(command) => runtime.block_on(command.run(&server, output)),
        Command::Train(args) => train::run(args, output),
        Command::Eval(args) => eval::run(args, output),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// With or without a byte-order mark.
fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into())
}

/// From a file or a variable, and never a flag, since other users can read a process's arguments.
fn secret(file: Option<&Path>, variable: &str) -> anyhow::Result<Option<String>> {
    let read = |path: &Path| read_text(path).with_context(|| path.display().to_string());
    let text = file.map(read).transpose()?.or_else(|| std::env::var(variable).ok());
    Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}

fn read_network(path: &Path) -> anyhow::Result<Network> {
    let read = || {
        let mut onnx = Vec::new();
        std::fs::File::open(path)?.take(LARGEST_NETWORK_BYTES as u64 + 1).read_to_end(&mut onnx)?;
        anyhow::Ok(Network::try_from(bytes::Bytes::from(onnx))?)
    };
    read().with_context(|| path.display().to_string())
}

fn read_bundle(path: &Path) -> anyhow::Result<BundleFile> {
    BundleFile::read(path).with_context(|| path.display().to_string())
}
