//! What an operator can set.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::access::tls::TlsFiles;
use super::compute::cores;
use crate::decision::{FalseAcceptRate, Policy};
use crate::store::{Location, Lockout};
use crate::training::LEAST_ENROLMENT_SPEECH;

pub const DAY: Duration = Duration::from_secs(24 * 3600);
pub const USUAL_EXPIRY_DAYS: u32 = 1095;
pub const USUAL_AUDIT_DAYS: u32 = 1095;
pub const USUAL_WATCHLIST_RATE: f64 = 0.001;
/// gRPC's usual limit.
pub const LARGEST_MESSAGE_BYTES: usize = 4 << 20;
/// About half a second of a usual network's work.
const QUEUED_PER_CORE: usize = 20;
const CALLS_PER_CORE: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Verifier,
    Trainer,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub calls: u32,
    /// Of the time that a call is open, and of its audio.
    pub call_length: Duration,
    /// How long a client may send nothing, or read nothing.
    pub idle: Duration,
    /// How long speech that a client asked to hold is kept.
    pub held_speech: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            calls: CALLS_PER_CORE * cores() as u32,
            call_length: Duration::from_secs(4 * 3600),
            idle: Duration::from_secs(3600),
            held_speech: Duration::from_secs(1800),
        }
    }
}

/// The signs of fraud that are looked for.
#[derive(Clone, Copy)]
pub struct Signals {
    /// The false-alarm rate for the whole list.
    pub watchlist: Option<FalseAcceptRate>,
    pub replay: bool,
    pub speaker_change: bool,
}

#[derive(Clone)]
pub struct TwilioAccount {
    /// As the TwiML gives it, since that is what Twilio signs.
    pub url: url::Url,
    pub token: String,
}

#[derive(Clone)]
pub struct Config {
    pub store: Location,
    pub listen: SocketAddr,
    pub http: Option<SocketAddr>,
    pub audiosocket: Option<SocketAddr>,
    pub twilio: Option<TwilioAccount>,
    pub tls: Option<TlsFiles>,
    pub is_behind_tls_proxy: bool,
    /// Both, where it is `None`.
    pub role: Option<Role>,
    /// A client can only tighten it.
    pub policy: Policy,
    /// `None` is shadow mode.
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
    /// With this much waiting for a network, new calls are refused.
    pub most_network_queue: usize,
}

impl Config {
    /// Both roles over an embedded store, on a free loopback port, with no HTTP and no wait at shutdown.
    pub fn local(data: PathBuf) -> Self {
        Self {
            store: Location::Embedded { folder: data, key: None },
            listen: ([127, 0, 0, 1], 0).into(),
            http: None,
            audiosocket: None,
            twilio: None,
            tls: None,
            is_behind_tls_proxy: false,
            role: None,
            policy: Policy::default(),
            lockout: Some(Lockout::default()),
            signals: Signals {
                watchlist: FalseAcceptRate::new(USUAL_WATCHLIST_RATE).ok(),
                replay: true,
                speaker_change: true,
            },
            limits: Limits::default(),
            drain: Duration::ZERO,
            corpus_root: None,
            least_enrolment_speech: LEAST_ENROLMENT_SPEECH,
            expiry: DAY * USUAL_EXPIRY_DAYS,
            audit_retention: DAY * USUAL_AUDIT_DAYS,
            most_network_queue: QUEUED_PER_CORE * cores(),
        }
    }

    /// Whether other machines can reach the daemon. Twilio must, if only through a proxy.
    pub(super) fn is_exposed(&self) -> bool {
        let addresses = [Some(self.listen), self.http, self.audiosocket];
        self.is_behind_tls_proxy || self.twilio.is_some() || addresses.into_iter().any(is_beyond_loopback)
    }

    /// Every reason why the daemon must not start like this.
    pub(super) fn problems(&self, has_api_key: bool) -> Vec<&'static str> {
        let is_plain = |address| is_beyond_loopback(address) && !self.is_behind_tls_proxy;
        let has_adapter = self.twilio.is_some() || self.audiosocket.is_some();
        let checks = [
            (
                self.is_exposed() && !has_api_key,
                "other machines could reach it, and there is no authentication: make a key with \
                 `voicegate keys create NAME --role admin`",
            ),
            (
                self.tls.is_none() && (is_plain(Some(self.listen)) || is_plain(self.http)),
                "an address that is not loopback needs TLS: give --tls-cert and --tls-key, or --behind-tls-proxy",
            ),
            (
                is_plain(self.audiosocket),
                "AudioSocket has no TLS: keep it on loopback, or carry it in a tunnel and give --behind-tls-proxy",
            ),
            (self.twilio.is_some() && self.http.is_none(), "Twilio is served at the HTTP address: give --http"),
            (has_adapter && self.role == Some(Role::Trainer), "a trainer alone takes no calls, so it has no adapters"),
        ];
        checks.into_iter().filter(|(applies, _)| *applies).map(|(_, problem)| problem).collect()
    }

    /// Threads for jobs and rebuilds. A process that also takes calls keeps a core for them.
    pub(super) fn background_threads(&self) -> usize {
        (cores() - usize::from(self.role.is_none())).max(1)
    }
}

fn is_beyond_loopback(address: Option<SocketAddr>) -> bool {
    address.is_some_and(|address| !address.ip().to_canonical().is_loopback())
}
