//! A stored voiceprint is a cache, so only the present layout is read. Any other is rebuilt from the kept speech.

use crate::bundle::Voiceprint;
use crate::store::crypto::sealing::Sealable;

impl Sealable for Voiceprint {
    /// Raise this whenever the fields of `Voiceprint` or of its parts change, or their meaning does.
    const LAYOUT: u16 = 2;

    fn encode(&self) -> Vec<u8> {
        postcard::to_vec(&(self, self.fingerprint.contours())).expect("a voiceprint serialises")
    }

    fn decode(layout: u16, bytes: &[u8]) -> Option<Self> {
        let (mut voiceprint, contours): (Self, _) =
            (layout == Self::LAYOUT).then(|| postcard::from_bytes(bytes).ok())??;
        voiceprint.fingerprint = voiceprint.fingerprint.with_contours(contours);
        Some(voiceprint)
    }
}
