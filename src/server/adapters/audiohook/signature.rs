//! Checks the signature of the request that opens a session. Genesys follows a draft of RFC 9421.

use std::collections::HashMap;
use std::sync::Mutex;

use axum::http::request::Parts;
use hmac::{Hmac, KeyInit, Mac};
use sfv::{Dictionary, FieldType, InnerList, ListEntry, Parser};
use sha2::Sha256;

const SIGNED: [&str; 6] = [
    "@request-target",
    "@authority",
    "audiohook-organization-id",
    "audiohook-session-id",
    "audiohook-correlation-id",
    "x-api-key",
];
/// How far a signature's time may be from this machine's.
const FRESH_SECONDS: u64 = 30;

pub struct Credentials {
    key: String,
    mac: Hmac<Sha256>,
    /// The nonces of signatures that are still fresh, with the time of each.
    used: Mutex<HashMap<String, i64>>,
}

impl Credentials {
    pub fn new(key: String, secret: &[u8]) -> Self {
        Self { key, mac: Hmac::new_from_slice(secret).expect("any key fits"), used: Mutex::default() }
    }

    /// Admits a request with a good and fresh signature, once. `now` is in seconds since 1970.
    pub fn admit(&self, request: &Parts, now: i64) -> Option<()> {
        let dictionary = |name| Parser::new(request.headers.get(name)?.as_bytes()).parse::<Dictionary>().ok();
        let (inputs, signatures) = (dictionary("signature-input")?, dictionary("signature")?);
        let (label, ListEntry::InnerList(input)) = inputs.iter().next()? else { return None };
        let ListEntry::Item(signature) = signatures.get(label.as_str())? else { return None };
        let mac = self.mac.clone().chain_update(signed_text(request, input)?);
        mac.verify_slice(signature.bare_item.as_byte_sequence()?).ok()?;

        let text = |name| Some(input.params.get(name)?.as_string()?.as_str());
        let time = |name| input.params.get(name)?.as_integer().map(i64::from);
        let is_fresh = |created: &i64| created.abs_diff(now) <= FRESH_SECONDS;
        let created = time("created").filter(is_fresh).filter(|_| time("expires").is_none_or(|end| now <= end))?;
        if text("keyid")? != self.key || *request.headers.get("x-api-key")? != self.key {
            return None;
        }
        let mut used = self.used.lock().expect("no holder panics");
        used.retain(|_, created| is_fresh(created));
        used.insert(text("nonce")?.into(), created).is_none().then_some(())
    }
}

/// Returns `None` unless the signature covers all that it must.
fn signed_text(request: &Parts, input: &InnerList) -> Option<String> {
    let names =
        input.items.iter().map(|item| Some(item.bare_item.as_string()?.as_str())).collect::<Option<Vec<_>>>()?;
    let line = |name: &&str| {
        let value = match *name {
            "@request-target" => request.uri.path_and_query()?.as_str(),
            "@authority" => request.headers.get("host")?.to_str().ok()?,
            header => request.headers.get(header)?.to_str().ok()?,
        };
        Some(format!("\"{name}\": {value}\n"))
    };
    let lines: String = names.iter().map(line).collect::<Option<_>>()?;
    let parameters = vec![ListEntry::InnerList(input.clone())].serialize()?;
    SIGNED.iter().all(|name| names.contains(name)).then(|| format!("{lines}\"@signature-params\": {parameters}"))
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use proptest::prelude::*;

    use super::*;

    const CREATED: i64 = 1_799_421_044;
    /// Genesys's reference client sent these, to the path /audiohook.
    const HEADERS: [(&str, &str); 7] = [
        ("host", "127.0.0.1:18445"),
        ("audiohook-organization-id", "b8b93523-4231-4f96-a94a-7fba52e6d27f"),
        ("audiohook-session-id", "4c314250-4df0-43fe-92cb-fa3b96e8939e"),
        ("audiohook-correlation-id", "7d352242-84fc-4761-a786-2e17b5ade2bb"),
        ("x-api-key", "call-centre"),
        (
            "signature-input",
            r#"sig1=("@request-target" "@authority" "audiohook-organization-id" "audiohook-session-id" "audiohook-correlation-id" "x-api-key");keyid="call-centre";nonce="52V1FfPtB4Cy5lUbWcXVkWsR";alg="hmac-sha256";created=1799421044;expires=1799421074"#,
        ),
        ("signature", "sig1=:GsATR38WShXgVNwIHlMQ9Ext0Ws8PU2Cucxx4leGVK0=:"),
    ];

    fn credentials() -> Credentials {
        Credentials::new("call-centre".into(), &BASE64_STANDARD.decode("c2l4dGVlbiBieXRlcyBvciBzbw==").unwrap())
    }

    fn request(headers: [(&str, String); 7]) -> Parts {
        let start = axum::http::Request::get("/audiohook");
        headers
            .into_iter()
            .fold(start, |request, (name, value)| request.header(name, value))
            .body(())
            .unwrap()
            .into_parts()
            .0
    }

    #[test]
    fn a_signature_works_once_and_only_while_it_is_fresh() {
        let (credentials, request) = (credentials(), request(HEADERS.map(|(name, value)| (name, value.into()))));
        let admitted = [-31, 31, 1, 2].map(|delay| credentials.admit(&request, CREATED + delay).is_some());
        assert_eq!(admitted, [false, false, true, false]);
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn no_changed_header_is_admitted(header in 0..7usize, place: prop::sample::Index, letter in "[!-~]") {
            let mut headers = HEADERS.map(|(name, value)| (name, value.to_owned()));
            let value = &mut headers[header].1;
            // The end of base64 has bits to spare.
            let place = place.index(value.len() - 3);
            prop_assume!(value[place..=place] != letter);
            value.replace_range(place..=place, &letter);
            prop_assert!(credentials().admit(&request(headers), CREATED).is_none());
        }
    }
}
