//! The daemon's settings. Each is a flag, a variable and a key of the config file, in that order of precedence.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, value_parser};

use super::policies::PolicyTable;
use super::store::StoreArgs;
use crate::decision::{FalseAcceptRate, Policy};
use crate::enrolment::LEAST_ENROLMENT_SPEECH;
use crate::server::{
    AdapterSettings, Config, DAY, DEFAULT_AUDIT_DAYS, DEFAULT_EXPIRY_DAYS, DEFAULT_WATCHLIST_RATE, Limits, Role,
    Signals, TlsFiles, Webhook, parse_address, read_secret,
};
use crate::store::Lockout;

#[derive(clap::Args)]
pub struct Settings {
    #[command(flatten)]
    store_args: StoreArgs,
    /// The address for gRPC
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50051", value_parser = parse_address)]
    listen: SocketAddr,
    /// The address for probes, metrics, the console, the API as JSON, and the WebSocket adapters
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    http: Option<SocketAddr>,
    /// Run one role, not both
    #[arg(long, value_enum)]
    role: Option<RoleName>,
    /// The folder under which training jobs may read
    #[arg(long, value_name = "DIR")]
    corpus_root: Option<PathBuf>,

    /// The PEM certificate chain for both addresses. It is read again when it changes
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    tls_key: Option<PathBuf>,
    /// Clients need a certificate from one of these authorities, as well as a key
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    tls_client_ca: Option<PathBuf>,
    /// A proxy or a mesh provides TLS
    #[arg(long, help_heading = "TLS", action = ArgAction::Set, default_value_t = false)]
    behind_tls_proxy: bool,

    /// The share of impostors that may be accepted. Clients can only ask for less
    #[arg(long, value_name = "RATE", help_heading = "Policy", default_value = "0.01", value_parser = rate)]
    false_accept_rate: FalseAcceptRate,
    /// No accept or reject comes on less speech
    #[arg(long, value_name = "N", help_heading = "Policy", default_value_t = Policy::LEAST_SPEECH.as_secs_f64())]
    min_speech_seconds: f64,
    /// The decision comes by this much speech
    #[arg(long, value_name = "N", help_heading = "Policy", default_value_t = Policy::MOST_SPEECH.as_secs_f64())]
    max_speech_seconds: f64,
    /// Tighter policies that calls ask for by name, such as '{payments = {false_accept_rate = 0.001}}'
    #[arg(long, value_name = "TABLE", help_heading = "Policy", value_parser = PolicyTable::parse)]
    policies: Option<PolicyTable>,
    /// This many attempts in a day without an accept lock a speaker
    #[arg(long, value_name = "N", help_heading = "Policy", default_value_t = Lockout::default().attempts as u32)]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    lockout_attempts: u32,
    /// The first such lock's length. Each that follows within a day is twice as long
    #[arg(long, value_name = "N", help_heading = "Policy", value_parser = seconds())]
    #[arg(default_value_t = Lockout::default().first_lock.as_secs())]
    lockout_seconds: u64,
    /// For pilots: decide and log, but never lock
    #[arg(long, help_heading = "Policy", action = ArgAction::Set, default_value_t = false)]
    shadow: bool,
    /// Screen calls and enrolments against the watchlist
    #[arg(long, help_heading = "Policy", action = ArgAction::Set, default_value_t = true)]
    watchlist: bool,
    /// The share of other callers that the whole watchlist may stop
    #[arg(long, value_name = "RATE", help_heading = "Policy", value_parser = rate)]
    #[arg(default_value = DEFAULT_WATCHLIST_RATE.to_string())]
    watchlist_false_alarm_rate: FalseAcceptRate,
    /// Refuse recordings of the enrolment and of recent accepted calls
    #[arg(long, help_heading = "Policy", action = ArgAction::Set, default_value_t = true)]
    detect_replay: bool,
    /// Report when someone else takes over a continuous call
    #[arg(long, help_heading = "Policy", action = ArgAction::Set, default_value_t = true)]
    detect_speaker_change: bool,
    /// The speech that an enrolment needs
    #[arg(long, value_name = "N", help_heading = "Policy", default_value_t = LEAST_ENROLMENT_SPEECH.as_secs())]
    #[arg(value_parser = value_parser!(u64).range(5..=100))]
    min_enroll_seconds: u64,

