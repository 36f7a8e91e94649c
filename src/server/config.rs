//! What an operator can set.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::compute::cores;
use crate::store::Location;
use crate::training::LEAST_ENROLMENT_SPEECH;

pub const DAY: Duration = Duration::from_secs(24 * 3600);
pub const USUAL_EXPIRY_DAYS: u32 = 1095;
pub const USUAL_AUDIT_DAYS: u32 = 1095;
/// About half a second of a usual network's work.
const QUEUED_PER_CORE: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Verifier,
    Trainer,
}

#[derive(Clone)]
pub struct Config {
    pub store: Location,
    pub listen: SocketAddr,
    pub http: Option<SocketAddr>,
    /// Both, where it is `None`.
    pub role: Option<Role>,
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
            role: None,
            drain: Duration::ZERO,
            corpus_root: None,
            least_enrolment_speech: LEAST_ENROLMENT_SPEECH,
            expiry: DAY * USUAL_EXPIRY_DAYS,
            audit_retention: DAY * USUAL_AUDIT_DAYS,
            most_network_queue: QUEUED_PER_CORE * cores(),
        }
    }

    /// Threads for jobs and rebuilds. A process that also takes calls keeps a core for them.
    pub(super) fn background_threads(&self) -> usize {
        (cores() - usize::from(self.role.is_none())).max(1)
    }
}
