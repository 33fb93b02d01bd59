//! The names of devices, systems and browsers.

use waypost::visits::Agent;

pub const CHROME: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36";
pub const IPHONE: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 \
    (KHTML, like Gecko) Version/18.1 Mobile/15E148 Safari/604.1";

#[test]
fn a_user_agent_gives_its_device_system_and_browser() {
    let chromium = |device: &str, rest: &str| {
        format!("Mozilla/5.0 ({device}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 {rest}")
    };
    let firefox = |device: &str| format!("Mozilla/5.0 ({device}; rv:133.0) Gecko/20100101 Firefox/133.0");
    let on_iphone = |browser_token| IPHONE.replace("Version/18.1", browser_token);
    let android = "Linux; Android 10; K";
    let mac = "Macintosh; Intel Mac OS X 10_15_7";
    for (agent, expected) in [
        (CHROME.to_owned(), ["desktop", "Windows", "Chrome"]),
        (format!("{CHROME} Edg/131.0.0.0"), ["desktop", "Windows", "Edge"]),
        (chromium(mac, "Safari/537.36 OPR/115.0.0.0"), ["desktop", "macOS", "Opera"]),
        (chromium("X11; CrOS x86_64 14541.0.0", "Safari/537.36"), ["desktop", "ChromeOS", "Chrome"]),
        (chromium(android, "Mobile Safari/537.36"), ["mobile", "Android", "Chrome"]),
        (chromium(android, "Safari/537.36"), ["tablet", "Android", "Chrome"]),
        (
            chromium(android, "SamsungBrowser/27.0 Mobile Safari/537.36"),
            ["mobile", "Android", "Samsung Internet"],
        ),
        (
            chromium(android, "Mobile Safari/537.36 [FB_IAB/FB4A;FBAV/491.0;]"),
            ["mobile", "Android", "Facebook"],
        ),
        (chromium("Web0S; Linux/SmartTV", "Safari/537.36"), ["other", "Linux", "Chrome"]),
        (
            chromium("Windows NT 10.0; Xbox; Xbox One", "Safari/537.36 Edge/44.1"),
            ["other", "Windows", "Edge"],
        ),
        (firefox("X11; Ubuntu; Linux x86_64"), ["desktop", "Linux", "Firefox"]),
        (firefox("Android 14; Mobile"), ["mobile", "Android", "Firefox"]),
        (firefox("Android 14; Tablet"), ["tablet", "Android", "Firefox"]),
        (IPHONE.to_owned(), ["mobile", "iOS", "Safari"]),
        (IPHONE.replace("iPhone; CPU iPhone", "iPad; CPU"), ["tablet", "iOS", "Safari"]),
        (on_iphone("CriOS/131.0.6778.73"), ["mobile", "iOS", "Chrome"]),
        (on_iphone("FxiOS/133.0"), ["mobile", "iOS", "Firefox"]),
        (on_iphone("Instagram 359.0.0"), ["mobile", "iOS", "Instagram"]),
        (
            format!("Mozilla/5.0 ({mac}) AppleWebKit/605.1.15 Version/18.1 Safari/605.1.15"),
            ["desktop", "macOS", "Safari"],
        ),
        ("Dalvik/2.1.0 (Linux; U; Android 14; Pixel 8)".to_owned(), ["mobile", "Android", "unknown"]),
        ("curl/8.5.0".to_owned(), ["other", "unknown", "curl"]),
        (String::new(), ["other", "unknown", "unknown"]),
    ] {
        let info = Agent::of(agent.as_bytes()).user_agent_info;
        assert_eq!([info.device.name(), info.system.name(), info.browser], expected, "{agent}");
    }
}
