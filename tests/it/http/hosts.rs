//! Which routes each host serves.

use reqwest::Method;
use serde_json::json;

use crate::support::server::{API, ROOT, SendRequest, Server};

const URL: &str = "https://example.com/";
const ALIAS: &str = "xn--bcher-kva.example";

#[tokio::test]
async fn only_the_host_header_selects_the_site() {
    let server = Server::start(&[("ROOT_ALIASES", "old.example, Bücher.example")]);
    server.shorten_with_code("sale", URL).await;
    for (host, path, expected) in [
        ("SHO.Example.:443", "/sale", (302, URL)),
        (ALIAS, "/sale", (302, URL)),
        (ALIAS, "/sale+", (200, "")),
        (ALIAS, "/nothing", (404, "")),
        (ALIAS, "/v1/burst/sale", (200, "")),
        (ALIAS, "/?link=sale", (301, "https://sho.example/?link=sale")),
        (ALIAS, "/app/links", (301, "https://sho.example/app/links")),
        ("www.sho.example", "/sale?a=%20", (301, "https://sho.example/sale?a=%20")),
        ("www.sho.example", "//evil.example", (301, "https://sho.example//evil.example")),
        (API, "/sale", (404, "")),
        ("acme.sho.example", "/sale", (404, "")),
        ("other.example", "/sale", (404, "")),
        ("other.example", "/", (404, "")),
        ("other.example", "/v1/burst/sale", (404, "")),
    ] {
        let request =
            server.get(host, path).header("X-Forwarded-Host", ROOT).header("Forwarded", "host=sho.example");
        assert_eq!(request.reply().await.redirect(), expected, "{host}{path}");
    }
    let created = server.post(ALIAS, "/shorten").json(&json!({"longUrl": URL})).reply().await;
    assert!(created.field("shortUrl").starts_with("https://sho.example/"));
}

#[tokio::test]
async fn the_operators_routes_answer_on_every_host() {
    let server = Server::start(&[("ROOT_ALIASES", ALIAS)]);
    for host in [ROOT, API, "www.sho.example", ALIAS, "10.1.2.3:3000"] {
        for path in ["/healthz", "/readyz"] {
            server.get(host, path).reply().await.expect(200);
            server.request(Method::HEAD, host, path).reply().await.expect(200);
        }
        for (query, status) in [
            ("domain=API.sho.example", 200),
            ("domain=bücher.example", 200),
            ("domain=other.example", 404),
            ("", 404),
        ] {
            server.get(host, &format!("/v1/tls-check?{query}")).reply().await.expect(status);
        }
    }
}

#[tokio::test]
async fn without_a_base_url_short_urls_use_the_requests_host() {
    for (trusted_hops, host, root) in [
        ("0", "127.0.0.1:3000", "http://127.0.0.1:3000/"),
        ("0", "[::1]:3000", "http://[::1]:3000/"),
        ("0", "api.localhost:3000", "http://localhost:3000/"),
        ("1", "My-App.example", "https://my-app.example/"),
    ] {
        let server = Server::start(&[("BASE_URL", ""), ("TRUSTED_PROXY_HOPS", trusted_hops)]);
        let shorten = |url: &str| {
            server
                .post(host, "/v1/shorten")
                .header("X-Forwarded-Proto", "https")
                .json(&json!({"long_url": url}))
                .reply()
        };
        let created = shorten(URL).await;
        assert_eq!(created.field("short_url"), format!("{root}{}", created.field("hash")));
        shorten(&created.field("short_url")).await.expect(400);
        server.get("any.example", &format!("/{}", created.field("hash"))).reply().await.expect(302);
        server.get(host, "/v1/tls-check?domain=any.example").reply().await.expect(404);
    }
}

#[tokio::test]
async fn the_root_domain_serves_static_files_from_the_binary() {
    let server = Server::start(&[]);
    for (path, content_type) in
        [("robots.txt", "text/plain"), ("favicon.ico", "image/"), ("static/page.js", "text/javascript")]
    {
        assert!(server.visit(path).await.expect(200).header("Content-Type").starts_with(content_type));
    }
    let page = server.visit("").await.text;
    let versioned_path = page.split('"').find(|part| part.starts_with("/static/landing.css?")).unwrap();
    assert!(server.get(ROOT, versioned_path).reply().await.header("Cache-Control").contains("immutable"));
    assert!(!server.visit("static/landing.css?other").await.header("Cache-Control").contains("immutable"));
    for path in ["static/nothing.js", "app/nothing"] {
        assert!(server.visit(path).await.expect(404).text.contains("Page not found"));
    }
}
