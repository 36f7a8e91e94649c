//! What the metadata says of who sends which stream. It reads RFC 7865, and the drafts that some makers still follow.

use std::collections::BTreeMap;

use roxmltree::{Document, Node};

use crate::server::error::{ServerError, invalid};

/// Updates add up, so the whole is bounded.
const MOST_ENTRIES: usize = 256;

#[derive(Default)]
pub struct Metadata {
    participants: BTreeMap<String, Participant>,
    streams: BTreeMap<String, Stream>,
    /// Whether any update has named a stream's sender. Some makers never do.
    pub names_senders: bool,
}

#[derive(Default)]
pub struct Participant {
    /// Each as `user@host`, or as a bare number.
    pub addresses: Vec<String>,
    /// The ids of streams.
    pub sends: Vec<String>,
    has_left: bool,
}

#[derive(Default)]
struct Stream {
    label: String,
    is_mixed: bool,
}

/// Makers differ in namespaces, and in the case of names.
fn children<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.tag_name().name().eq_ignore_ascii_case(name))
}

fn texts<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = &'a str> {
    children(node, name).filter_map(|child| child.text()).map(str::trim)
}

fn id(node: Node, attribute: &str) -> String {
    node.attribute(attribute).or(node.attribute("id")).unwrap_or_default().trim().into()
}

/// Takes the scheme, the port and the parameters off a URI.
fn bare_address(uri: &str) -> String {
    let uri = ["sip:", "sips:", "tel:"].iter().find_map(|scheme| uri.strip_prefix(scheme)).unwrap_or(uri);
    let bare = |part: &'_ str| {
        let part = part.split(';').next().unwrap_or_default();
        part.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(part, |(host, _)| host).to_owned()
    };
    uri.split('@').map(bare).collect::<Vec<_>>().join("@")
}

impl Metadata {
    /// The parser's own error is dropped, since it could quote a phone number and would be logged.
    pub fn update(&mut self, xml: &str) -> Result<(), ServerError> {
        let document = Document::parse(xml).map_err(|_| invalid("metadata")("it is not well-formed XML"))?;
        let root = document.root_element();
        if texts(root, "datamode").all(|mode| mode != "partial") {
            (self.participants, self.streams) = Default::default();
        }
        for node in children(root, "stream") {
            let stream = self.streams.entry(id(node, "stream_id")).or_default();
            if let Some(label) = texts(node, "label").next() {
                *stream = Stream { label: label.into(), is_mixed: texts(node, "mode").any(|mode| mode == "mixed") };
            }
        }
        // The drafts put in a participant what the RFC puts in its two associations.
        for name in ["participant", "participantsessionassoc", "participantstreamassoc"] {
            for node in children(root, name) {
                let participant = self.participants.entry(id(node, "participant_id")).or_default();
                participant.update(node, name == "participantstreamassoc");
                self.names_senders |= !participant.sends.is_empty();
            }
        }
        if self.participants.len() + self.streams.len() > MOST_ENTRIES {
            return Err(invalid("metadata")(format!("it has more than {MOST_ENTRIES} participants and streams")));
        }
        Ok(())
    }

    /// The participants who have not left, with their ids.
    pub fn present(&self) -> impl Iterator<Item = (&str, &Participant)> {
        self.participants.iter().filter(|(_, each)| !each.has_left).map(|(id, each)| (id.as_str(), each))
    }

    /// The ids of those who are heard in the stream with this label.
    pub fn senders(&self, label: &str) -> Vec<&str> {
        let has_label = |id: &String| self.streams.get(id).is_some_and(|stream| stream.label == label);
        self.present().filter(|(_, each)| each.sends.iter().any(has_label)).map(|(id, _)| id).collect()
    }

    pub fn is_mixed(&self, label: &str) -> bool {
        self.senders(label).len() > 1 || self.streams.values().any(|stream| stream.label == label && stream.is_mixed)
    }
}

impl Participant {
    fn update(&mut self, node: Node, lists_all_streams: bool) {
        let addresses: Vec<_> =
            children(node, "nameID").filter_map(|name| name.attribute("aor")).map(bare_address).collect();
        if !addresses.is_empty() {
            self.addresses = addresses;
        }
        if lists_all_streams || children(node, "send").next().is_some() {
            self.sends = texts(node, "send").map(Into::into).collect();
        }
        // The times in a stream's association are those of the stream, not of the participant.
        let mut times =
            node.children().map(|child| child.tag_name().name()).filter(|name| name.ends_with("associate-time"));
        match times.next_back().map(|name| name == "disassociate-time") {
            Some(true) if lists_all_streams => self.sends.clear(),
            Some(has_left) if !lists_all_streams => self.has_left = has_left,
            _ => {}
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each party is an address, and the labels of what it sends.
    pub fn document(mode: &str, parties: &[(&str, &[&str])], is_draft: bool) -> String {
        let party = |(address, labels): &(&str, &[&str])| {
            let sends: String = labels.iter().map(|label| format!("<x:send> s{label} </x:send>")).collect();
            let name = format!("<x:nameID aor='sip:{address}:5060;user=phone'/>");
            let (stream_id, participant) = match is_draft {
                true => ("id", format!("<x:participant id='{address}'>{name}{sends}</x:participant>")),
                false => (
                    "stream_id",
                    format!(
                        "<x:participant participant_id='{address}'>{name}</x:participant>\
                         <x:participantstreamassoc participant_id='{address}'>{sends}</x:participantstreamassoc>"
                    ),
                ),
            };
            let stream = |label| format!("<x:stream {stream_id}='s{label}'><x:label>{label}</x:label></x:stream>");
            participant + &labels.iter().map(stream).collect::<String>()
        };
        let parties: String = parties.iter().map(party).collect();
        format!(
            "<x:recording xmlns:x='urn:ietf:params:xml:ns:recording:1'><x:dataMode>{mode}</x:dataMode>{parties}</x:recording>"
        )
    }

    #[test]
    fn someone_who_has_left_sends_nothing() {
        let mut metadata = Metadata::default();
        metadata.update(&document("complete", &[("a@b", &["1"])], false)).unwrap();
        let left = "<recording><datamode>partial</datamode><participantsessionassoc participant_id='a@b'>\
                    <associate-time/><disassociate-time/></participantsessionassoc></recording>";
        metadata.update(left).unwrap();
        assert!(metadata.senders("1").is_empty());
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn partial_updates_add_up_to_the_whole(labels in prop::collection::vec("[1-3]", 1..5), is_draft: bool) {
            let addresses: Vec<_> = (0..labels.len()).map(|n| format!("{n}@pbx")).collect();
            let mut metadata = Metadata::default();
            for (address, label) in addresses.iter().zip(&labels) {
                metadata.update(&document("partial", &[(address, &[label])], is_draft)).unwrap();
            }
            let expected = addresses.iter().zip(&labels).filter(|(_, label)| *label == "1").map(|(id, _)| id.as_str());
            prop_assert_eq!(metadata.senders("1"), expected.collect::<Vec<_>>());
            prop_assert!(metadata.present().all(|(id, participant)| participant.addresses == [id]));
        }

        #[test]
        fn a_document_that_is_cut_short_is_refused(end: prop::sample::Index) {
            let whole = document("complete", &[("a@b", &["1"]), ("c@d", &["2"])], false);
            prop_assert!(Metadata::default().update(&whole[..end.index(whole.len())]).is_err());
        }
    }
}
