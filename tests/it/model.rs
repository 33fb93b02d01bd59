//! Destinations, codes and hosts: examples, then seeded properties.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use url::Url;
use waypost::model::{
    Alphabet, Code, CodeError, Destination, DestinationError, Host, LinkHandle, LinkId, Location, Origin,
    Schemes, Site, Sites,
};
use waypost::tenants::Directory;

use crate::support::fake_store::FakeStore;

fn destination(text: &str) -> Result<Destination, DestinationError> {
    Destination::parse(text, &Schemes::default())
}

fn location_of(stored: &str) -> Option<String> {
    String::from_utf8(Location::of(stored)?.text.to_vec()).ok()
}

fn site(host: &str) -> Site {
    let sites =
        Sites::new(Origin::parse("https://sho.example").ok(), &[Host::parse("bücher.example").unwrap()]);
    Directory::new(FakeStore::with([]), sites).site(host)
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
fn a_destination_may_fill_the_limit_but_not_pass_it() {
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

#[test]
fn numbers_become_codes_in_either_alphabet() {
    for (number, base58, base62) in
        [(0, "1", "a"), (57, "Z", "5"), (125, "3a", "cb"), (195_112, "2111", "YU8")]
    {
        assert_eq!(Code::from_number(number, Alphabet::Base58).as_str(), base58);
        assert_eq!(Code::from_number(number, Alphabet::Base62).as_str(), base62);
    }
}

#[test]
fn custom_codes_take_any_script_and_emoji() {
    let scotland = "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}";
    for code in [
        "a-b_c.d~e/f",
        ".a",
        "हिन्दी",
        "日本語",
        "می\u{200c}خواهم",
        "👩🏽‍💻",
        "❤️",
        "1️⃣",
        "🇨🇭",
        scotland,
        &"é".repeat(128),
    ] {
        assert_eq!(Code::parse(code).unwrap().as_str(), code);
    }
    assert_eq!(Code::parse(&"e\u{301}".repeat(128)).unwrap().as_str(), "é".repeat(128));
}

#[test]
fn a_refused_code_says_why() {
    for (code, error) in [
        ("", CodeError::Length),
        (&"x".repeat(129), CodeError::Length),
        ("/a", CodeError::Segment),
        ("a/", CodeError::Segment),
        ("a//b", CodeError::Segment),
        ("a/../b", CodeError::Segment),
        ("a.", CodeError::TrailingDot),
    ] {
        assert_eq!(Code::parse(code), Err(error), "{code}");
    }
    for bad in " \u{a0}\n\0?#%+\\*:,{\u{202e}\u{200b}\u{200d}\u{3164}€".chars() {
        assert_eq!(Code::parse(&format!("a{bad}b")), Err(CodeError::Character(bad)));
    }
    assert_eq!(Code::parse("\u{fe0f}"), Err(CodeError::Character('\u{fe0f}')));
}

#[test]
fn the_root_keeps_its_own_first_segments() {
    let is_free = |code| Code::parse(code).unwrap().check_free_on_root().is_ok();
    assert!(["apple", "my/app", "v10"].into_iter().all(is_free));
    assert!(
        !["app", "App/x", "v1/x", "robots.txt", ".well-known/x", "LOGIN", "api"].into_iter().any(is_free)
    );
}

#[test]
fn a_path_is_tried_exactly_and_then_forgivingly() {
    for (path, codes) in [
        ("sale", &["sale"][..]),
        ("SALE/).", &["SALE", "sale"]),
        ("Cafe%CC%81", &["Café", "café"]),
        ("docs%2Fstart", &["docs/start"]),
        ("%2541", &[]),
        ("%FF", &[]),
        ("...", &[]),
    ] {
        assert_eq!(Code::candidates_for_path(path).iter().map(Code::as_str).collect::<Vec<_>>(), codes);
    }
}

#[test]
fn each_host_has_its_site() {
    for (host, expected) in [
        ("SHO.Example.:443", Site::Root),
        ("api.sho.example:3000", Site::Api),
        ("www.sho.example", Site::Www),
        ("xn--bcher-kva.example", Site::Alias),
        ("BÜCHER.example", Site::Alias),
        ("acme.sho.example", Site::Unknown),
        ("sho.example.evil.example", Site::Unknown),
        ("sho.example..", Site::Unknown),
        ("sho.example:x", Site::Unknown),
        ("[::1]:3000", Site::Unknown),
        ("", Site::Unknown),
    ] {
        assert_eq!(site(host), expected, "{host}");
    }
}

#[test]
fn another_port_of_a_machine_is_another_service() {
    let sites = Sites::new(None, &[]);
    let root = sites.root("127.0.0.1:3000", Site::Root, false);
    let is_ours = |url| sites.leads_to_root(&Url::parse(url).unwrap(), &root);
    assert!(
        ["http://127.0.0.1:3000/a", "http://localhost:3000/a", "http://[::1]:3000/a"]
            .into_iter()
            .all(is_ours)
    );
    assert!(
        !["http://127.0.0.1:8080/a", "http://localhost/a", "http://10.0.0.1:3000/a"].into_iter().any(is_ours)
    );
}

/// Text that is nearly a URL, a code or a host, and text that is anything at all.
fn awkward() -> impl Strategy<Value = String> {
    let pieces = prop::sample::select(vec![
        "http://",
        "https:",
        "javascript:",
        "mailto:",
        "example.com",
        "Sale",
        "İ",
        "ß",
        "e\u{301}",
        "🎉",
        "\u{200d}",
        "xn--",
        "[::1]",
        "80",
        ".",
        "..",
        "/",
        "\\",
        ":",
        "@",
        "?",
        "#",
        "%",
        "%41",
        "+",
        " ",
        "\t",
        "\r\n",
        "\0",
        ")",
    ]);
    prop_oneof![4 => prop::collection::vec(pieces, 0..6).prop_map(|pieces| pieces.concat()), 1 => any::<String>()]
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_accepted_destination_is_stable_and_safe_in_a_header(text in awkward()) {
        if let Ok(parsed) = destination(&text) {
            prop_assert_eq!(&destination(parsed.text()).unwrap(), &parsed);
            let location = location_of(parsed.text()).unwrap();
            prop_assert!(location.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            prop_assert!(["http:", "https:", "ftp:", "mailto:", "tel:", "sms:"].iter().any(|scheme| location.starts_with(scheme)));
        }
    }

    #[test]
    fn an_ordinary_url_comes_out_byte_for_byte(
        url in r"https://[a-w]{1,9}\.example(/([a-zA-Z0-9+,;=@_~-]|%[346-9][0-9a-fA-F]){1,6}){1,3}\?([a-z\[\]+=&:/]|%[0-9a-fA-F]{2}){0,20}(#[a-z/?=&]{0,8})?"
    ) {
        prop_assert_eq!(location_of(destination(&url).unwrap().text()).unwrap(), url);
    }

    #[test]
    fn an_accepted_code_is_found_again_by_its_short_url(text in awkward(), trailer in "[/.,;:!)]{0,3}") {
        prop_assert!(Code::candidates_for_path(&text).len() <= 2);
        if let Ok(code) = Code::parse(&text) {
            let url = Url::parse(&(Origin::parse("https://sho.example").unwrap().short_url(&code) + &trailer)).unwrap();
            prop_assert_eq!(&Code::candidates_for_path(&url.path()[1..])[0], &code);
        }
    }

    #[test]
    fn a_generated_code_holds_its_counter(counter in 1..u64::MAX) {
        let code = Code::generate(counter, Alphabet::Base58);
        let bytes = bs58::decode(code.as_str()).with_alphabet(bs58::Alphabet::FLICKR).into_vec().unwrap();
        let number = bytes.iter().fold(0, |number, byte| number << 8 | u128::from(*byte));
        prop_assert_eq!(number / 195_112, u128::from(counter));
        prop_assert_eq!(Code::parse(code.as_str()), Ok(code));
    }

    #[test]
    fn a_links_id_is_read_back_and_other_text_is_no_id(position: u64, id in 1..i64::MAX, text in "lk_[1-9a-zA-Z]{0,30}") {
        let handle = LinkHandle { position, id: LinkId(id) };
        prop_assert_eq!(LinkHandle::parse(&handle.to_string()), Some(handle));
        prop_assert!(LinkHandle::parse(&text).is_none_or(|handle| handle.to_string() == text));
    }

    #[test]
    fn a_host_is_the_same_in_any_spelling(name in "[a-w][a-z0-9üéж]{0,8}\\.[a-z]{2,5}", dot in "\\.?", port: u16) {
        let host = Host::parse(&name).unwrap();
        prop_assert_eq!(Host::parse(&format!("{}{dot}:{port}", name.to_uppercase())), Ok(host));
    }

    #[test]
    fn any_host_header_gives_a_root_that_is_only_an_address(text in awkward()) {
        if let Ok(host) = Host::parse(&text) {
            prop_assert_eq!(Host::parse(host.as_str()), Ok(host));
        }
        let root = Sites::new(None, &[]).root(&text, Site::Root, false);
        prop_assert_eq!(Origin::parse(&root.to_string()), Ok(root));
        prop_assert_eq!(site(&text), Site::Unknown);
    }
}
