//! Names that clients choose.

use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

const LONGEST_BYTES: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("a {0} must have 1 to {LONGEST_BYTES} bytes, with no control characters and no space at either end")]
pub struct InvalidId(&'static str);

#[derive(Debug, thiserror::Error)]
#[error("a new {0} must not hold U+{code:04X}, which is invisible or changes the direction of text", code = u32::from(*.1))]
pub struct HiddenCharacter(&'static str, char);

macro_rules! id {
    ($name:ident, $what:literal) => {
        #[doc = concat!("A checked ", $what, ".")]
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }

            /// Refuses an id that could pass for another. Ids that are already stored are not held to this.
            pub fn check_new(&self) -> Result<(), HiddenCharacter> {
                crate::text::first_hidden(&self.0).map_or(Ok(()), |hidden| Err(HiddenCharacter($what, hidden)))
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                // macOS spells accented folder names in another form than keyboards do.
                let text: String = text.nfc().collect();
                is_valid(&text).then_some(Self(text)).ok_or(InvalidId($what))
            }
        }
    };
}

id!(SpeakerId, "speaker id");
id!(CallId, "call id");
id!(FraudsterId, "fraudster id");
id!(AgentId, "agent id");
id!(KeyName, "key name");
id!(CheckId, "check id");

/// Who a caller claims to be: one speaker, or the holders of a joint account.
#[derive(Debug, Clone)]
pub struct Holders(Vec<SpeakerId>);

#[derive(Debug, thiserror::Error)]
#[error("a claim names from 1 to {} speakers, each once", Holders::MOST)]
pub struct InvalidHolders;

impl Holders {
    pub const MOST: usize = 4;

    pub fn new(speakers: Vec<SpeakerId>) -> Result<Self, InvalidHolders> {
        let is_repeat = |place: usize| speakers[..place].contains(&speakers[place]);
        let is_valid = (1..=Self::MOST).contains(&speakers.len()) && !(0..speakers.len()).any(is_repeat);
        is_valid.then_some(Self(speakers)).ok_or(InvalidHolders)
    }

    /// The speaker, unless the claim is a joint one.
    pub fn sole(&self) -> Option<&SpeakerId> {
        self.0.first().filter(|_| self.0.len() == 1)
    }

    pub fn sorted(&self) -> Self {
        let mut speakers = self.0.clone();
        speakers.sort();
        Self(speakers)
    }
}

impl From<SpeakerId> for Holders {
    fn from(speaker: SpeakerId) -> Self {
        Self(vec![speaker])
    }
}

impl std::ops::Deref for Holders {
    type Target = [SpeakerId];

    fn deref(&self) -> &[SpeakerId] {
        &self.0
    }
}

/// The order does not matter.
impl PartialEq for Holders {
    fn eq(&self, other: &Self) -> bool {
        self.sorted().0 == other.sorted().0
    }
}

/// One id to a line, since no id holds a line break.
impl std::fmt::Display for Holders {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.iter().map(SpeakerId::as_str).collect::<Vec<_>>().join("\n"))
    }
}

impl FromStr for Holders {
    type Err = InvalidHolders;

    fn from_str(text: &str) -> Result<Self, InvalidHolders> {
        Self::new(text.lines().map(str::parse).collect::<Result<_, _>>().map_err(|_| InvalidHolders)?)
    }
}

fn is_valid(text: &str) -> bool {
    (1..=LONGEST_BYTES).contains(&text.len()) && text.trim() == text && !text.contains(char::is_control)
}
