//! The public pages in real Chromium.

use fantoccini::key::Key;
use serde_json::json;

use crate::support::{
    browser::{Browser, DESKTOP, Device},
    eventually,
    mock_http::MockHttp,
    server::Server,
};

/// Starts a server, and opens its landing page in a browser.
async fn open(device: Device, settings: &[(&str, &str)]) -> (Server, Browser) {
    let server = Server::start(&[&[("BASE_URL", "")], settings].concat());
    let browser = Browser::start(device).await;
    browser.goto(&server.url("/")).await.unwrap();
    (server, browser)
}

/// Types into the focused field, as someone who has just opened the page does.
async fn shorten(browser: &Browser, url: &str) -> String {
    browser.press(&format!("{url}{}", Key::Enter)).await;
    browser.text("#short-url").await
}

#[tokio::test]
async fn a_url_becomes_a_link_that_works_and_counts_with_and_without_script() {
    for script in [true, false] {
        let (server, browser) = open(Device { script, ..DESKTOP }, &[]).await;
        let destination = format!("http://shop.example:{}/robots.txt", server.port);
        let short_url = shorten(&browser, &destination).await;
        assert!(short_url.starts_with(&server.url("/")), "{short_url}");
        assert_eq!(browser.element("#copy").await.is_displayed().await.unwrap(), script);
        assert!(browser.element(".qr svg").await.is_displayed().await.unwrap());
        assert_eq!(browser.text("#clicks").await, "0 clicks");

        browser.click("#short-url").await;
        eventually(async || browser.current_url().await.unwrap().to_string(), destination.as_str()).await;
        let preview = async || {
            browser.goto(&format!("{short_url}+")).await.unwrap();
            browser.text("#clicks").await
        };
        eventually(preview, "1 click").await;
        assert_eq!(browser.text(".address").await, destination);
    }
}

#[tokio::test]
async fn copy_fills_the_clipboard_also_on_plain_http() {
    let (server, browser) = open(DESKTOP, &[]).await;
    for host in ["127.0.0.1", "plain.example"] {
        browser.goto(&format!("http://{host}:{}/", server.port)).await.unwrap();
        let short_url = shorten(&browser, "example.com/copied").await;
        let button = browser.element("#copy:focus").await;
        // The button's caption changes back after two seconds, so an observer records it.
        let watch = "new MutationObserver(() => (window.firstCaption ??= document.querySelector('#copy').innerText.trim()))
            .observe(document.querySelector('#copy'), {childList: true, subtree: true})";
        browser.evaluate(watch).await;
        button.send_keys(&Key::Enter).await.unwrap();
        eventually(async || browser.evaluate("window.firstCaption").await, "Copied").await;
        browser.element("#url").await.send_keys(&format!("{}v", Key::Control)).await.unwrap();
        assert_eq!(browser.value("#url").await, short_url);
    }
}

#[tokio::test]
async fn an_error_appears_beside_its_field_and_the_form_keeps_what_was_typed() {
    let (server, browser) = open(Device { script: false, ..DESKTOP }, &[]).await;
    server.shorten_with_code("sale", "https://example.com/first").await;
    browser.press("example.com/second").await;
    browser.click("summary").await;
    browser.element("#code").await.send_keys("sale").await.unwrap();
    browser.element("#expires_in").await.select_by_label("In 1 day").await.unwrap();
    browser.click("#shorten").await;

    assert!(browser.text("#code-problem").await.contains("taken"));
    let typed =
        [browser.value("#url").await, browser.value("#code:focus").await, browser.value("#expires_in").await];
    assert_eq!(typed, ["example.com/second", "sale", "86400"]);
    assert_eq!(shorten(&browser, &format!("{}-2", Key::End)).await, server.url("/sale-2"));
    assert!(browser.text(".facts").await.contains("Expires"));
}

