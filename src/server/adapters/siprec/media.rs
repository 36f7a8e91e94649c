//! A session's audio: which stream was agreed, and what arrives on its port.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::OptionFuture;
use rtp_types::RtpPacket;
use tokio::net::UdpSocket;
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::body::Body;
use super::caller::{Ambiguity, Caller};
use super::offer::Offer;
use super::server::Server;
use super::speech::{Codec, Speech};
use crate::server::error::{ServerError, invalid};

/// Once a source has been quiet for a whole tick, its missing packets are given up, and another source may take over.
const TICK: Duration = Duration::from_millis(200);
/// A second sender fails the call after about 1 s, which is sooner than the wrong one could be accepted.
const MOST_RIVAL_PACKETS: usize = 50;
/// More than fits in an Ethernet frame.
const LARGEST_PACKET_BYTES: usize = 2048;
/// More than a socket's buffer holds.
const MOST_WAITING_PACKETS: usize = 1000;

/// The one stream that the last answer asked for.
struct Stream {
    label: String,
    socket: UdpSocket,
    port: u16,
    codecs: Vec<(u8, Codec)>,
    is_on_hold: bool,
}

pub struct Media {
    server: Arc<Server>,
    caller: Caller,
    offer: Option<Offer>,
    /// The label that the last answer asked for.
    asked: Option<String>,
    session_id: u32,
    version: u64,
    stream: Option<Stream>,
    /// The address and SSRC of the speech. Only a new offer lets the address change.
    source: Option<(SocketAddr, u32)>,
    /// The speech that has come from anywhere else since then.
    rival_packets: usize,
    speech: Speech,
    samples: Vec<f32>,
    clock: Interval,
    quiet_ticks: u32,
}

impl Media {
    pub fn new(server: Arc<Server>) -> Self {
        let mut clock = interval(TICK);
        clock.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (caller, offer, asked, version, stream, source, rival_packets, speech, samples, quiet_ticks) =
            Default::default();
        let session_id = rand::random();
        Self {
            server,
            caller,
            offer,
            asked,
            session_id,
            version,
            stream,
            source,
            rival_packets,
            speech,
            samples,
            clock,
            quiet_ticks,
        }
    }

    /// Takes a request's offer and metadata, either of which may be absent after the first. Returns the answer.
    pub async fn negotiate(&mut self, body: &Body) -> Result<Vec<u8>, ServerError> {
        let (settings, ambiguous) = (&self.server.settings, invalid("caller"));
        body.metadata.iter().try_for_each(|xml| self.caller.metadata.update(xml))?;
        if let Some(sdp) = &body.sdp {
            self.offer = Some(Offer::parse(sdp)?);
            self.version += 1;
            (self.source, self.rival_packets) = (None, 0);
        }
        let offer = self.offer.as_ref().ok_or_else(|| invalid("offer")("the INVITE has no SDP"))?;
        let label = self.caller.stream(&settings.rule, &offer.labels()).map_err(&ambiguous)?;
        if body.sdp.is_some() {
            self.asked = label.map(Into::into);
        }
        match label {
            None => self.stream.iter_mut().for_each(|stream| stream.is_on_hold = true),
            Some(label) if self.asked.as_deref() != Some(label) => return Err(ambiguous(Ambiguity::Moved)),
            Some(label) => {
                // Another stream gets another port, so that the old one's packets cannot pass as its own.
                let (socket, port) = match self.stream.take_if(|stream| stream.label == label) {
                    Some(Stream { socket, port, .. }) => (socket, port),
                    None => self.server.ports.bind().await?,
                };
                let codecs = offer.codecs(label)?;
                self.stream = Some(Stream { label: label.into(), socket, port, codecs, is_on_hold: false });
            }
        }
        self.quiet_ticks = self.quiet_ticks.min(2);
        let wanted = self.asked.as_deref().zip(self.stream.as_ref().map(|stream| stream.port));
        Ok(offer.answer(settings.public_ip, wanted, self.session_id, self.version))
    }

    /// The next samples, as 32-bit floats. It is cancel-safe.
    pub async fn next(&mut self) -> Result<Bytes, ServerError> {
        let mut packet = [0; LARGEST_PACKET_BYTES];
        while self.samples.is_empty() {
            let receiving = OptionFuture::from(self.stream.as_ref().map(|stream| stream.socket.recv_from(&mut packet)));
            tokio::select! {
                Some(Ok((length, from))) = receiving => self.receive(&packet[..length], from)?,
                _ = self.clock.tick() => self.tick()?,
            }
        }
        Ok(self.take_samples())
    }

    /// All that has arrived. A request may overtake the audio that was sent before it.
    pub fn take_rest(&mut self) -> Result<Bytes, ServerError> {
        let mut packet = [0; LARGEST_PACKET_BYTES];
        for _ in 0..MOST_WAITING_PACKETS {
            let received = self.stream.as_ref().and_then(|stream| stream.socket.try_recv_from(&mut packet).ok());
            let Some((length, from)) = received else { break };
            self.receive(&packet[..length], from)?;
        }
        self.speech.take(true, &mut self.samples)?;
        Ok(self.take_samples())
    }

    fn take_samples(&mut self) -> Bytes {
        self.samples.drain(..).flat_map(f32::to_le_bytes).collect()
    }

    fn receive(&mut self, bytes: &[u8], from: SocketAddr) -> Result<(), ServerError> {
        let stream =
            self.stream.as_ref().filter(|stream| !stream.is_on_hold && self.server.settings.is_peer(from.ip()));
        let Some((stream, packet)) = stream.zip(RtpPacket::parse(bytes).ok()) else { return Ok(()) };
        let codec = stream.codecs.iter().find(|(number, _)| *number == packet.payload_type()).map(|(_, codec)| *codec);
        let source = Some((from, packet.ssrc()));
        if self.source != source && codec.is_some() {
            if self.source.is_none_or(|(address, _)| address == from && self.is_quiet()) {
                (self.source, self.rival_packets, self.speech) = (source, 0, Speech::default());
            } else if self.rival_packets == MOST_RIVAL_PACKETS {
                return Err(invalid("caller")(Ambiguity::TwoSenders));
            } else {
                self.rival_packets += 1;
            }
        }
        if self.source == source {
            self.speech.push(&packet, codec);
        }
        // Comfort noise shows that the peer is there, even before any speech.
        if self.source.is_none() || self.source == source {
            self.quiet_ticks = 0;
        }
        Ok(self.speech.take(false, &mut self.samples)?)
    }

    fn is_quiet(&self) -> bool {
        self.quiet_ticks > 1
    }

    fn tick(&mut self) -> Result<(), ServerError> {
        self.quiet_ticks += 1;
        self.speech.take(self.is_quiet(), &mut self.samples)?;
        let (longest, is_expected) =
            (self.server.settings.longest_silence, self.stream.as_ref().is_some_and(|stream| !stream.is_on_hold));
        if is_expected && TICK * self.quiet_ticks > longest { Err(ServerError::Idle(longest)) } else { Ok(()) }
    }
}
