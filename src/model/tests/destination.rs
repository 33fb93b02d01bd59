use proptest::prelude::*;

use super::{seeded_config, tricky_text};
use crate::model::{Destination, DestinationError, Location, Schemes};

fn destination(text: &str) -> Result<Destination, DestinationError> {
    Destination::parse(text, &Schemes::default())
}

fn location_of(stored: &str) -> Option<String> {
    String::from_utf8(Location::of(stored)?.text.to_vec()).ok()
}

#[test]
fn a_destination_is_stored_as_typed_and_sent_as_a_browser_reads_it() {
    for (typed, stored, location) in [
        (" \thttps://example.com\r\n", "https://example.com", "https://example.com/"),
        ("example.com:8080/a", "http://example.com:8080/a", "http://example.com:8080/a"),
        (
            "example.com?next=http://b",
            "http://example.com?next=http://b",
            "http://example.com/?next=http://b",
        ),
        ("10.0.0.1/a b", "http://10.0.0.1/a b", "http://10.0.0.1/a%20b"),
        ("HTTP://Bücher.example/é", "HTTP://Bücher.example/é", "http://xn--bcher-kva.example/%C3%A9"),
        ("http://[::1]:81/", "http://[::1]:81/", "http://[::1]:81/"),
        ("\u{feff}example.com/a\u{200b}", "http://example.com/a", "http://example.com/a"),
        ("tel:5551234", "tel:5551234", "tel:5551234"),
        ("mailto:a.b@example.com", "mailto:a.b@example.com", "mailto:a.b@example.com"),
    ] {
        assert_eq!(destination(typed).unwrap().text(), stored);
        assert_eq!(location_of(stored).unwrap(), location);
    }
}

#[test]
fn a_refused_destination_says_why() {
    for (typed, cause) in [
        ("  ", "Enter a URL"),
        ("hello", "not a URL"),
        ("hello.", "not a URL"),
        ("see example.com", "not a URL"),
        ("/a.html", "not a URL"),
        ("mailto:", "not a URL"),
        ("3.14", "not a URL"),
        ("localhost:8080/a", "Begin it with http://"),
        ("https://https://example.com", "second https://"),
        ("https://example,com", "comma"),
        ("https://", "empty host"),
        ("https://example.com:99999/", "invalid port"),
        ("JavaScript:alert(1)", "'javascript:'"),
        ("spotify:track:1", "'spotify:'"),
        ("java\tscript:alert(1)", "control character"),
        ("\u{1}https://example.com/", "control character"),
        ("https://example.com/\u{85}x", "control character"),
        ("https://example.com/\u{fffd}", "UTF-8"),
    ] {
        let message = destination(typed).unwrap_err().to_string();
        assert!(message.contains(cause), "{typed:?}: {message}");
    }
}

#[test]
fn a_destination_may_reach_the_length_limit_but_not_exceed_it() {
    let longest = format!("{:x<16384}", "https://example.com/");
    assert!(destination(&format!(" {longest} ")).is_ok());
    assert_eq!(destination(&format!("{longest}x")), Err(DestinationError::TooLong));
}

#[test]
fn extra_schemes_never_include_the_dangerous_ones() {
    let schemes = Schemes::with_extra(["Spotify", "com.example.app"]).unwrap();
    for url in ["spotify:track:1", "com.example.app://open", "com.example.app:/open"] {
        assert_eq!(Destination::parse(url, &schemes).unwrap().text(), url);
    }
    for name in ["javascript", "DATA", "vbscript", "file", "blob", "zoom://"] {
        assert!(Schemes::with_extra([name]).is_err(), "{name}");
    }
}

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn an_accepted_destination_is_stable_and_safe_in_a_header(text in tricky_text()) {
        if let Ok(parsed) = destination(&text) {
            prop_assert_eq!(&destination(parsed.text()).unwrap(), &parsed);
            let location = location_of(parsed.text()).unwrap();
            prop_assert!(location.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            let schemes = ["http:", "https:", "ftp:", "mailto:", "tel:", "sms:"];
            prop_assert!(schemes.iter().any(|scheme| location.starts_with(scheme)));
        }
    }

    #[test]
    fn an_ordinary_url_comes_out_byte_for_byte(
        url in r"https://[a-w]{1,9}\.example(/([a-zA-Z0-9+,;=@_~-]|%[346-9][0-9a-fA-F]){1,6}){1,3}\?([a-z\[\]+=&:/]|%[0-9a-fA-F]{2}){0,20}(#[a-z/?=&]{0,8})?"
    ) {
        prop_assert_eq!(location_of(destination(&url).unwrap().text()).unwrap(), url);
    }
}
