//! Finds the offer and the metadata in a request's body, whether it has one part or several.

use mail_parser::MessageParser;

#[derive(Default)]
pub struct Body {
    pub sdp: Option<Vec<u8>>,
    pub metadata: Vec<String>,
}

impl Body {
    pub fn split(content_type: &str, bytes: &[u8]) -> Self {
        let entity = [format!("Content-Type: {content_type}\r\n\r\n").as_bytes(), bytes].concat();
        let (mut body, parsed) = (Self::default(), MessageParser::new().parse(&entity));
        for part in parsed.iter().flat_map(|parsed| parsed.parts()) {
            let (is, content) = (|subtype| part.is_content_type("application", subtype), part.decoded());
            match content.trim_ascii() {
                [] => {}
                content if is("sdp") => body.sdp = Some(content.into()),
                // RFC 7865 registers the first type, and the examples of RFC 7866 have the second.
                content if is("rs-metadata+xml") || is("rs-metadata") => {
                    body.metadata.push(String::from_utf8_lossy(content).into())
                }
                _ => {}
            }
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn the_parts_are_found_in_any_order_and_with_any_boundary(
            boundary in "[a-zA-Z0-9_-]{1,30}",
            quote in "\"?",
            space in " ?",
            parts in Just(vec![("application/SDP", "v=0"), ("application/rs-metadata+xml", "<é/>"), ("application/gtd", "IAM,")]).prop_shuffle(),
            is_closed: bool,
        ) {
            let part = |(kind, content): &(&str, &str)| format!("--{boundary}\r\nContent-Type:{space}{kind}\r\n\r\n{content}\r\n");
            let end = if is_closed { format!("--{boundary}--\r\n") } else { String::new() };
            let content_type = format!("multipart/mixed;{space}boundary={quote}{boundary}{quote}");
            let body = Body::split(&content_type, (parts.iter().map(part).collect::<String>() + &end).as_bytes());
            prop_assert_eq!((body.sdp, body.metadata), (Some(b"v=0".into()), vec!["<é/>".to_owned()]));
        }
    }
}
