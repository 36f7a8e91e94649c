//! The model set-ups that can be trained.

use crate::features::FrontEndSettings;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Recipe {
    /// 64 features, 256 softened mixtures, and MAP models with the line taken out.
    #[default]
    Standard,
    /// The paper's second experiment: 24 features, 1024 mixtures, MAP and top-5 scoring.
    PaperMap,
    /// The paper's first: 24 features, a 256-mixture UBM, and 64 mixtures trained for each speaker.
    PaperSeparate,
}

impl Recipe {
    pub const ALL: [Self; 3] = [Self::Standard, Self::PaperMap, Self::PaperSeparate];

    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::PaperMap => "paper-map",
            Self::PaperSeparate => "paper-separate",
        }
    }

    pub(super) fn front_end(self) -> FrontEndSettings {
        match self {
            Self::Standard => FrontEndSettings::standard(),
            Self::PaperMap | Self::PaperSeparate => FrontEndSettings::paper(),
        }
    }

    pub(super) fn ubm_mixtures(self) -> usize {
        match self {
            Self::Standard | Self::PaperSeparate => 256,
            Self::PaperMap => 1024,
        }
    }
}
