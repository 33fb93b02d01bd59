//! What a `User-Agent` tells.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use sha2::{Digest, Sha256};

use super::header_cache::HeaderCache;
use crate::stats::{Device, System, UNKNOWN, UserAgentInfo};

/// How programs describe themselves and browsers do not.
const SIGNS_OF_A_BOT: &str = r"
      # What it is or does. Cubot is a maker of phones.
      (?:^|[^u]|[^c]u)bots?(?:[^a-z]|$) | (?:^|[^a-z])bot | crawl | spider | scrap | slurp | fetch | archiv | index
    | harvest | extract | parser | finder | collector | downloader | feed | rss | proxy
    | preview | unfurl | embed(?:ly|[^d]) | thumb | screenshot | capture | render | externalhit | ^whatsapp/
    | monitor | uptime | pingdom | check(?:[^o]|$) | validat | verif | scan | audit | inspect | analy[sz] | synthetic
    | probe | research | survey | insight | optimi[sz] | (?:^|[^a-z])seo | seo(?:[^a-z]|$) | securityheaders
    | headless | phantom | selenium | puppeteer | playwright | cypress | lighthouse | (?:page|site)\ ?speed | metrix | ptst/
    | [-\ ]agent(?:[^:]|$) | -user(?:[^a-z]|$)
      # Office fetches a link itself before it opens a browser on it.
    | microsoft\ office | ms-?office
      # A library in place of a browser.
    | http | python | java/ | [^a-z]perl | php | ruby/ | node[./-]
      # An address, so that webmasters can find its owner.
    | www\. | [a-z0-9]@[a-z][a-z0-9-]*\. | [a-z0-9]{2}\.(?:com|org|net)(?:[/);,\ ]|$)
      # Google's own tools, as against its app and its phones.
    | google- | -google | google\ ?(?:other|favicon|page|web|image|docs|ads|search\ console)
";

