//! SIPREC (RFC 7865 and 7866), as the recording server. A session border controller invites it to each call, with a
//! stream of RTP for each party and metadata that says whose each is.

mod body;
mod caller;
mod dialog;
mod media;
mod metadata;
mod offer;
mod ports;
mod reordering;
mod server;
mod speech;

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::Context;
use ipnet::IpNet;
use wildmatch::WildMatch;

use self::caller::CallerRule;
use self::ports::PortRange;
use super::adapter::{Adapter, Configured, Endpoint, Host, Settings};
use super::parameters::Parameters;
use crate::server::config::{Config, is_beyond_loopback};
use crate::server::error::ServerError;
use crate::server::setting_values::parse_address;

#[derive(clap::Args)]
pub struct SiprecSettings {
    /// Take SIPREC calls at this address, by UDP and TCP
    #[arg(long, value_name = "ADDR", help_heading = "Telephony", value_parser = parse_address)]
    siprec: Option<SocketAddr>,
    /// Take SIPREC calls at this address, by TLS with the daemon's certificate
    #[arg(long, value_name = "ADDR", help_heading = "Telephony", value_parser = parse_address)]
    siprec_tls: Option<SocketAddr>,
    /// The addresses or networks that may send SIP and RTP, parted by commas
    #[arg(long, value_name = "NETWORKS", help_heading = "Telephony", value_delimiter = ',', value_parser = network)]
    siprec_peers: Vec<IpNet>,
    /// Patterns with * and ? for the SIP addresses of your own side, parted by commas. The caller is the other party
    #[arg(long, value_name = "PATTERNS", help_heading = "Telephony", value_delimiter = ',')]
    siprec_agents: Vec<String>,
    /// The label of the caller's stream
    #[arg(long, value_name = "LABEL", help_heading = "Telephony")]
    siprec_caller_label: Option<String>,
    /// The SIP header that names the claimed speaker
    #[arg(long, value_name = "NAME", help_heading = "Telephony")]
    siprec_claim_header: Option<String>,
    /// The SIP header that gives a call its id
    #[arg(long, value_name = "NAME", help_heading = "Telephony", default_value = "Call-ID")]
    siprec_call_id_header: String,
    /// The UDP ports for RTP. Each call takes an even one
    #[arg(long, value_name = "FIRST-LAST", help_heading = "Telephony", default_value = "20000-29999")]
    siprec_ports: PortRange,
    /// The IP address at which peers reach this machine, if it is not the one that SIPREC listens on
    #[arg(long, value_name = "IP", help_heading = "Telephony")]
    siprec_public_ip: Option<IpAddr>,
    /// End a SIPREC call that is not on hold once no RTP has come for this long
    #[arg(long, value_name = "SECONDS", help_heading = "Telephony", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    siprec_timeout_seconds: u64,
    /// Watch for a change of speaker in SIPREC calls that were not registered
    #[arg(long, help_heading = "Telephony")]
    siprec_continuous: bool,
    /// Hold the speech of SIPREC calls that were not registered, for enrolment
    #[arg(long, help_heading = "Telephony")]
    siprec_hold_speech: bool,
}

fn network(text: &str) -> Result<IpNet, ipnet::AddrParseError> {
    text.trim().parse::<IpAddr>().map(Into::into).or_else(|_| text.trim().parse())
}

impl Settings for SiprecSettings {
    const NAME: &str = "siprec";

    fn adapter(self) -> Configured {
        let Some(media_ip) = self.siprec.or(self.siprec_tls).map(|address| address.ip()) else { return Ok(None) };
        anyhow::ensure!(!self.siprec_peers.is_empty(), "SIPREC needs to know who may call it: give --siprec-peers");
        anyhow::ensure!(
            !self.siprec_agents.is_empty() || self.siprec_caller_label.is_some(),
            "SIPREC needs to tell the caller from the agent: give --siprec-agents, --siprec-caller-label or both"
        );
        let public_ip = self.siprec_public_ip.or(Some(media_ip)).filter(|ip| !ip.is_unspecified());
        let agents = self.siprec_agents.iter().map(|pattern| WildMatch::new_case_insensitive(pattern.trim())).collect();
        let options = [("continuous", self.siprec_continuous), ("hold_speech", self.siprec_hold_speech)];
        let claim_header = self.siprec_claim_header.map(|name| ("speaker_id", name));
        Ok(Some(Box::new(Siprec {
            address: self.siprec,
            tls_address: self.siprec_tls,
            media_ip,
            public_ip: public_ip.context("SIPREC must tell peers where to send audio: give --siprec-public-ip")?,
            peers: self.siprec_peers,
            rule: CallerRule { agents, label: self.siprec_caller_label },
            headers: claim_header.into_iter().chain([("call_id", self.siprec_call_id_header)]).collect(),
            options: Parameters(options.map(|(name, is_on)| (name.into(), is_on.to_string())).into()),
            ports: self.siprec_ports,
            longest_silence: Duration::from_secs(self.siprec_timeout_seconds),
        })))
    }
}

struct Siprec {
    address: Option<SocketAddr>,
    tls_address: Option<SocketAddr>,
    media_ip: IpAddr,
    public_ip: IpAddr,
    peers: Vec<IpNet>,
    rule: CallerRule,
    /// The SIP header that gives each of these parameters.
    headers: Vec<(&'static str, String)>,
    options: Parameters,
    ports: PortRange,
    longest_silence: Duration,
}

impl Siprec {
    fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.address.into_iter().chain(self.tls_address)
    }

    fn is_peer(&self, ip: IpAddr) -> bool {
        self.peers.iter().any(|network| network.contains(&ip.to_canonical()))
    }
}

impl Adapter for Siprec {
    fn is_exposed(&self) -> bool {
        self.addresses().any(is_beyond_loopback)
    }

    fn problem(&self, config: &Config) -> Option<&'static str> {
        if self.tls_address.is_some() && config.tls.is_none() {
            return Some("--siprec-tls needs a certificate: give --tls-cert and --tls-key");
        }
        let problem =
            "SIPREC's audio is not encrypted: keep it on loopback, or carry it in a tunnel and give --behind-tls-proxy";
        self.addresses().any(|address| config.is_unproxied(address)).then_some(problem)
    }

    fn endpoint(self: Box<Self>, host: Host) -> Result<Endpoint, ServerError> {
        server::listen(*self, host)
    }
}
