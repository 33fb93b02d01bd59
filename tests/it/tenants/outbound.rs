//! `CHECK_DESTINATIONS` and its guard. Every request here is aimed at a mock on loopback.

use serde_json::json;
use waypost::support::outbound::Guard;

use crate::support::{child::free_port, mock_http::MockHttp, server::Server};

async fn status(server: &Server, url: &str) -> u16 {
    server.shorten(json!({"long_url": url})).await.status
}

/// Only compares addresses; nothing is sent.
#[test]
fn only_public_addresses_and_the_operators_ranges_are_allowed() {
    let guard = Guard::new(&["10.1.0.0/16".parse().unwrap()]);
    for (addresses, is_allowed) in [
        (&["1.2.3.4", "172.32.0.1", "2600::1", "::ffff:1.2.3.4", "10.1.2.3"][..], true),
        (
            &[
                "0.0.0.0",
                "10.2.0.1",
                "100.64.0.1",
                "127.0.0.1",
                "169.254.0.1",
                "172.31.0.1",
                "192.168.0.1",
                "224.0.0.1",
                "255.255.255.255",
            ],
            false,
        ),
        (
            &[
                "::",
                "::1",
                "::ffff:127.0.0.1",
                "64:ff9b::a00:1",
                "2002:a00:1::",
                "2001::1",
                "fd00::1",
                "fe80::1",
                "ff02::1",
            ],
            false,
        ),
    ] {
        for address in addresses {
            assert_eq!(guard.allows(address.parse().unwrap()), is_allowed, "{address}");
        }
    }
}

#[tokio::test]
async fn loopback_is_not_reached_in_any_spelling_or_through_a_proxy() {
    let site = MockHttp::start();
    let server = Server::start(&[("CHECK_DESTINATIONS", "true"), ("http_proxy", &site.url())]);
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        assert_eq!(status(&server, &format!("http://{host}:{}/", site.address.port())).await, 400, "{host}");
    }
    assert_eq!(site.bodies().len(), 0);
}

#[tokio::test]
async fn a_destination_must_answer_and_may_redirect_only_within_the_guard() {
    let server = Server::start(&[("CHECK_DESTINATIONS", "true"), ("OUTBOUND_ALLOW", "127.0.0.2")]);
    let allowed = MockHttp::answering("127.0.0.2", "405 Method Not Allowed");
    let forbidden = MockHttp::start();
    let redirect = |to: &str| MockHttp::answering("127.0.0.2", &format!("302 Found\r\nLocation: {to}")).url();
    let closed = format!("http://127.0.0.2:{}/", free_port());
    for (url, expected) in [
        (allowed.url(), 200),
        (redirect(&allowed.url()), 200),
        ("mailto:a@example.com".to_owned(), 200),
        (closed.clone(), 400),
        (redirect(&forbidden.url()), 400),
        (redirect(&format!("http://localhost:{}/", forbidden.address.port())), 400),
        (redirect("/again"), 400),
    ] {
        assert_eq!(status(&server, &url).await, expected, "{url}");
    }
    assert_eq!((allowed.bodies().len(), forbidden.bodies().len()), (2, 0));
    server.tenant("acme").await.link(json!({"url": closed})).await;
}
