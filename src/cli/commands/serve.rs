//! `voicegate serve`.

use std::io::IsTerminal;

use tokio::signal::unix::{SignalKind, signal};
use tracing::field::display;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::cli::settings::daemon::Settings;
use crate::server::Daemon;

fn start_logging() {
    let asked = EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    // Below this level, libraries print what goes over the wire: keys, ids and audio.
    let safe = Targets::new().with_default(LevelFilter::INFO).with_target("voicegate", LevelFilter::TRACE);
    // The SIP library prints whole messages at any level.
    let safe = safe.with_target("rsipstack", LevelFilter::OFF);
    let logs = tracing_subscriber::fmt().with_env_filter(asked).with_writer(std::io::stderr);
    match std::io::stderr().is_terminal() {
        true => logs.finish().with(safe).init(),
        false => logs.json().flatten_event(true).finish().with(safe).init(),
    }
}

pub async fn run(settings: Settings) -> anyhow::Result<()> {
    start_logging();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let adapters = settings.adapters.adapters()?;
    let daemon = Daemon::start_with_adapters(settings.config()?, adapters).await?;
    // Scripts that ask for free ports read them from this line.
    let [audiosocket, siprec, siprec_tls] =
        ["audiosocket", "siprec", "siprec_tls"].map(|name| daemon.adapter_addresses.get(name).map(display));
    let http = daemon.http_address.map(display);
    tracing::info!(grpc = %daemon.address, http, audiosocket, siprec, siprec_tls, "listening");
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("shutting down");
    daemon.stop().await;
    Ok(())
}
