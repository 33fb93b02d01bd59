//! Carrying a visit's query along to the destination.

use std::collections::HashSet;

use bytes::Bytes;
use percent_encoding::{AsciiSet, percent_decode, percent_encode};

/// A query there would be part of the number or the message.
const WITHOUT_QUERY: [&[u8]; 3] = [b"mailto:", b"tel:", b"sms:"];

/// Adds the visit's pairs, untouched, after the destination's own and before its fragment.
/// A key that the destination has keeps its value, and our QR codes' bare `qr` is left out.
pub fn forward(location: &Bytes, query: &str) -> Bytes {
    if matches!(query, "" | "qr") || WITHOUT_QUERY.iter().any(|scheme| location.starts_with(scheme)) {
        return location.clone();
    }
    let (address, fragment) =
        location.split_at(location.iter().position(|byte| *byte == b'#').unwrap_or(location.len()));
    let own_query = address.iter().position(|byte| *byte == b'?').map(|mark| &address[mark + 1..]);
    let own_keys: HashSet<_> = pairs(own_query.unwrap_or_default()).map(key).collect();

    let mut separator = match own_query {
        None => "?",
        Some([] | [.., b'&']) => "",
        Some(_) => "&",
    };
    let mut joined = address.to_vec();
    for pair in pairs(query.as_bytes()).filter(|pair| *pair != b"qr" && !own_keys.contains(&key(pair))) {
        // Only bytes outside ASCII are escaped, which no browser sends.
        joined.extend(
            [separator].into_iter().chain(percent_encode(pair, &AsciiSet::EMPTY)).flat_map(str::bytes),
        );
        separator = "&";
    }
    joined.extend(fragment);
    joined.into()
}

fn pairs(query: &[u8]) -> impl Iterator<Item = &[u8]> {
    query.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty())
}

/// As the destination's server will read it, so that `%72ef` cannot override `ref`.
fn key(pair: &[u8]) -> Vec<u8> {
    let spaced: Vec<_> = pair
        .iter()
        .take_while(|byte| **byte != b'=')
        .map(|byte| if *byte == b'+' { b' ' } else { *byte })
        .collect();
    percent_decode(&spaced).collect()
}
