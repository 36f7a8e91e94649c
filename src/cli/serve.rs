//! `voicegate serve`.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

use crate::server::{Config, Daemon, Role};

const DRAIN: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the database and its key. Processes that share it are one deployment
    #[arg(long, env = "VOICEGATE_DATA", value_name = "DIR", default_value = "voicegate-data")]
    data: PathBuf,
    /// The loopback address for gRPC
    #[arg(long, env = "VOICEGATE_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:50051", value_parser = address)]
    listen: SocketAddr,
    /// The address for /metrics, /healthz and /readyz
    #[arg(long, env = "VOICEGATE_HTTP", value_name = "ADDR", value_parser = address)]
    http: Option<SocketAddr>,
    /// Run one role, not both
    #[arg(long, env = "VOICEGATE_ROLE", value_enum)]
    role: Option<RoleName>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RoleName {
    Verifier,
    Trainer,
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

pub async fn run(Args { data, listen, http, role }: Args) -> anyhow::Result<()> {
    start_logging();
    let role = role.map(|role| match role {
        RoleName::Verifier => Role::Verifier,
        RoleName::Trainer => Role::Trainer,
    });
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let daemon = Daemon::start(Config { data, listen, http, role, drain: DRAIN }).await?;
    tracing::info!(grpc = %daemon.address, http = daemon.http_address.map(tracing::field::display), "listening");
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("shutting down");
    daemon.stop().await;
    Ok(())
}
