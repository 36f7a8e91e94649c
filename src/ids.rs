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

fn is_valid(text: &str) -> bool {
    (1..=LONGEST_BYTES).contains(&text.len()) && text.trim() == text && !text.contains(char::is_control)
}
