//! Reads an SDP offer, and writes its answer (RFC 3264).

use std::net::IpAddr;

use sdp_types::{Attribute, Connection, Media, Origin, Session, Time};

use super::speech::Codec;
use crate::server::error::{ServerError, invalid};

/// A stream that is not wanted still needs a port, or it would count as refused for good. This one is for discarding.
const UNUSED_PORT: u16 = 9;
/// Formats that come beside speech. They are accepted so that the peer need not turn them into sound.
const SIDE_FORMATS: [&str; 2] = ["telephone-event/8000", "CN/8000"];

pub struct Offer(Session);

fn label(media: &Media) -> &str {
    media.get_first_attribute_value("label").flatten().unwrap_or_default().trim()
}

fn is_audio(media: &&Media) -> bool {
    media.media == "audio" && media.port != 0
}

/// Each payload type with its name and clock rate. RFC 3551 fixes the low ones, which then need no `rtpmap`.
fn formats(media: &Media) -> impl Iterator<Item = (u8, &str)> {
    media.fmt.split_whitespace().filter_map(|number| {
        let mut maps = media.attributes.iter().filter(|each| each.attribute == "rtpmap");
        let mapped = maps.find_map(|each| each.value.as_ref()?.trim().strip_prefix(number)?.strip_prefix(' '));
        let fixed = match number {
            "0" => Some("PCMU/8000"),
            "8" => Some("PCMA/8000"),
            "9" => Some("G722/8000"),
            "13" => Some("CN/8000"),
            _ => None,
        };
        Some((number.parse().ok()?, fixed.or(mapped)?.trim().trim_end_matches("/1")))
    })
}

impl Offer {
    /// The parser's own error is dropped, since it could quote a key and would be logged.
    pub fn parse(sdp: &[u8]) -> Result<Self, ServerError> {
        let offer = Self(Session::parse(sdp).map_err(|_| invalid("offer")("it is not valid SDP"))?);
        (!offer.labels().is_empty()).then_some(offer).ok_or_else(|| invalid("offer")("it has no audio"))
    }

    fn is_sent(&self, media: &Media) -> bool {
        let directions = media.attributes.iter().chain(&self.0.attributes).map(|each| each.attribute.as_str());
        let direction =
            directions.into_iter().find(|name| ["sendonly", "sendrecv", "recvonly", "inactive"].contains(name));
        direction.is_none_or(|direction| direction.starts_with("send"))
    }

    /// The label of each audio stream, and whether it is being sent.
    pub fn labels(&self) -> Vec<(&str, bool)> {
        let streams = self.0.medias.iter().filter(|media| media.media == "audio");
        streams.map(|media| (label(media), media.port != 0 && self.is_sent(media))).collect()
    }

    /// The payload types that carry speech in the stream with this label.
    pub fn codecs(&self, wanted: &str) -> Result<Vec<(u8, Codec)>, ServerError> {
        let streams = || self.0.medias.iter().filter(is_audio).filter(|media| label(media) == wanted);
        if streams().any(|media| media.proto != "RTP/AVP") {
            return Err(invalid("offer")("only plain RTP is taken: turn SRTP off, and carry the call in a tunnel"));
        }
        let codecs: Vec<_> =
            streams().flat_map(formats).filter_map(|(number, name)| Some((number, name.parse().ok()?))).collect();
        (!codecs.is_empty())
            .then_some(codecs)
            .ok_or_else(|| invalid("offer")("the caller's codec must be PCMU, PCMA or G.722"))
    }

    /// Asks for the one stream that is `wanted`, by its label and port. The others are left inactive.
    pub fn answer(&self, ip: IpAddr, wanted: Option<(&str, u16)>, session_id: u32, version: u64) -> Vec<u8> {
        let mut answer = Session::new(Origin::with_ip_addr(session_id, version, ip), "Voicegate");
        answer.set_connection(Connection::from_ip_addr(ip));
        answer.times = vec![Time::new(0, 0)];
        for offered in &self.0.medias {
            let is_known = |(_, name): &(u8, &str)| {
                name.parse::<Codec>().is_ok() || SIDE_FORMATS.iter().any(|side| side.eq_ignore_ascii_case(name))
            };
            let known: Vec<_> = formats(offered).filter(is_known).collect();
            let mut media = Media {
                port: 0,
                num_ports: None,
                connections: vec![],
                key: None,
                attributes: vec![],
                ..offered.clone()
            };
            if is_audio(&offered) && offered.proto == "RTP/AVP" && !known.is_empty() {
                let wanted = wanted.filter(|(wanted, _)| *wanted == label(offered) && self.is_sent(offered));
                media.port = wanted.map_or(UNUSED_PORT, |(_, port)| port);
                media.fmt = known.iter().map(|(number, _)| number.to_string()).collect::<Vec<_>>().join(" ");
                media.add_attributes(
                    known.iter().map(|(number, name)| Attribute::with_value("rtpmap", format!("{number} {name}"))),
                );
                media.add_attributes(offered.attributes.iter().filter(|each| each.attribute == "label").cloned());
                media.add_attribute_from_str(if wanted.is_some() { "recvonly" } else { "inactive" });
            }
            answer.add_media(media);
        }
        let mut bytes = Vec::new();
        answer.write(&mut bytes).expect("memory takes any write");
        bytes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn an_answer_has_each_stream_of_its_offer_and_asks_for_one_at_most(
            streams in prop::collection::vec(("audio|video", "0|4000", "RTP/S?AVP", "(0|8|9|18|96)( 101)?", "sendonly|sendrecv|inactive"), 1..5),
        ) {
            let mut sdp = "v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=-\r\n".to_owned();
            for (label, (kind, port, proto, formats, direction)) in streams.iter().enumerate() {
                sdp += &format!("m={kind} {port} {proto} {formats}\r\na=rtpmap:96 pcma/8000/1\r\na={direction}\r\na=label:{label}\r\n");
            }
            let (kind, port, proto, formats, direction) = &streams[0];
            let is_usable = [kind, port, proto] == ["audio", "4000", "RTP/AVP"] && !formats.starts_with("18");
            let Ok(offer) = Offer::parse(sdp.as_bytes()) else {
                prop_assert!(!is_usable);
                return Ok(());
            };
            prop_assert_eq!(offer.codecs("0").is_ok(), is_usable);
            let answer = Session::parse(&offer.answer([127, 0, 0, 1].into(), Some(("0", 2000)), 1, 1)).unwrap();
            let asked: Vec<_> = answer.medias.iter().map(|media| media.port == 2000 || media.has_attribute("recvonly")).collect();
            let expected = (0..streams.len()).map(|place| place == 0 && is_usable && direction != "inactive");
            prop_assert_eq!(asked, expected.collect::<Vec<_>>());
        }
    }
}
