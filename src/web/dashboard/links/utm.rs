//! The campaign tags in a destination's query. All else in the URL stays byte for byte.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::form_urlencoded;

pub(crate) const KEYS: [&str; 5] = ["utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content"];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The part before the query, the query's pairs, and the fragment with its `#`.
fn parts(url: &str) -> (&str, Vec<&str>, &str) {
    let (address, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
    match address.split_once('?') {
        Some((start, query)) => (start, query.split('&').collect(), fragment),
        None => (address, Vec::new(), fragment),
    }
}

/// A query there would be part of the number or the message.
pub(crate) fn takes_tags(url: &str) -> bool {
    !url.is_empty()
        && !["mailto:", "tel:", "sms:"].iter().any(|scheme| url.to_lowercase().starts_with(scheme))
}

pub(crate) fn value(url: &str, key: &str) -> Option<String> {
    let mut pairs = parts(url).1.into_iter().flat_map(|pair| form_urlencoded::parse(pair.as_bytes()));
    pairs.find(|(name, _)| name == key).map(|(_, value)| value.into_owned())
}

/// `None` takes the tag out.
pub(crate) fn set(url: &str, key: &str, value: Option<&str>) -> String {
    if !takes_tags(url) {
        return url.to_owned();
    }
    let (start, mut pairs, fragment) = parts(url);
    let pair = value.map(|value| format!("{key}={}", utf8_percent_encode(value, ESCAPED)));
    pairs.retain(|pair| !pair.is_empty() && pair.split('=').next() != Some(key));
    pairs.extend(pair.as_deref());
    format!("{start}{}{}{fragment}", if pairs.is_empty() { "" } else { "?" }, pairs.join("&"))
}

pub(crate) fn stripped(url: &str) -> String {
    KEYS.iter().fold(url.to_owned(), |url, key| set(&url, key, None))
}
