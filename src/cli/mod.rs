//! Arguments and printing.

mod audit;
mod bundles;
mod client;
mod demo;
mod enroll;
mod erasures;
mod eval;
mod events;
mod import;
mod jobs;
mod output;
mod progress;
mod serve;
mod speakers;
mod store;
mod train;
mod verify;
mod words;

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};
use client::Server;
use output::Output;

use crate::bundle::BundleFile;
use crate::embedding::{LARGEST_NETWORK_BYTES, Network};

const ERROR_EXIT: u8 = 2;

/// Tells a call centre, while the customer is still talking, whether the voice is the account holder's.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The daemon that client commands reach
    #[arg(long, global = true, env = "VOICEGATE_SERVER", value_name = "URL", default_value = "http://127.0.0.1:50051")]
    server: String,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Enrol a voice in a throwaway daemon, and watch a genuine call and an impostor's
    Demo,
    /// Run the daemon
    Serve(serve::Args),
    /// Enrol a speaker from recordings of their voice
    Enroll(enroll::Args),
    /// Stream a file as a call. Exits 0 on accept, 1 on reject, 3 on inconclusive and 2 on an error
    Verify(verify::Args),
    /// Manage enrolled speakers
    #[command(subcommand)]
    Speakers(speakers::Command),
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
    /// Make and rotate keys, and back the store up
    #[command(subcommand)]
    Store(store::Command),
    /// Measure a bundle on a trial list
    Eval(eval::Args),
}

pub fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
        if error.downcast_ref().is_none_or(|error: &std::io::Error| error.kind() != std::io::ErrorKind::BrokenPipe) {
            eprintln!("error: {error:#}");
        }
        ExitCode::from(ERROR_EXIT)
    })
}

fn run(Cli { command, server, json }: Cli) -> anyhow::Result<ExitCode> {
    let (server, output) = (Server::new(server), Output { json });
    let threads = crate::server::blocking_threads();
    let runtime = tokio::runtime::Builder::new_multi_thread().max_blocking_threads(threads).enable_all().build()?;
    match command {
        Command::Verify(args) => return runtime.block_on(verify::run(args, &server, output)),
        Command::Speakers(command) => return runtime.block_on(command.run(&server, output)),
        Command::Jobs(command) => return runtime.block_on(command.run(&server, output)),
        Command::Demo => runtime.block_on(demo::run(output)),
        Command::Serve(args) => runtime.block_on(serve::run(args)),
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
