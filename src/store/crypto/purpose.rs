//! What a sealed value is for. It is the cipher's associated data, so a value copied to another row does not open.

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    SpeakerKey {
        speaker: &'a str,
    },
    /// A fraudster's or an agent's speech has their id in `speaker`, and held speech has its call's.
    Speech {
        speaker: &'a str,
    },
    Voiceprint {
        speaker: &'a str,
        bundle: &'a str,
    },
    Fingerprint {
        speaker: &'a str,
    },
    FraudsterKey {
        fraudster: &'a str,
    },
    HeldSpeechKey {
        piece: &'a str,
    },
    AgentKey {
        agent: &'a str,
    },
}

impl Purpose<'_> {
    /// Gives a tag byte, and then each field as its length in LEB128 and its UTF-8. Every stored value depends on
    /// these bytes, so a tag is never changed or used again.
    pub fn to_bytes(self) -> Vec<u8> {
        let (tag, fields): (u8, &[&str]) = match self {
            Self::SpeakerKey { speaker } => (0, &[speaker]),
            Self::Speech { speaker } => (1, &[speaker]),
            Self::Voiceprint { speaker, bundle } => (2, &[speaker, bundle]),
            Self::Fingerprint { speaker } => (3, &[speaker]),
            Self::FraudsterKey { fraudster } => (4, &[fraudster]),
            Self::HeldSpeechKey { piece } => (5, &[piece]),
            Self::AgentKey { agent } => (6, &[agent]),
        };
        let mut bytes = vec![tag];
        fields.iter().for_each(|field| postcard::to_extend(field, &mut bytes).expect("text serialises"));
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_purpose_keeps_its_released_bytes() {
        assert_eq!(Purpose::SpeakerKey { speaker: "ada" }.to_bytes(), b"\x00\x03ada");
        assert_eq!(Purpose::Speech { speaker: "ada" }.to_bytes(), b"\x01\x03ada");
        assert_eq!(Purpose::Voiceprint { speaker: "ada", bundle: "v1" }.to_bytes(), b"\x02\x03ada\x02v1");
        assert_eq!(Purpose::Fingerprint { speaker: "ada" }.to_bytes(), b"\x03\x03ada");
        assert_eq!(Purpose::FraudsterKey { fraudster: "eve" }.to_bytes(), b"\x04\x03eve");
        assert_eq!(Purpose::HeldSpeechKey { piece: "7" }.to_bytes(), b"\x05\x017");
        assert_eq!(Purpose::AgentKey { agent: "bo" }.to_bytes(), b"\x06\x02bo");
        let long = "é".repeat(100);
        assert_eq!(Purpose::Speech { speaker: &long }.to_bytes(), [b"\x01\xc8\x01", long.as_bytes()].concat());
    }
}
