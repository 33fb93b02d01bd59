use proptest::prelude::*;
use url::Url;

use super::{seeded_config, tricky_text};
use crate::model::{Alphabet, Code, CodeError, Origin};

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
    let flag_of_scotland = "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}";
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
        flag_of_scotland,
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
    for forbidden in " \u{a0}\n\0?#%+\\*:,{\u{202e}\u{200b}\u{200d}\u{3164}€".chars() {
        assert_eq!(Code::parse(&format!("a{forbidden}b")), Err(CodeError::Character(forbidden)));
    }
    assert_eq!(Code::parse("\u{fe0f}"), Err(CodeError::Character('\u{fe0f}')));
}

#[test]
fn the_root_domain_reserves_the_first_segments_of_its_routes() {
    let is_free = |code| Code::parse(code).unwrap().check_free_on_root().is_ok();
    assert!(["apple", "my/app", "v10"].into_iter().all(is_free));
    assert!(
        !["app", "App/x", "v1/x", "robots.txt", ".well-known/x", "LOGIN", "api"].into_iter().any(is_free)
    );
}

#[test]
fn a_path_is_trimmed_and_tried_in_its_own_case_and_then_in_lower_case() {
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

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn an_accepted_code_is_found_again_by_its_short_url(
        text in tricky_text(),
        punctuation in "[/.,;:!)]{0,3}",
    ) {
        prop_assert!(Code::candidates_for_path(&text).len() <= 2);
        if let Ok(code) = Code::parse(&text) {
            let short_url = Origin::parse("https://sho.example").unwrap().short_url(&code);
            let url = Url::parse(&(short_url + &punctuation)).unwrap();
            prop_assert_eq!(&Code::candidates_for_path(&url.path()[1..])[0], &code);
        }
    }

    #[test]
    fn a_generated_code_contains_its_counter(counter in 1..u64::MAX) {
        let code = Code::generate(counter, Alphabet::Base58);
        let bytes = bs58::decode(code.as_str()).with_alphabet(bs58::Alphabet::FLICKR).into_vec().unwrap();
        let number = bytes.iter().fold(0, |number, byte| number << 8 | u128::from(*byte));
        prop_assert_eq!(number / 195_112, u128::from(counter));
        prop_assert_eq!(Code::parse(code.as_str()), Ok(code));
    }
}
