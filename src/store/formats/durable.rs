//! Converts between the live types and the frozen layouts, for the values that cannot be made again.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{v1, v2};
use crate::features::{Fingerprint, KeptSpeech};
use crate::store::crypto::key::Key;
use crate::store::crypto::sealing::{Sealable, UNVERSIONED};
use crate::store::speakers::enrolled::SpeakerSpeech;
use crate::store::speakers::fingerprints::Fingerprints;

fn to_bytes(stored: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(stored).expect("stored values serialise")
}

fn from_v1<T: DeserializeOwned>(layout: u16, bytes: &[u8]) -> Option<T> {
    matches!(layout, UNVERSIONED | 1).then(|| postcard::from_bytes(bytes).ok())?
}

fn stored_recordings(recordings: &[KeptSpeech]) -> Vec<v1::Recording> {
    let stored = |kept: &KeptSpeech| v1::Recording { mu_law: kept.mu_law().into(), is_speech: kept.is_speech().into() };
    recordings.iter().map(stored).collect()
}

fn live_recordings(recordings: Vec<v1::Recording>) -> Vec<KeptSpeech> {
    recordings.into_iter().map(|stored| KeptSpeech::from_parts(stored.mu_law, stored.is_speech)).collect()
}

impl Sealable for Key {
    const LAYOUT: u16 = 1;

    fn encode(&self) -> Vec<u8> {
        to_bytes(&v1::Key(self.0))
    }

    fn decode(layout: u16, bytes: &[u8]) -> Option<Self> {
        from_v1(layout, bytes).map(|stored: v1::Key| Self(stored.0))
    }
}

impl Sealable for SpeakerSpeech {
    const LAYOUT: u16 = 1;

    fn encode(&self) -> Vec<u8> {
        to_bytes(&v1::SpeakerSpeech {
            recordings: stored_recordings(&self.recordings),
            from_enrolment: self.from_enrolment as u64,
        })
    }

    fn decode(layout: u16, bytes: &[u8]) -> Option<Self> {
        from_v1(layout, bytes).map(|stored: v1::SpeakerSpeech| Self {
            recordings: live_recordings(stored.recordings),
            from_enrolment: stored.from_enrolment as usize,
        })
    }
}

/// A fraudster's or an agent's speech.
impl Sealable for Vec<KeptSpeech> {
    const LAYOUT: u16 = 1;

    fn encode(&self) -> Vec<u8> {
        to_bytes(&v1::FraudsterSpeech(stored_recordings(self)))
    }

    fn decode(layout: u16, bytes: &[u8]) -> Option<Self> {
        from_v1(layout, bytes).map(|stored: v1::FraudsterSpeech| live_recordings(stored.0))
    }
}

/// A piece of a call's held speech.
impl Sealable for Vec<f32> {
    const LAYOUT: u16 = 1;

    fn encode(&self) -> Vec<u8> {
        to_bytes(&v1::HeldSpeech(self.clone()))
    }

    fn decode(layout: u16, bytes: &[u8]) -> Option<Self> {
        from_v1(layout, bytes).map(|stored: v1::HeldSpeech| stored.0)
    }
}

impl Sealable for Fingerprints {
    const LAYOUT: u16 = 2;

    fn encode(&self) -> Vec<u8> {
        let stored =
            |live: &Fingerprint| v2::Fingerprint { hashes: live.hashes().into(), contours: live.contours().into() };
        to_bytes(&v2::Fingerprints([&self.enrolment, &self.calls, &self.unaccepted].map(stored)))
    }

    fn decode(layout: u16, bytes: &[u8]) -> Option<Self> {
        let [enrolment, calls, unaccepted] = if layout == 2 {
            let v2::Fingerprints(stored) = postcard::from_bytes(bytes).ok()?;
            stored.map(|stored| Fingerprint::from_hashes(stored.hashes).with_contours(stored.contours))
        } else {
            let stored: v1::Fingerprints = from_v1(layout, bytes)?;
            [stored.enrolment, stored.calls, Vec::new()].map(Fingerprint::from_hashes)
        };
        Some(Self { enrolment, calls, unaccepted })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `bytes` as unversioned and as layout 1, and expects to write them back unchanged.
    fn pinned<T: Sealable>(bytes: &[u8]) -> T {
        assert_eq!(T::decode(UNVERSIONED, bytes).unwrap().encode(), bytes);
        assert!(T::decode(T::LAYOUT + 1, bytes).is_none());
        T::decode(1, bytes).unwrap()
    }

    #[test]
    fn layout_1_keeps_its_released_bytes() {
        assert_eq!(pinned::<Key>(&[9; 32]).0, [9; 32]);
        assert_eq!(pinned::<Vec<f32>>(&[1, 0, 0, 0, 0x3f]), [0.5]);

        let recordings = [1, 3, 0xff, 0x80, 0x00, 2, 0, 1];
        let fraudster: Vec<KeptSpeech> = pinned(&recordings);
        assert_eq!(fraudster[0].mu_law(), [0xff, 0x80, 0x00]);
        assert_eq!(fraudster[0].is_speech(), [false, true]);
        let speaker: SpeakerSpeech = pinned(&[&recordings[..], &[1]].concat());
        assert_eq!((speaker.recordings[0].frames(), speaker.from_enrolment), (1, 1));

        for layout in [UNVERSIONED, 1] {
            let fingerprints = Fingerprints::decode(layout, &[1, 0xac, 0x02, 2, 5, 6]).unwrap();
            assert_eq!(fingerprints.enrolment.hashes(), [300]);
            assert_eq!(fingerprints.calls.hashes(), [5, 6]);
        }
    }

    #[test]
    fn layout_2_keeps_its_bytes() {
        let bytes = [1, 1, 1, 2, 1, 3, 0, 1, 4, 1, 5];
        let fingerprints = Fingerprints::decode(2, &bytes).unwrap();
        assert_eq!([fingerprints.enrolment.contours(), fingerprints.unaccepted.hashes()], [[2], [4]]);
        assert_eq!(fingerprints.encode(), bytes);
    }
}
