//! The rate limit on anonymous writes, and the size limit on bodies.

use serde_json::json;

use crate::support::server::{API, ROOT, SendRequest, Server};

const URL: &str = "https://example.com/";

/// Shortens a URL with these `X-Forwarded-For` lines, and returns the response's status.
async fn shorten_through_proxies(server: &Server, forwarded_for: &[&str]) -> u16 {
    let mut request = server.post(API, "/shorten").json(&json!({"long_url": URL}));
    for line in forwarded_for {
        request = request.header("X-Forwarded-For", *line);
    }
    request.reply().await.status
}

#[tokio::test]
async fn one_rate_limit_covers_the_form_and_the_api_but_not_reads() {
    let server = Server::start(&[("RATE_LIMIT_ANONYMOUS", "2")]);
    let code = server.code_for(URL).await;
    server.post(ROOT, "/").form(&[("url", URL)]).reply().await.expect(303);

    assert_eq!(shorten_through_proxies(&server, &["203.0.113.1"]).await, 429, "no proxy is trusted");
    let page = server.post(ROOT, "/").form(&[("url", "example.com/kept")]).reply().await.expect(429);
    assert!(page.text.contains("example.com/kept") && page.text.contains("2 a minute"));
    assert!((1..=30).contains(&page.header("Retry-After").parse::<u32>().unwrap()));
    server.visit(&code).await.expect(302);
    assert!(server.clicks(&code).await.is_some());
}

#[tokio::test]
async fn the_clients_address_is_read_from_the_end_of_x_forwarded_for() {
    let server = Server::start(&[("RATE_LIMIT_ANONYMOUS", "1"), ("TRUSTED_PROXY_HOPS", "2")]);
    for (lines, status) in [
        (&["203.0.113.1, 10.0.0.1"][..], 200),
        (&["forged, 203.0.113.1:4711, 10.0.0.2"], 429),
        (&["198.51.100.1", "::ffff:203.0.113.1", "10.0.0.1"], 429),
        (&["203.0.113.1, 203.0.113.2", "10.0.0.1"], 200),
        (&["2001:db8:0:1::1, 10.0.0.1"], 200),
        (&["2001:db8:0:1:ffff::2, 10.0.0.1"], 429),
        (&["2001:db8:0:2::1, 10.0.0.1"], 200),
        // If the header has too few addresses or a malformed one, the connection's address is used.
        (&["198.51.100.2"], 200),
        (&["nonsense, 10.0.0.1"], 429),
    ] {
        assert_eq!(shorten_through_proxies(&server, lines).await, status, "{lines:?}");
    }
}

#[tokio::test]
async fn a_body_may_reach_the_size_limit_but_not_exceed_it() {
    let server = Server::start(&[]);
    let json = json!({"long_url": URL}).to_string();
    let padded = json.clone() + &" ".repeat(256 * 1024 - json.len());
    server.post(API, "/shorten").body(padded.clone()).reply().await.expect(200);

    let chunks = format!("{:x}\r\n{padded}\r\n1\r\n \r\n0\r\n\r\n", padded.len());
    let chunked =
        format!("POST /shorten HTTP/1.1\r\nHost: {API}\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}");
    let head = server.raw(chunked.as_bytes()).await;
    assert!(head.starts_with("HTTP/1.1 413") && head.contains("256 KiB"), "{head}");
}

#[tokio::test]
async fn a_too_large_content_length_is_refused_before_the_body_is_sent() {
    let server = Server::start(&[]);
    for path in ["/", "/v1/shorten", "/v1/burst"] {
        let request = format!("POST {path} HTTP/1.1\r\nHost: {ROOT}\r\nContent-Length: 9000000000\r\n\r\n");
        assert!(server.raw(request.as_bytes()).await.starts_with("HTTP/1.1 413"), "{path}");
    }
}