#[tokio::test]
async fn every_page_is_styled_in_both_themes_and_fits_360_pixels() {
    for (dark, background) in [(false, "rgb(248, 250, 249)"), (true, "rgb(10, 16, 14)")] {
        let (server, browser) = open(Device { dark, width: 360, ..DESKTOP }, &[]).await;
        let code = "w".repeat(128);
        let long = json!({"long_url": format!("https://example.com/{}", "w".repeat(900)), "code": code, "expires_in": 600});
        server.post("localhost", "/v1/shorten").json(&long).send().await.unwrap().error_for_status().unwrap();

        for path in ["/".to_owned(), format!("/?link={code}"), format!("/{code}+"), "/missing".to_owned()] {
            browser.goto(&server.url(&path)).await.unwrap();
            browser.evaluate("document.querySelector('details')?.toggleAttribute('open')").await;
            assert_eq!(
                browser.evaluate("getComputedStyle(document.body).backgroundColor").await,
                background,
                "{path}"
            );
            let overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth";
            assert_eq!(
                browser.evaluate(&format!("[innerWidth, {overflow}]")).await,
                json!([360, 0]),
                "{path}"
            );
        }
    }
}

#[tokio::test]
async fn an_error_in_our_script_reaches_sentry() {
    let sentry = MockHttp::start();
    let (_server, browser) = open(DESKTOP, &[("SENTRY_DSN", &sentry.dsn())]).await;
    shorten(&browser, "example.com/private").await;
    browser.evaluate("navigator.clipboard.writeText = document.execCommand = null").await;
    browser.click("#copy").await;

    eventually(async || sentry.count("execCommand is not a function"), 1).await;
    assert_eq!(
        [sentry.count("/static/page.js"), sentry.count("private"), sentry.count("127.0.0.1")],
        [1, 0, 0]
    );
}

#[tokio::test]
async fn a_double_click_submits_the_form_once() {
    let (_server, browser) = open(DESKTOP, &[]).await;
    let submit = "document.forms[0].dispatchEvent(new Event('submit', {cancelable: true}))";
    assert_eq!(browser.evaluate(&format!("[{submit}, {submit}]")).await, json!([true, false]));
}

#[tokio::test]
async fn the_right_password_redirects_to_a_destination_on_another_host() {
    let (server, browser) = open(Device { script: false, width: 360, ..DESKTOP }, &[]).await;
    let acme = server.tenant("acme").await;
    acme.add_domain("go.acme.example").await;
    let destination = format!("http://shop.example:{}/robots.txt", server.port);
    let link =
        json!({"url": destination, "domain": "go.acme.example", "code": "plans", "password": "sesam öffne"});
    acme.link(link).await;

    browser.goto(&format!("http://go.acme.example:{}/plans?from=mail", server.port)).await.unwrap();
    browser.press(&format!("wrong{}", Key::Enter)).await;
    assert!(browser.text("#password-problem").await.contains("not right"));
    browser.press(&format!("sesam o\u{308}ffne{}", Key::Enter)).await;
    eventually(async || browser.current_url().await.unwrap().to_string(), format!("{destination}?from=mail"))
        .await;
}

#[tokio::test]
async fn the_api_can_be_tried_on_its_page_which_loads_nothing_from_elsewhere() {
    let (server, browser) = open(DESKTOP, &[]).await;
    let acme = server.tenant("acme").await;
    browser.click("a[href='/app/api']").await;
    browser.click("button.authorize").await;
    browser
        .element(".auth-container input")
        .await
        .send_keys(&format!("{}{}", acme.key, Key::Enter))
        .await
        .unwrap();
    browser.click(".btn-done").await;
    for button in ["#operations-Links-create_link .opblock-summary-control", ".try-out__btn", ".execute"] {
        browser.click(button).await;
    }
    assert_eq!(browser.text(".live-responses-table tbody .response-col_status").await, "201");
    let origins =
        "[...new Set(performance.getEntriesByType('resource').map((entry) => new URL(entry.name).origin))]";
    assert_eq!(browser.evaluate(origins).await, json!([server.url("")]));
}
