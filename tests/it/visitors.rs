//! What is read from a visitor's request.

use bytes::Bytes;
use waypost::{
    model::Os,
    model::forward,
    visits::{Agent, first_language},
};

pub const WINDOWS: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36";
pub const IPHONE: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148";
const ANDROID: &str = "Mozilla/5.0 (Linux; Android 12; CUBOT X50) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Mobile Safari/537.36";
const MAC: &str = "Mozilla/5.0 (Macintosh; Intel Mac OS X 14.5; rv:128.0) Gecko/20100101 Firefox/128.0";
const LINUX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0";
pub const CHAT_PREVIEW: &str = "Slackbot-LinkExpanding 1.0";

#[test]
fn browsers_apps_and_hand_tools_are_people() {
    let in_apps = [
        "Instagram 300.0.0",
        "[FBAN/FBIOS;FBAV/400.0]",
        "GSA/300.0",
        "LightSpeed [FBAN/Messenger]",
        "(Google/google; ruby)",
    ]
    .map(|app| format!("{IPHONE} {app}"));
    let others = [
        "Shop/2.1 (Linux; Android 14)",
        "curl/8.5.0",
        "Wget",
        "curl/7.19.7 (x86_64-redhat-linux-gnu) libcurl/7.19.7 NSS/3.27.1",
        "Wget/1.20 (linux-gnu)",
        "",
        "Opera/9.80 (J2ME/MIDP; Opera Mini/9)",
        "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1)",
    ];
    for agent in [WINDOWS, IPHONE, ANDROID, MAC, LINUX]
        .into_iter()
        .chain(others)
        .chain(in_apps.iter().map(String::as_str))
    {
        assert!(!Agent::of(agent.as_bytes()).is_bot, "{agent}");
    }
}

#[test]
fn crawlers_previews_and_libraries_are_bots() {
    let disguised = [
        "NewBot/1.0",
        "(compatible; Unheard/2.0)",
        "(+https://maker.example)",
        "team@maker.example",
        "HeadlessChrome/120",
        "Google-Safety",
    ];
    let disguised = disguised.map(|sign| format!("{WINDOWS} {sign}"));
    let open = [
        CHAT_PREVIEW,
        "WhatsApp/2.24 A",
        "facebookexternalhit/1.1",
        "python-requests/2.32",
        "Unheard/2.0",
        "Mozilla/5.0",
        "curl/8 Watcher/1",
    ];
    for agent in open.into_iter().chain(disguised.iter().map(String::as_str)) {
        assert!(Agent::of(agent.as_bytes()).is_bot, "{agent}");
    }
    assert!(Agent::of(b"\xff\xfe").is_bot);
}

#[test]
fn the_system_is_told_apart_from_those_it_claims_to_be_like() {
    let systems = [WINDOWS, IPHONE, ANDROID, MAC, LINUX, "curl/8"]
        .map(|agent| Agent::of(agent.as_bytes()).user_agent_info.system.os());
    assert_eq!(
        systems,
        [Some(Os::Windows), Some(Os::Ios), Some(Os::Android), Some(Os::Macos), Some(Os::Linux), None]
    );
}

#[test]
fn the_first_language_is_the_one_with_the_highest_weight() {
    for (header, first) in [
        ("de-CH, fr;q=0.9", Some("de-CH")),
        ("fr;q=0.5, de ; q=0.8, it;q=0.8", Some("de")),
        ("de;q=0, fr;q=0.1", Some("fr")),
        ("de;q=x, ;", None),
        ("", None),
    ] {
        assert_eq!(first_language(header), first, "{header}");
    }
}

#[test]
fn the_query_is_added_untouched_and_never_overrides() {
    for (location, query, joined) in [
        ("https://e.example/p", "a=1%2B2&a=3+4&flag&x[]=", "https://e.example/p?a=1%2B2&a=3+4&flag&x[]="),
        ("https://e.example/?ref=me#a?b", "ref=you&%72ef=you&b=2", "https://e.example/?ref=me&b=2#a?b"),
        ("https://e.example/?a+b", "a%20b=1", "https://e.example/?a+b"),
        ("https://e.example/?", "a=1", "https://e.example/?a=1"),
        ("https://e.example/#top", "qr&&qr=2", "https://e.example/?qr=2#top"),
        ("https://e.example/", "qr&", "https://e.example/"),
        ("https://e.example/", "é", "https://e.example/?%C3%A9"),
        ("tel:123", "a=1", "tel:123"),
    ] {
        assert_eq!(forward(&Bytes::from_static(location.as_bytes()), query), joined);
    }
}
