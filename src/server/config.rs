//! What an operator can set, apart from the adapters, which each have settings of their own.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::access::tls::TlsFiles;
use super::compute::cores;
use super::webhook::Webhook;
use crate::decision::{FalseAcceptRate, Policy};
use crate::enrolment::LEAST_ENROLMENT_SPEECH;
use crate::store::{Location, Lockout};

pub const DAY: Duration = Duration::from_secs(24 * 3600);
pub const DEFAULT_EXPIRY_DAYS: u32 = 1095;
pub const DEFAULT_AUDIT_DAYS: u32 = 1095;
pub const DEFAULT_WATCHLIST_RATE: f64 = 0.001;
/// gRPC's usual limit.
pub const LARGEST_MESSAGE_BYTES: usize = 4 << 20;
/// A queue this long takes a typical speaker network about half a second to clear.
const QUEUED_PER_CORE: usize = 20;
const CALLS_PER_CORE: u32 = 1000;
const CALLS_PER_CORE_WITH_NETWORK: u32 = 250;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Verifier,
    Trainer,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// `None` follows the number of cores and the active engine.
    pub calls: Option<u32>,
    /// Limits both the time that a call is open and the length of its audio.
    pub call_length: Duration,
    /// How long a client may send nothing, or read nothing.
    pub idle: Duration,
    /// How long speech that a client asked to hold is kept.
    pub held_speech: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            calls: None,
            call_length: Duration::from_secs(4 * 3600),
            idle: Duration::from_secs(3600),
            held_speech: Duration::from_secs(1800),
        }
    }
}

impl Limits {
    pub fn most_calls(self, has_network: bool) -> u32 {
        self.calls.unwrap_or(cores() as u32 * if has_network { CALLS_PER_CORE_WITH_NETWORK } else { CALLS_PER_CORE })
    }

    /// The most calls under any engine.
    pub fn most_calls_ever(self) -> u32 {
        self.most_calls(false)
    }
}

/// The signs of fraud that are looked for.
#[derive(Clone, Copy)]
pub struct Signals {
    /// The false-alarm rate for the whole watchlist. `None` turns screening off.
    pub watchlist: Option<FalseAcceptRate>,
    pub replay: bool,
    pub speaker_change: bool,
}

#[derive(Clone)]
pub struct Config {
    pub store: Location,
    pub listen: SocketAddr,
    pub http: Option<SocketAddr>,

    pub tls: Option<TlsFiles>,
    pub is_behind_tls_proxy: bool,
    /// `None` runs both roles.
    pub role: Option<Role>,
    /// The loosest policy that a call may have. A client can only tighten it.
    pub policy: Policy,
    /// Tighter policies, which calls ask for by name.
    pub named_policies: BTreeMap<String, Policy>,
    pub webhook: Option<Webhook>,
    /// `None` is shadow mode, in which nobody is ever locked out.
    pub lockout: Option<Lockout>,
    pub signals: Signals,
    pub limits: Limits,
    /// How long calls in flight get to finish at shutdown.
    pub drain: Duration,
    /// Jobs may read under this folder alone. With none, they read no files.
    pub corpus_root: Option<PathBuf>,
    pub least_enrolment_speech: Duration,
    /// How long a voiceprint lasts without use.
    pub expiry: Duration,
    pub audit_retention: Duration,
    /// New calls are refused while this many requests are waiting for the speaker network.
    pub most_network_queue: usize,
}

impl Config {
    /// Both roles over an embedded store, on a free loopback port, with no HTTP and no wait at shutdown.
    pub fn local(data: PathBuf) -> Self {
        Self {
            store: Location::Embedded { folder: data, key: None },
            listen: ([127, 0, 0, 1], 0).into(),
            http: None,

            tls: None,
            is_behind_tls_proxy: false,
            role: None,
            policy: Policy::default(),
            named_policies: BTreeMap::new(),
            webhook: None,
            lockout: Some(Lockout::default()),
            signals: Signals {
                watchlist: FalseAcceptRate::new(DEFAULT_WATCHLIST_RATE).ok(),
                replay: true,
                speaker_change: true,
            },
            limits: Limits::default(),
            drain: Duration::ZERO,
            corpus_root: None,
            least_enrolment_speech: LEAST_ENROLMENT_SPEECH,
            expiry: DAY * DEFAULT_EXPIRY_DAYS,
            audit_retention: DAY * DEFAULT_AUDIT_DAYS,
            most_network_queue: QUEUED_PER_CORE * cores(),
        }
    }

    /// Whether other machines could reach `address` with no proxy in front to provide TLS.
    pub(super) fn is_unproxied(&self, address: SocketAddr) -> bool {
        is_beyond_loopback(address) && !self.is_behind_tls_proxy
    }

    /// Threads for jobs and rebuilds. A process that also takes calls keeps a core for them.
    pub(super) fn background_threads(&self) -> usize {
        (cores() - usize::from(self.role.is_none())).max(1)
    }
}

pub(super) fn is_beyond_loopback(address: SocketAddr) -> bool {
    !address.ip().to_canonical().is_loopback()
}
