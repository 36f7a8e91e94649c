//! Characters that a reader cannot see, or that change how the text around them is shown.

use icu_properties::props::{
    BinaryProperty, CanonicalCombiningClass, DefaultIgnorableCodePoint, EmojiModifier, EnumeratedProperty,
    ExtendedPictographic, GeneralCategory, Ideographic, JoiningType, VariationSelector,
};

const NON_JOINER: char = '\u{200c}';
const JOINER: char = '\u{200d}';

/// Each character of `text`, and whether it is hidden.
fn classified(text: &str) -> impl Iterator<Item = (char, bool)> {
    text.char_indices().map(|(place, character)| {
        let is_hidden = character.is_control()
            || (!character.is_ascii()
                && is_invisible(character, &text[..place], &text[place + character.len_utf8()..]));
        (character, is_hidden)
    })
}

/// Joiners and variation selectors are let by where they change how a script or an emoji is drawn. The rule for
/// joiners is a looser form of the one for domain names, in RFC 5892.
fn is_invisible(character: char, before: &str, after: &str) -> bool {
    let (previous, next) = (before.chars().next_back(), after.chars().next());
    let base =
        || before.chars().rfind(|&earlier| GeneralCategory::for_char(earlier) != GeneralCategory::NonspacingMark);
    let is_virama = |other: char| CanonicalCombiningClass::for_char(other) == CanonicalCombiningClass::Virama;
    let is_cursive =
        |other: char| matches!(JoiningType::for_char(other), JoiningType::DualJoining | JoiningType::RightJoining);
    let is_emoji = |other: char| ExtendedPictographic::for_char(other) || EmojiModifier::for_char(other);
    match character {
        NON_JOINER | JOINER => {
            let is_between = |kind: fn(char) -> bool| next.is_some_and(kind) && base().is_some_and(kind);
            !(previous.into_iter().chain(next).any(is_virama)
                || is_between(is_cursive)
                || (character == JOINER && is_between(is_emoji)))
        }
        _ if VariationSelector::for_char(character) => {
            !previous.is_some_and(|base| is_emoji(base) || Ideographic::for_char(base) || is_mongolian(base))
        }
        _ => {
            let category = GeneralCategory::for_char(character);
            DefaultIgnorableCodePoint::for_char(character)
                || matches!(category, GeneralCategory::LineSeparator | GeneralCategory::ParagraphSeparator)
        }
    }
}

fn is_mongolian(character: char) -> bool {
    ('\u{1820}'..='\u{18aa}').contains(&character)
}

pub fn first_hidden(text: &str) -> Option<char> {
    classified(text).find_map(|(character, is_hidden)| is_hidden.then_some(character))
}

/// Writes each hidden character but a tab as JSON would escape it, so that the text stays one line, and JSON stays JSON.
pub fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for (character, is_hidden) in classified(text) {
        match is_hidden && character != '\t' {
            true => shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
            false => shown.push(character),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_keep_the_joiners_that_they_need_and_nothing_else_hides() {
        let (persian, sinhala, bengali) = ("علی\u{200c}رضا", "ශ්\u{200d}රී", "র\u{200d}্যাব");
        for needed in ["José Ng", persian, sinhala, bengali, "葛\u{e0100}", "👩\u{200d}⚕\u{fe0f}"] {
            assert_eq!(first_hidden(needed), None, "{needed}");
        }
        for hidden in
            "\u{200b}\u{200c}\u{200d}\u{200e}\u{202e}\u{2066}\u{2060}\u{feff}\u{ad}\u{3164}\u{fe0f}\u{2028}\u{e0041}"
                .chars()
        {
            assert_eq!(first_hidden(&format!("a{hidden}da")), Some(hidden));
        }
        assert_eq!(first_hidden("علی\u{200c}\u{200c}رضا"), Some(NON_JOINER));
    }

    #[test]
    fn escaped_json_reads_as_it_did() {
        let text = "a\n\u{1b}[2K\u{9b}\u{202e}\u{e0041}é";
        let json = escaped(&serde_json::to_string(text).unwrap());
        assert_eq!((first_hidden(&json), serde_json::from_str::<String>(&json).unwrap().as_str()), (None, text));
    }
}
