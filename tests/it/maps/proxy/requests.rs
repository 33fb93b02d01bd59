//! Which server and which path a request is forwarded to.

use serde_json::json;

use super::{DOMAIN_ROUTE, ProxiedSite};
use crate::{
    maps::{SHOP, Shop, header},
    support::{backend::Backend, eventually, mock_http::MockHttp, server::Server},
};

#[tokio::test]
async fn only_an_entity_rewrites_the_path_and_no_path_reaches_another_server() {
    let server = Server::start(&[]);
    let site = ProxiedSite::on(&server).await;
    for (sent, arrived) in [
        ("GET /BLUE-hat?b=%41+&a&b", "GET /show/hat?b=%41+&a&b"),
        ("DELETE /blue-hat/", "DELETE /show/hat"),
        ("PROPFIND /a/../b/%2e%2E//c%2fd?", "PROPFIND /a/../b/%2e%2E//c%2fd?"),
        ("GET //other.example/a", "GET //other.example/a"),
        ("GET /@other.example", "GET /@other.example"),
        ("GET http://other.example/a", "GET /a"),
        ("GET /", "GET /"),
        ("GET /app/login", "GET /app/login"),
        ("GET /robots.txt", "GET /robots.txt"),
    ] {
        let (request_head, response_head) = site.exchange(sent, "418 Teapot", &[]).await;
        assert!(request_head.starts_with(&format!("{arrived} HTTP/1.1\r\n")), "{sent}: {request_head}");
        assert_eq!(
            (header(&request_head, "host"), &response_head[9..12]),
            (vec![&*site.address], "418"),
            "{sent}"
        );
    }

    site.exchange("GET /lost?a=1", "404 Not Found", &[]).await;
    eventually(async || site.shop.misses().await, ["/lost 1"]).await;
    site.shop.0.patch(DOMAIN_ROUTE, json!({"preserve_host": true})).await.expect(200);
    assert_eq!(header(&site.exchange("GET /", "200 OK", &[]).await.0, "host"), [SHOP]);
}

#[tokio::test]
async fn a_workspace_may_use_a_private_origin_only_if_the_operator_allows_it() {
    let backend = Backend::sqlite();
    let forbidden = MockHttp::start();
    let allowed = MockHttp::responding_with("127.0.0.2", "200 OK");
    let server = Server::on_with(&backend, &[("OUTBOUND_ALLOW", "127.0.0.2")]);
    let shop = Shop::on(&server).await;
    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        let origin = format!("http://{host}:{}", forbidden.address.port());
        let refusal = shop.0.patch(DOMAIN_ROUTE, json!({"origin": origin})).await.expect(422).field("detail");
        assert!(refusal.contains("private address"), "{host}: {refusal}");
    }
    shop.0.patch(DOMAIN_ROUTE, json!({"origin": allowed.url()})).await.expect(200);
    eventually(async || shop.visit("/").await, "200").await;

    // A node without `OUTBOUND_ALLOW` refuses the saved origin, because each connection is checked too.
    let strict_server = Server::on(&backend);
    let requests_before = allowed.bodies().len();
    assert!(
        strict_server.raw(b"GET / HTTP/1.1\r\nHost: shop.example\r\n\r\n").await.starts_with("HTTP/1.1 502")
    );
    assert_eq!((allowed.bodies().len(), forbidden.bodies().len()), (requests_before, 0));
}
