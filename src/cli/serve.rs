//! `voicegate serve`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

use super::store::Place;
use crate::server::{Config, DAY, Daemon, Role, USUAL_AUDIT_DAYS, USUAL_EXPIRY_DAYS};
use crate::training::LEAST_ENROLMENT_SPEECH;

const DRAIN: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: Place,
    /// The loopback address for gRPC
    #[arg(long, env = "VOICEGATE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:50051", value_parser = address)]
    listen: SocketAddr,
    /// The address for /metrics, /healthz and /readyz
    #[arg(long, env = "VOICEGATE_HTTP", value_name = "ADDR", value_parser = address)]
    http: Option<SocketAddr>,
    /// Run one role, not both
    #[arg(long, env = "VOICEGATE_ROLE", value_enum)]
    role: Option<RoleName>,
    /// The folder under which training jobs may read
    #[arg(long, env = "VOICEGATE_CORPUS_ROOT", value_name = "DIR")]
    corpus_root: Option<PathBuf>,
    /// The speech that an enrolment needs
    #[arg(long, env = "VOICEGATE_MIN_ENROLL_SECONDS", value_name = "N", default_value_t = LEAST_ENROLMENT_SPEECH.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(5..=100))]
    min_enroll_seconds: u64,
    /// Erase a voiceprint that has gone this long without an accept
    #[arg(long, env = "VOICEGATE_EXPIRY_DAYS", value_name = "N", default_value_t = USUAL_EXPIRY_DAYS, value_parser = days())]
    expiry_days: u32,
    /// Keep the audit log this long
    #[arg(long, env = "VOICEGATE_AUDIT_DAYS", value_name = "N", default_value_t = USUAL_AUDIT_DAYS, value_parser = days())]
    audit_days: u32,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RoleName {
    Verifier,
    Trainer,
}

/// Zero would erase everything at once.
fn days() -> clap::builder::RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(1..=36500)
}

fn address(text: &str) -> std::io::Result<SocketAddr> {
    let first = std::net::ToSocketAddrs::to_socket_addrs(text)?.min();
    first.ok_or_else(|| std::io::ErrorKind::AddrNotAvailable.into())
}

fn start_logging() {
    let filter = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    if std::io::stderr().is_terminal() { logs.init() } else { logs.json().flatten_event(true).init() }
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    start_logging();
    let role = args.role.map(|role| match role {
        RoleName::Verifier => Role::Verifier,
        RoleName::Trainer => Role::Trainer,
    });
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let daemon = Daemon::start(Config {
        store: args.place.location()?,
        listen: args.listen,
        http: args.http,
        role,
        drain: DRAIN,
        corpus_root: args.corpus_root,
        least_enrolment_speech: Duration::from_secs(args.min_enroll_seconds),
        expiry: DAY * args.expiry_days,
        audit_retention: DAY * args.audit_days,
        ..Config::local(PathBuf::new())
    })
    .await?;
    tracing::info!(grpc = %daemon.address, http = daemon.http_address.map(tracing::field::display), "listening");
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("shutting down");
    daemon.stop().await;
    Ok(())
}
