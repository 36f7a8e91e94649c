//! A session border controller's end of a SIPREC call, written from the RFCs. It shares nothing with the daemon.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UdpSocket;

pub const CUSTOMER: &str = "5550100@carrier.example.net";
pub const AGENT: &str = "7001@pbx.example.com";
/// Enough to turn SIPREC on. Tests add the rule that finds the caller.
pub const FLAGS: [&str; 6] =
    ["--siprec", "127.0.0.1:0", "--siprec-peers", "127.0.0.1", "--siprec-claim-header", "X-Account"];

/// An offer of the streams labelled 1 and 2.
pub fn offer(direction: &str) -> String {
    let stream = |label| {
        format!(
            "m=audio 4000 RTP/AVP 0 8 9 18 13 101\r\na=rtpmap:101 telephone-event/8000\r\na={direction}\r\na=label:{label}\r\n"
        )
    };
    format!("v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=-\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n{}{}", stream(1), stream(2))
}

/// A multipart body, whose boundary is `part`. Each party is an address, and the label of what it sends.
pub fn body(offer: &str, parties: &[(&str, u8)]) -> String {
    let party = |(address, label): &(&str, u8)| {
        format!(
            "<participant participant_id=\"{address}\"><nameID aor=\"sip:{address}\"/></participant>\r\n\
             <stream stream_id=\"s{label}\"><label>{label}</label></stream>\r\n\
             <participantstreamassoc participant_id=\"{address}\"><send>s{label}</send></participantstreamassoc>\r\n"
        )
    };
    let parties: String = parties.iter().map(party).collect();
    format!(
        "--part\r\nContent-Type: application/sdp\r\n\r\n{offer}\r\n--part\r\nContent-Type: application/rs-metadata+xml\r\n\
         Content-Disposition: recording-session\r\n\r\n<recording xmlns=\"urn:ietf:params:xml:ns:recording:1\">\r\n\
         <datamode>complete</datamode>\r\n{parties}</recording>\r\n--part--\r\n"
    )
}

/// One source's packets.
pub struct Rtp {
    ssrc: u32,
    sent: u16,
}

impl Rtp {
    pub fn new(ssrc: u32) -> Self {
        Self { ssrc, sent: 0 }
    }

    /// Each packet is 20 ms. The sequence numbers soon wrap.
    pub fn packets(&mut self, payload_type: u8, audio: &[u8]) -> Vec<Vec<u8>> {
        let packet = |payload: &[u8]| {
            self.sent += 1;
            let (number, timestamp) =
                (self.sent.wrapping_sub(50).to_be_bytes(), (160 * u32::from(self.sent)).to_be_bytes());
            [&[0x80, payload_type][..], &number, &timestamp, &self.ssrc.to_be_bytes(), payload].concat()
        };
        audio.chunks(160).map(packet).collect()
    }
}

/// Sends at four times a call's pace, from the address `from`.
pub async fn play(from: &str, to: SocketAddr, packets: &[Vec<u8>]) {
    let socket = UdpSocket::bind((from, 0)).await.unwrap();
    for packet in packets {
        socket.send_to(packet, to).await.unwrap();
        tokio::time::sleep(Duration::from_millis(4)).await;
    }
}

pub trait Wire: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Wire for T {}

enum Link {
    Datagrams(UdpSocket),
    Stream(BufReader<Box<dyn Wire>>),
}

pub struct Message(pub String);

impl Message {
    fn header(&self, name: &str) -> &str {
        self.0
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or_else(|| panic!("{}", self.0))
    }

    pub fn status(&self) -> u16 {
        self.0[8..11].parse().unwrap_or_else(|_| panic!("{}", self.0))
    }

    /// Where the answer asks for each stream, if it does.
    pub fn asked(&self) -> Vec<Option<SocketAddr>> {
        let port = |stream: &str| stream.split(' ').next().unwrap().parse().unwrap();
        let address = |stream: &str| stream.contains("a=recvonly").then(|| ([127, 0, 0, 1], port(stream)).into());
        self.0.split("m=audio ").skip(1).map(address).collect()
    }
}

pub struct Recorder {
    link: Link,
    transport: &'static str,
    local: SocketAddr,
    call_id: String,
    to: String,
    requests: u32,
}

