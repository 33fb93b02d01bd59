//! What a `User-Agent` tells.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::model::Os;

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
pub fn is_bot(agent: &[u8]) -> bool {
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
pub fn system(agent: &[u8]) -> Option<Os> {
    // In this order, because Android says Linux, and iOS says "like Mac OS X".
    const MARKS: [(&str, Option<Os>); 9] = [
        ("Windows", Some(Os::Windows)),
        ("Android", Some(Os::Android)),
        ("iPhone", Some(Os::Ios)),
        ("iPad", Some(Os::Ios)),
        ("iPod", Some(Os::Ios)),
        ("Macintosh", Some(Os::Macos)),
        ("CrOS", None),
        ("Linux", Some(Os::Linux)),
        ("iOS", Some(Os::Ios)),
    ];
    let agent = String::from_utf8_lossy(agent);
    MARKS.into_iter().find(|(mark, _)| agent.contains(mark))?.1
}
