//! Sample `User-Agent` headers, and the forwarding of a visit's query to the destination.

use bytes::Bytes;
use waypost::model::forward;

pub const WINDOWS: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36";
pub const IPHONE: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148";
pub const CHAT_PREVIEW: &str = "Slackbot-LinkExpanding 1.0";

#[test]
fn the_visits_query_is_appended_unchanged_and_never_overrides_the_destinations() {
    for (location, query, expected) in [
        ("https://e.example/p", "a=1%2B2&a=3+4&flag&x[]=", "https://e.example/p?a=1%2B2&a=3+4&flag&x[]="),
        ("https://e.example/?ref=me#a?b", "ref=you&%72ef=you&b=2", "https://e.example/?ref=me&b=2#a?b"),
        ("https://e.example/?a+b", "a%20b=1", "https://e.example/?a+b"),
        ("https://e.example/?", "a=1", "https://e.example/?a=1"),
        ("https://e.example/#top", "qr&&qr=2", "https://e.example/?qr=2#top"),
        ("https://e.example/", "qr&", "https://e.example/"),
        ("https://e.example/", "é", "https://e.example/?%C3%A9"),
        ("tel:123", "a=1", "tel:123"),
    ] {
        assert_eq!(forward(&Bytes::from_static(location.as_bytes()), query), expected);
    }
}
