//! Metrics, and the deleting of expired links.

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{
    api_client::path_of,
    backend::Backend,
    eventually, now,
    server::{API, ROOT, SendRequest, Server},
};

on_every_store!(links_are_deleted_once_they_have_been_expired_for_long);

async fn links_are_deleted_once_they_have_been_expired_for_long(backend: Backend) {
    let first_node = Server::on(&backend);
    let tenant = first_node.tenant("acme").await;
    let ended = |days: i64| json!({"expires_at": now() - jiff::SignedDuration::from_hours(24 * days)});
    let recent = tenant.link(ended(29)).await;
    let lasting = tenant.link(json!({})).await;
    let old = join_all((0..20).map(|_| tenant.link(ended(31)))).await;
    // The nodes start only now, so that their first scan finds every link. The next scan may be minutes away.
    let nodes = [(); 2].map(|()| Server::on_with(&backend, &[("DELETE_EXPIRED_AFTER", "30")]));
    eventually(async || tenant.get("/workspace").await.json()["links"]["used"].clone(), 2).await;
    tenant.get(&path_of(&old[0])).await.expect(404);
    for (link, status) in [(&old[0], 404), (&recent, 410), (&lasting, 302)] {
        eventually(async || nodes[1].status_of(link).await, status).await;
    }
    nodes[1].shorten(json!({"long_url": "example.com", "code": old[0]["code"]})).await.expect(409);
}

#[tokio::test]
async fn metrics_need_their_token_and_count_what_happens() {
    Server::start(&[]).get(ROOT, "/metrics").bearer_auth("").reply().await.expect(404);
    let backend = Backend::redis();
    let server = Server::on_with(&backend, &[("METRICS_TOKEN", "secret")]);
    server.get(ROOT, "/metrics").reply().await.expect(401);
    server.get(ROOT, "/metrics").bearer_auth("secre").reply().await.expect(401);
    let home = server.tenant("acme").await.own_host();
    server.get(&home, "/metrics").bearer_auth("secret").reply().await.expect(404);
    let value = async |name: &str| {
        let page = server.get(API, "/metrics").bearer_auth("secret").reply().await.expect(200).text;
        let prefix = format!("waypost_{name} ");
        page.lines()
            .find_map(|line| line.strip_prefix(&prefix))
            .unwrap_or_else(|| panic!("{page}"))
            .parse::<u64>()
            .unwrap()
    };

    let code = server.code_for("https://example.com/").await;
    server.visit(&code).await.expect(302);
    eventually(async || server.clicks(&code).await, Some(1)).await;
    server.visit("").await.expect(200);
    let hits = value(r#"cache_hits_total{cache="memory"}"#).await;
    assert_eq!(value("store_errors_total").await, 0);
    backend.nodes()[0].child.signal(Signal::SIGKILL);
    for _ in 0..4 {
        server.visit(&code).await.expect(302);
    }
    server.visit("cold").await.expect(503);
    for (name, expected) in [
        (r#"requests_total{kind="visit",status="302"}"#, 5),
        (r#"requests_total{kind="visit",status="503"}"#, 1),
        (r#"requests_total{kind="page",status="200"}"#, 1),
        (r#"requests_total{kind="operator",status="401"}"#, 2),
        (r#"request_duration_seconds_bucket{kind="visit",le="+Inf"}"#, 7),
        (r#"cache_hits_total{cache="memory"}"#, hits + 4),
        ("clicks_waiting", 4),
        ("click_details_given_up_total", 0),
    ] {
        eventually(async || value(name).await, expected).await;
    }
    assert!(value("store_errors_total").await > 0);
}
