//! How a call can end.

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Accept,
    Reject,
    Inconclusive,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The store keeps these by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Match,
    Mismatch,
    Replay,
    Uncertain,
    NotEnoughSpeech,
    NotEnrolled,
    OptedOut,
    Expired,
    Locked,
    NoClaim,
    NotRecorded,
    StoreUnavailable,
    ShuttingDown,
    PoorAudio,
    Watchlist,
    TimedOut,
    DifferentLine,
    Agent,
}

/// What was wrong with a call's audio. The store keeps these by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum AudioDoubt {
    Clipped,
    Noisy,
    Unfamiliar,
    WrongSampleRate,
    DifferentLine,
    Faint,
    /// It seemed to be reversed or chopped up.
    Unnatural,
    /// It was close to known audio, but too short to be called a replay.
    HeardBefore,
}

impl Reason {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the voice had its chance, and failed. Nothing else counts towards a lock.
    pub fn is_failed_attempt(self) -> bool {
        matches!(
            self,
            Self::Mismatch | Self::Replay | Self::Uncertain | Self::DifferentLine | Self::Watchlist | Self::Agent
        )
    }

    /// Whether the call was inconclusive for the sake of its own audio, which must then not get a second try.
    pub fn uses_up_audio(self) -> bool {
        let is_judged =
            self.is_failed_attempt() || matches!(self, Self::PoorAudio | Self::NotEnoughSpeech | Self::TimedOut);
        is_judged && self.outcome() == Outcome::Inconclusive
    }

    pub fn outcome(self) -> Outcome {
        match self {
            Self::Match => Outcome::Accept,
            Self::Mismatch | Self::Replay => Outcome::Reject,
            _ => Outcome::Inconclusive,
        }
    }
}
