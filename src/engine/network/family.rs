//! What each maker's speaker networks expect to hear.

use crate::features::{LogMel, Window};

const USUAL_RATE: u32 = 16_000;

#[derive(Debug, thiserror::Error)]
#[error("this is not an ONNX speaker model from WeSpeaker or 3D-Speaker: {0}")]
pub struct NetworkError(pub(super) String);

/// All take 80 log mel bands with their means removed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Family {
    pub rate: u32,
    pub window: Window,
    /// The value that a sample at full scale must have.
    pub scale: f32,
}

impl Family {
    const WESPEAKER: Self = Self { rate: USUAL_RATE, window: Window::Hamming, scale: 32768.0 };
    const THREE_D_SPEAKER: Self = Self { rate: USUAL_RATE, window: Window::Povey, scale: 1.0 };

    /// sherpa-onnx names the maker in the metadata. The makers' own exports differ only in their input's name.
    pub fn of<'a>(input: &str, metadata: impl Fn(&str) -> Option<&'a str>) -> Result<Self, NetworkError> {
        let family = match (metadata("framework"), input) {
            (Some("wespeaker"), _) | (None, "feats") => Self::WESPEAKER,
            (Some("3d-speaker"), _) | (None, "feature") => Self::THREE_D_SPEAKER,
            (Some(other), _) => return Err(NetworkError(format!("it is from the framework {other:?}"))),
            (None, other) => return Err(NetworkError(format!("it names no framework, and its input is {other:?}"))),
        };
        let unknown = |key: &str, value: &str| NetworkError(format!("its {key} is {value:?}"));
        let rate = match metadata("sample_rate") {
            None | Some("16000") => USUAL_RATE,
            Some("8000") => 8000,
            Some(other) => return Err(unknown("sample_rate", other)),
        };
        let scale = match metadata("normalize_samples") {
            None => family.scale,
            Some("0") => Self::WESPEAKER.scale,
            Some("1") => Self::THREE_D_SPEAKER.scale,
            Some(other) => return Err(unknown("normalize_samples", other)),
        };
        // sherpa-onnx leaves this key out for WeSpeaker, whose own code removes the means all the same.
        match metadata("feature_normalize_type") {
            None | Some("" | "global-mean") => Ok(Self { rate, scale, ..family }),
            Some(other) => Err(unknown("feature_normalize_type", other)),
        }
    }

    pub fn filter_bank(self) -> LogMel {
        LogMel::new(self.rate, self.window, self.scale)
    }
}