    /// Post every decision and alert to this URL
    #[arg(long, value_name = "URL", help_heading = "Webhook", hide_env_values = true)]
    webhook_url: Option<String>,
    /// The file of the secret that signs them. The variable VOICEGATE_WEBHOOK_SECRET can hold it instead
    #[arg(long, value_name = "FILE", help_heading = "Webhook")]
    webhook_secret_file: Option<PathBuf>,

    /// Calls at once. The default follows the number of cores, and is lower while a network is active
    #[arg(long, value_name = "N", help_heading = "Limits")]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_calls: Option<u32>,
    /// A call's length
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = seconds())]
    #[arg(default_value_t = Limits::default().call_length.as_secs())]
    max_call_seconds: u64,
    /// How long a client may send nothing, or read nothing
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = seconds())]
    #[arg(default_value_t = Limits::default().idle.as_secs())]
    max_idle_seconds: u64,
    /// How long calls get to finish at shutdown
    #[arg(long, value_name = "N", help_heading = "Limits", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u64).range(..=DAY.as_secs()))]
    drain_seconds: u64,
    /// How long speech that a client asked to hold is kept
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = seconds())]
    #[arg(default_value_t = Limits::default().held_speech.as_secs())]
    hold_seconds: u64,
    /// Erase a voiceprint that has gone this long without an accept
    #[arg(long, value_name = "N", help_heading = "Limits", default_value_t = DEFAULT_EXPIRY_DAYS, value_parser = days())]
    expiry_days: u32,
    /// Keep the audit log this long
    #[arg(long, value_name = "N", help_heading = "Limits", default_value_t = DEFAULT_AUDIT_DAYS, value_parser = days())]
    audit_days: u32,

    #[command(flatten)]
    pub adapters: AdapterSettings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RoleName {
    Verifier,
    Trainer,
}

/// Zero days is refused, since it would erase everything at once.
fn days() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=36500)
}

fn seconds() -> clap::builder::RangedU64ValueParser<u64> {
    value_parser!(u64).range(1..=DAY.as_secs())
}

fn rate(text: &str) -> anyhow::Result<FalseAcceptRate> {
    Ok(FalseAcceptRate::new(text.parse()?)?)
}

impl Settings {
    pub fn config(self) -> anyhow::Result<Config> {
        let tls = match (self.tls_cert, self.tls_key, self.tls_client_ca) {
            (Some(certificate), Some(key), client_authority) => Some(TlsFiles { certificate, key, client_authority }),
            (None, None, None) => None,
            _ => anyhow::bail!("TLS needs both --tls-cert and --tls-key"),
        };

        let [least, most] = [self.min_speech_seconds, self.max_speech_seconds]
            .map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default());
        let first_lock = Duration::from_secs(self.lockout_seconds);
        let policy = Policy::new(self.false_accept_rate, least, most)?;
        let webhook = self.webhook_url.map(|url| {
            let secrets = read_secret(self.webhook_secret_file.as_deref(), "VOICEGATE_WEBHOOK_SECRET")?;
            Webhook::new(&url, &secrets.unwrap_or_default(), self.behind_tls_proxy)
        });
        Ok(Config {
            listen: self.listen,
            http: self.http,

            tls,
            is_behind_tls_proxy: self.behind_tls_proxy,
            role: self.role.map(|role| match role {
                RoleName::Verifier => Role::Verifier,
                RoleName::Trainer => Role::Trainer,
            }),
            policy,
            named_policies: self.policies.unwrap_or_default().tightening(policy)?,
            webhook: webhook.transpose()?,
            lockout: (!self.shadow).then_some(Lockout { attempts: self.lockout_attempts as usize, first_lock }),
            signals: Signals {
                watchlist: self.watchlist.then_some(self.watchlist_false_alarm_rate),
                replay: self.detect_replay,
                speaker_change: self.detect_speaker_change,
            },
            limits: Limits {
                calls: self.max_calls,
                call_length: Duration::from_secs(self.max_call_seconds),
                idle: Duration::from_secs(self.max_idle_seconds),
                held_speech: Duration::from_secs(self.hold_seconds),
            },
            drain: Duration::from_secs(self.drain_seconds),
            corpus_root: self.corpus_root,
            least_enrolment_speech: Duration::from_secs(self.min_enroll_seconds),
            expiry: DAY * self.expiry_days,
            audit_retention: DAY * self.audit_days,
            store: self.store_args.location()?,
            ..Config::local(PathBuf::new())
        })
    }
}
