//! The paths of a URL map: how they are written, compared and sent.

use std::{borrow::Cow, fmt::Write};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;

const MAX_BYTES: usize = 2048;

/// What a request line or a `Location` cannot hold as it is. A browser takes `\` for `/`.
const UNSAFE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'\\').add(b'{').add(b'}');

/// A path on the same host, perhaps with a query and a fragment, as it was written.
#[derive(Clone, Copy, Debug)]
pub struct LocalUrl<'a>(&'a str);

impl<'a> LocalUrl<'a> {
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        let url = Self(text.trim());
        let is_dots = |segment: &str| matches!(&*decode(segment), "." | "..");
        match url.0.as_bytes() {
            // To a browser that is another host.
            [b'/', b'/' | b'\\', ..] => Err("must begin with one slash, not two"),
            [b'/', ..] if url.0.len() > MAX_BYTES => Err("is longer than the limit of 2,048 bytes"),
            [b'/', ..] if url.0.contains(char::is_control) => Err("cannot contain control characters"),
            [b'/', ..] if url.0.contains(char::REPLACEMENT_CHARACTER) => {
                Err("has a damaged character. Send it as UTF-8")
            }
            [b'/', ..] if url.path().split('/').any(is_dots) => Err("cannot have . or .. between slashes"),
            [b'/', ..] => Ok(url),
            _ => Err("must be a path that begins with a slash, such as /hats/blue"),
        }
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    pub fn path(self) -> &'a str {
        split(self.0).0
    }
}

/// The path and the query, without a fragment.
pub fn split(url: &str) -> (&str, &str) {
    let url = url.split_once('#').map_or(url, |(start, _)| start);
    url.split_once('?').unwrap_or((url, ""))
}

/// Fit for a request line or a header. Escapes that are there stay as they are.
pub fn escape(text: &str) -> Cow<'_, str> {
    match escape_bare_percents(text) {
        Cow::Borrowed(text) => utf8_percent_encode(text, UNSAFE).into(),
        Cow::Owned(text) => utf8_percent_encode(&text, UNSAFE).to_string().into(),
    }
}

/// Writes a `%` that starts no escape as `%25`, since many servers refuse it.
pub fn escape_bare_percents(text: &str) -> Cow<'_, str> {
    let mut escaped = Cow::from(text);
    for (at, _) in text.rmatch_indices('%') {
        let digits = text.as_bytes().get(at + 1..at + 3);
        if !digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)) {
            escaped.to_mut().insert_str(at + 1, "25");
        }
    }
    escaped
}

/// Percent-decodes into NFC. A slash, a control character and what is not UTF-8 stay escaped.
pub fn decode(path: &str) -> Cow<'_, str> {
    if path.bytes().all(|byte| byte.is_ascii() && byte != b'%') {
        return path.into();
    }
    let mut bytes = Vec::with_capacity(path.len());
    let mut rest = path.as_bytes();
    while let [first, after @ ..] = rest {
        let mut escaped = [0];
        let is_escape = *first == b'%'
            && after.get(..2).is_some_and(|digits| hex::decode_to_slice(digits, &mut escaped).is_ok());
        let is_decoded = is_escape && escaped[0] != b'/' && !escaped[0].is_ascii_control();
        bytes.push(if is_decoded { escaped[0] } else { *first });
        rest = if is_decoded { &after[2..] } else { after };
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.extend(chunk.valid().nfc());
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "%{byte:02X}"));
    }
    text.into()
}

/// Adds the form that paths are compared in: decoded, in lower case, with no slash at the end.
pub fn fold_onto(key: &mut String, path: &str) {
    let decoded = decode(path.strip_suffix('/').unwrap_or(path));
    let start = key.len();
    if decoded.is_ascii() {
        key.push_str(&decoded);
        key[start..].make_ascii_lowercase();
    } else {
        // Greek has two small sigmas, and one capital.
        key.extend(
            decoded
                .chars()
                .flat_map(char::to_lowercase)
                .map(|letter| if letter == 'ς' { 'σ' } else { letter }),
        );
    }
}
