//! Examples and property tests for the types that parse user input.

mod code;
mod destination;
mod host;
mod link;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

/// The seed is fixed, so every run tests the same cases.
fn seeded_config() -> Config {
    Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Mostly text that resembles a URL, a code or a host, and sometimes arbitrary text.
fn tricky_text() -> impl Strategy<Value = String> {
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
    let joined_pieces = prop::collection::vec(pieces, 0..6).prop_map(|pieces| pieces.concat());
    prop_oneof![4 => joined_pieces, 1 => any::<String>()]
}