/// A browser or an app names its engine or its device.
const SIGNS_OF_A_DEVICE: &str = r"
      ^mozilla/\d\.\d+\ ?[(\[] | webkit | gecko | msie | ^opera | browse | player
    | android | iphone | ipad | [^a-z]ios | cfnetwork | dalvik | midp | symbian | blackberry | windows\ nt | macintosh | x11
    | upnp | roku | tizen | playstation | nintendo | ^(?:lynx|e?links|w3m|dillo|netsurf|midori|ucweb|googleapp)[/\ ]
";

/// Most crawlers say `compatible`, and so did these.
const OLD_BROWSERS: &str = r"compatible;?\ ?(?:msie|konqueror|ibrowse|icab|opera|aweb|u;|netpositive|netfront|polaris|teleca|android)";

/// The tools that people follow a link with by hand.
const BY_HAND: &str = r"^(?:curl|wget|httpie|xh)(?:/\S+)?(?:\ \([a-z0-9_.-]+\))?(?:\ libcurl/.*)?$";

fn pattern(text: &str) -> Regex {
    let regex = RegexBuilder::new(text).unicode(false).case_insensitive(true).ignore_whitespace(true).build();
    regex.expect("the patterns are constants, and the tests build each")
}

/// Whether this is a crawler, a chat preview or another program. With no agent at all there is no
/// sign of one, so that counts as a person, like `curl`.
fn is_bot(agent: &[u8]) -> bool {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| pattern(SIGNS_OF_A_BOT));
    static SUSPECT: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{SIGNS_OF_A_BOT} | compatible")));
    static OLD: LazyLock<Regex> = LazyLock::new(|| pattern(OLD_BROWSERS));
    static DEVICE: LazyLock<Regex> = LazyLock::new(|| pattern(SIGNS_OF_A_DEVICE));
    static TOOL: LazyLock<Regex> = LazyLock::new(|| pattern(BY_HAND));

    if !DEVICE.is_match(agent) {
        return !agent.is_empty() && !TOOL.is_match(agent);
    }
    // One pass clears nearly every browser.
    SUSPECT.is_match(agent) && (SIGNS.is_match(agent) || !OLD.is_match(agent))
}

/// An iPad that asks for desktop pages says that it is a Mac, and is taken for one.
fn system(agent: &str) -> System {
    // In this order, because Android says Linux, and iOS says "like Mac OS X".
    const MARKS: [(&str, System); 9] = [
        ("Windows", System::Windows),
        ("Android", System::Android),
        ("iPhone", System::Ios),
        ("iPad", System::Ios),
        ("iPod", System::Ios),
        ("Macintosh", System::Macos),
        ("CrOS", System::ChromeOs),
        ("Linux", System::Linux),
        ("iOS", System::Ios),
    ];
    MARKS.into_iter().find(|(mark, _)| agent.contains(mark)).map_or(System::Unknown, |(_, system)| system)
}

fn device(agent: &str, system: System) -> Device {
    let says = |marks: &[&str]| marks.iter().any(|mark| agent.contains(mark));
    match system {
        _ if says(&["TV", "Xbox", "PlayStation", "Nintendo", "CrKey", "; AFT", "Quest"]) => Device::Other,
        _ if says(&["iPad", "Tablet;", "Kindle", "Silk/"]) => Device::Tablet,
        _ if says(&["Mobi", "Phone", "iPod", "Opera Mini"]) => Device::Mobile,
        // A browser on an Android phone says "Mobile". An app says neither.
        System::Android if says(&["Safari"]) => Device::Tablet,
        System::Android | System::Ios => Device::Mobile,
        System::Windows | System::Macos | System::Linux | System::ChromeOs => Device::Desktop,
        System::Unknown => Device::Other,
    }
}

fn browser(agent: &str) -> &'static str {
    // In this order, because nearly every browser also says Chrome or Safari.
    const MARKS: [(&str, &[&str]); 20] = [
        ("Instagram", &["Instagram"]),
        ("Facebook", &["FBAN/", "FBAV/", "FB_IAB"]),
        ("TikTok", &["musical_ly", "BytedanceWebview"]),
        ("LinkedIn", &["LinkedInApp"]),
        ("Snapchat", &["Snapchat"]),
        ("WeChat", &["MicroMessenger"]),
        ("Google app", &[" GSA/"]),
        ("Edge", &["Edg/", "Edge/", "EdgA/", "EdgiOS/"]),
        ("Opera", &["OPR/", "OPT/", "OPX/", "Opera"]),
        ("Samsung Internet", &["SamsungBrowser"]),
        ("Yandex", &["YaBrowser"]),
        ("UC Browser", &["UCBrowser"]),
        ("Vivaldi", &["Vivaldi"]),
        ("DuckDuckGo", &["DuckDuckGo", " Ddg/"]),
        ("Firefox", &["Firefox/", "FxiOS/"]),
        ("Chrome", &["Chrome/", "CriOS/", "Chromium/"]),
        ("Safari", &["Safari/"]),
        ("Internet Explorer", &["MSIE ", "Trident/"]),
        ("curl", &["curl/"]),
        ("Wget", &["Wget/"]),
    ];
    let found = MARKS.iter().find(|(_, marks)| marks.iter().any(|mark| agent.contains(mark)));
    found.map_or(UNKNOWN, |(name, _)| name)
}

#[derive(Clone, Copy, Debug)]
pub struct Agent {
    pub is_bot: bool,
    pub user_agent_info: UserAgentInfo,
    /// The same for the same text, on every node.
    pub digest: u64,
}

impl Agent {
    pub fn of(header: &[u8]) -> Self {
        thread_local!(static SEEN: HeaderCache<Agent> = HeaderCache::default());
        SEEN.with(|seen| seen.get(header, || Self::parse(header)))
    }

    fn parse(header: &[u8]) -> Self {
        let text = String::from_utf8_lossy(header);
        let system = system(&text);
        Self {
            is_bot: is_bot(header),
            user_agent_info: UserAgentInfo { device: device(&text, system), system, browser: browser(&text) },
            digest: Sha256::digest(header).first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes)),
        }
    }
}
