//! `CHECK_DESTINATIONS` and its guard against private addresses. Every request goes to a mock on loopback.

use serde_json::json;

use crate::support::{child::free_port, mock_http::MockHttp, server::Server};

async fn shorten_status(server: &Server, url: &str) -> u16 {
    server.shorten(json!({"long_url": url})).await.status
}

#[tokio::test]
async fn loopback_is_not_reached_in_any_spelling_or_through_a_proxy() {
    let site = MockHttp::start();
    let server = Server::start(&[("CHECK_DESTINATIONS", "true"), ("http_proxy", &site.url())]);
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        assert_eq!(
            shorten_status(&server, &format!("http://{host}:{}/", site.address.port())).await,
            400,
            "{host}"
        );
    }
    assert_eq!(site.bodies().len(), 0);
}

#[tokio::test]
async fn a_destination_must_answer_and_may_redirect_only_to_allowed_addresses() {
    let server = Server::start(&[("CHECK_DESTINATIONS", "true"), ("OUTBOUND_ALLOW", "127.0.0.2")]);
    let allowed = MockHttp::responding_with("127.0.0.2", "405 Method Not Allowed");
    let forbidden = MockHttp::start();
    let redirect =
        |to: &str| MockHttp::responding_with("127.0.0.2", &format!("302 Found\r\nLocation: {to}")).url();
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
        assert_eq!(shorten_status(&server, &url).await, expected, "{url}");
    }
    assert_eq!((allowed.bodies().len(), forbidden.bodies().len()), (2, 0));
    server.tenant("acme").await.link(json!({"url": closed})).await;
}
