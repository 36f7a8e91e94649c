//! Arguments and printing.

mod archive;
mod call_table;
mod client;
mod commands;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use client::connection::Server;
use commands::{
    agents, audit, bundles, calls, decisions, demo, enroll, eval, events, jobs, keys, load, retention, serve, speakers,
    store, train, verify, watchlist,
};
use output::printer::Output;
use settings::config_file;
use settings::daemon::Settings;

use crate::store::Actor;
use crate::text::escaped;

mod files;
mod output;
mod settings;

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
    Serve(Box<Settings>),
    /// Enrol a speaker from recordings of their voice
    Enroll(enroll::Args),
    /// Stream a file as a call. Exits 0 on accept, 1 on reject, 3 on inconclusive and 2 on an error
    Verify(verify::Args),
    /// Manage enrolled speakers
    #[command(subcommand)]
    Speakers(speakers::Command),
    /// Register, steer and watch calls by their id
    #[command(subcommand)]
    Calls(calls::Command),
    /// Manage the watchlist of known fraudsters
    #[command(subcommand)]
    Watchlist(watchlist::Command),
    /// Manage the voices of agents and prompts, which are never a customer's
    #[command(subcommand)]
    Agents(agents::Command),
    /// Look up and mark recorded decisions
    #[command(subcommand)]
    Decisions(decisions::Command),
    /// Print every decision and alert of the deployment as it comes
    Events(events::Args),
    /// Print the log of decisions and changes
    Audit(audit::Args),
    /// See what is due to be erased for its age, and release a hold on that
    #[command(subcommand)]
    Retention(retention::Command),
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
        // A broken pipe only means that a reader such as `head` has seen enough.
        if error.downcast_ref().is_none_or(|error: &std::io::Error| error.kind() != std::io::ErrorKind::BrokenPipe) {
            // Later lines are indented, so that a line break in a file's name cannot pass for other output.
            eprintln!("error: {}", format!("{error:#}").split('\n').map(escaped).collect::<Vec<_>>().join("\n  "));
        }
        ExitCode::from(ERROR_EXIT)
    })
}

fn run(Cli { command, server, json }: Cli) -> anyhow::Result<ExitCode> {
    let (output, threads) = (Output { json }, crate::server::blocking_threads());
    // Each call through an adapter has a socket, and the usual soft limit is 1,024.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let runtime = tokio::runtime::Builder::new_multi_thread().max_blocking_threads(threads).enable_all().build()?;
    let operator = Arc::new(Actor { note: server.note.clone(), ..Actor::keyless("store command") });
    let ended = match command {
        Command::Train(args) => train::run(args, output),
        Command::Eval(args) => eval::run(args, output),
        Command::Demo => runtime.block_on(demo::run(output)),
        Command::Serve(settings) => runtime.block_on(serve::run(*settings)),
        Command::Keys(command) => runtime.block_on(operator.act(command.run(output))),
        Command::Store(command) => runtime.block_on(operator.act(command.run(output))),
        Command::Verify(args) => return runtime.block_on(server.in_time(verify::run(args, &server, output))),
        Command::Speakers(command) => return runtime.block_on(server.in_time(command.run(&server, output))),
        Command::Jobs(command) => return runtime.block_on(server.in_time(command.run(&server, output))),
        Command::Calls(command) => return runtime.block_on(server.in_time(command.run(&server, output))),
        Command::Load(args) => return runtime.block_on(server.in_time(load::run(args, &server, output))),
        Command::Agents(command) => runtime.block_on(server.in_time(command.run(&server, output))),
        Command::Watchlist(command) => runtime.block_on(server.in_time(command.run(&server, output))),
        Command::Enroll(args) => runtime.block_on(server.in_time(enroll::run(args, &server, output))),
        Command::Events(args) => runtime.block_on(server.in_time(events::run(args, &server, output))),
        Command::Audit(args) => runtime.block_on(server.in_time(audit::run(args, &server, output))),
        Command::Retention(command) => runtime.block_on(server.in_time(command.run(&server, output))),
        Command::Decisions(command) => runtime.block_on(server.in_time(command.run(&server, output))),
        Command::Bundles(command) => runtime.block_on(server.in_time(command.run(&server, output))),
    };
    ended.map(|()| ExitCode::SUCCESS)
}
