//! The UDP ports that calls take their audio on.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Context;
use tokio::net::UdpSocket;
use tokio::time::timeout;

use crate::server::error::ServerError;

/// Three packets' time.
const LISTENING: Duration = Duration::from_millis(60);
/// Listening to more would keep the peer waiting for too long.
const MOST_PORTS_HEARD: usize = 100;

/// The even ports of a range. Peers send RTCP to the odd ones, where nothing listens.
#[derive(Clone, Copy)]
pub struct PortRange {
    first: u16,
    count: u16,
}

impl FromStr for PortRange {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (first, last) = text.split_once('-').context("it must be two ports, such as 20000-29999")?;
        let (first, last) = (first.trim().parse::<u16>()?.checked_next_multiple_of(2), last.trim().parse::<u16>()?);
        let first = first.filter(|first| (1..=last).contains(first)).context("it must hold an even port above 0")?;
        Ok(Self { first, count: (last - first) / 2 + 1 })
    }
}

pub struct Ports {
    ip: IpAddr,
    range: PortRange,
    tried: AtomicUsize,
}

impl Ports {
    pub fn new(ip: IpAddr, range: PortRange) -> Self {
        Self { ip, range, tried: AtomicUsize::new(rand::random::<u16>().into()) }
    }

    /// A peer that has missed a BYE, or a restart, still sends an old call's audio, which must not land in a new call.
    /// So ports are taken in turn, and each is listened to before it is used.
    pub async fn bind(&self) -> Result<(UdpSocket, u16), ServerError> {
        let PortRange { first, count } = self.range;
        let try_next = |_| {
            let port = first + 2 * (self.tried.fetch_add(1, Ordering::Relaxed) % usize::from(count)) as u16;
            Some((bind_udp(SocketAddr::new(self.ip, port)).ok()?, port))
        };
        for (socket, port) in (0..count).filter_map(try_next).take(MOST_PORTS_HEARD) {
            if timeout(LISTENING, socket.peek_sender()).await.is_err() {
                return Ok((socket, port));
            }
        }
        Err(ServerError::Full { most: count.into(), what: "ports for RTP" })
    }
}

pub fn bind_udp(address: SocketAddr) -> std::io::Result<UdpSocket> {
    let socket = std::net::UdpSocket::bind(address)?;
    socket.set_nonblocking(true)?;
    UdpSocket::from_std(socket)
}