impl Recorder {
    pub async fn udp(from: &str, address: &str, call_id: &str) -> Self {
        let socket = UdpSocket::bind((from, 0)).await.unwrap();
        socket.connect(address).await.unwrap();
        Self::new("UDP", socket.local_addr().unwrap(), Link::Datagrams(socket), call_id)
    }

    pub fn over(transport: &'static str, local: SocketAddr, stream: impl Wire + 'static, call_id: &str) -> Self {
        Self::new(transport, local, Link::Stream(BufReader::new(Box::new(stream))), call_id)
    }

    fn new(transport: &'static str, local: SocketAddr, link: Link, call_id: &str) -> Self {
        Self { link, transport, local, call_id: call_id.into(), to: "<sip:voicegate@127.0.0.1>".into(), requests: 0 }
    }

    async fn write(&mut self, text: String) {
        match &mut self.link {
            Link::Datagrams(socket) => drop(socket.send(text.as_bytes()).await.unwrap()),
            Link::Stream(stream) => stream.write_all(text.as_bytes()).await.unwrap(),
        }
    }

    pub async fn read(&mut self) -> Message {
        let reading = async {
            let (mut head, mut bytes) = (Message(String::new()), vec![0; 1 << 16]);
            let length = match &mut self.link {
                Link::Datagrams(socket) => socket.recv(&mut bytes).await.unwrap(),
                Link::Stream(stream) => {
                    while stream.read_line(&mut head.0).await.unwrap() > 2 {}
                    stream.read_exact(&mut bytes[..head.header("Content-Length").parse().unwrap()]).await.unwrap()
                }
            };
            Message(head.0 + str::from_utf8(&bytes[..length]).unwrap())
        };
        tokio::time::timeout(Duration::from_secs(30), reading).await.unwrap()
    }

    pub async fn send(&mut self, method: &str, headers: &str, body: &str) {
        self.requests += u32::from(method != "ACK");
        let Self { transport, local, call_id, to, requests, .. } = &self;
        let content_type = if body.is_empty() { "" } else { "Content-Type: multipart/mixed;boundary=part\r\n" };
        let request = format!(
            "{method} sip:voicegate@127.0.0.1 SIP/2.0\r\nVia: SIP/2.0/{transport} {local};branch=z9hG4bK{call_id}-{requests}\r\n\
             Max-Forwards: 70\r\nFrom: <sip:sbc@{local}>;tag=1\r\nTo: {to}\r\nCall-ID: {call_id}\r\nCSeq: {requests} {method}\r\n\
             Contact: <sip:sbc@{local};transport={transport}>;+sip.src\r\nRequire: siprec\r\n{headers}{content_type}\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        self.write(request).await;
    }

    /// The final response to the last request.
    pub async fn response_to(&mut self, method: &str) -> Message {
        loop {
            let response = self.read().await;
            if response.header("CSeq") == format!("{} {method}", self.requests) && response.status() >= 200 {
                self.to = response.header("To").into();
                return response;
            }
        }
    }

    /// Returns the final response, and acknowledges it if it is to an INVITE.
    pub async fn request(&mut self, method: &str, headers: &str, body: &str) -> Message {
        self.send(method, headers, body).await;
        let response = self.response_to(method).await;
        if method == "INVITE" {
            self.send("ACK", "", "").await;
        }
        response
    }

    /// Claims Allison.
    pub async fn invite(&mut self, parties: &[(&str, u8)]) -> Message {
        self.request("INVITE", "X-Account: allison\r\n", &body(&offer("sendonly"), parties)).await
    }

    pub async fn hang_up(&mut self) {
        assert_eq!(self.request("BYE", "", "").await.status(), 200);
    }

    /// Waits for the daemon's BYE.
    pub async fn dismissed(&mut self) -> Message {
        loop {
            let request = self.read().await;
            if request.0.starts_with("BYE") {
                let copied = ["Via", "From", "To", "Call-ID", "CSeq"]
                    .map(|name| format!("{name}: {}\r\n", request.header(name)));
                self.write(format!("SIP/2.0 200 OK\r\n{}Content-Length: 0\r\n\r\n", copied.concat())).await;
                return request;
            }
        }
    }
}
