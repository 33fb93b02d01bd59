//! Waypost writes the keys of ufus.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{eventually, redis::Redis, server::Server};

const URL: &str = "https://example.com/keys";
const INDEX: &str = "ufus:url:7d28cd2500ce761cf1b06063df14d142";

fn serve() -> (Redis, Server) {
    let redis = Redis::start(&[]);
    let server = Server::start(&[("REDIS_URL", &redis.url())]);
    (redis, server)
}

#[tokio::test]
async fn a_link_has_the_counter_the_index_and_the_hash() {
    let (redis, server) = serve();
    let code = server.code_for(URL).await;
    server.visit(&code).await.expect(302);
    assert_eq!(redis.run(&format!("GET ufus:counter\nGET {INDEX}")), format!("1\n{code}"));
    eventually(
        async || redis.run(&format!("HMGET ufus:hash:{code} url hash clicks")),
        format!("{URL}\n{code}\n1"),
    )
    .await;
}

#[tokio::test]
async fn the_losers_of_a_race_leave_no_link_behind() {
    let (redis, server) = serve();
    let codes = join_all((0..24).map(|_| server.code_for(URL))).await;
    assert_eq!(redis.run("KEYS ufus:hash:*"), format!("ufus:hash:{}", codes[0]));
}

#[tokio::test]
async fn an_index_entry_that_misleads_is_replaced() {
    let (redis, server) = serve();
    let expiring = server.shorten(json!({"long_url": URL, "expires_in": 60})).await.field("hash");
    for misleading in [server.code_for("https://example.com/other").await, expiring, "gone".to_owned()] {
        redis.run(&format!("SET {INDEX} {misleading}"));
        let codes = join_all((0..8).map(|_| server.code_for(URL))).await;
        assert!(codes.iter().all(|code| *code == codes[0] && *code != misleading), "{codes:?}");
        assert_eq!(server.visit(&codes[0]).await.redirect(), (302, URL));
    }
}

#[tokio::test]
async fn a_damaged_link_costs_the_others_no_click() {
    let (redis, server) = serve();
    redis.run(&format!("HSET ufus:hash:broken url {URL} hash broken clicks many"));
    server.name("whole", URL).await;
    server.visit("broken").await.expect(302);
    server.visit("whole").await.expect(302);
    eventually(async || server.clicks("whole").await, Some(1)).await;
}

#[tokio::test]
async fn the_prefix_covers_every_key() {
    let redis = Redis::start(&[]);
    let [one, other] = ["one:", "other:"]
        .map(|prefix| Server::start(&[("REDIS_URL", &redis.url()), ("KEY_PREFIX", prefix)]));
    let code = one.code_for(URL).await;
    one.visit(&code).await.expect(302);
    eventually(async || one.clicks(&code).await, Some(1)).await;
    other.visit(&code).await.expect(404);
    one.tenant("acme").await.link(json!({"max_clicks": 1, "code": "once"})).await;
    one.visit("once").await.expect(302);

    let keys = redis.run("KEYS *");
    assert!(keys.lines().all(|key| key.starts_with("one:") || key.starts_with("other:")), "{keys}");
    assert!(!keys.contains("other:hash") && !keys.contains("other:counter"), "{keys}");
    for kind in ["batch", "changes", "click", "counter", "hash", "order", "records", "url"] {
        assert!(keys.contains(&format!("one:{kind}")), "the test made no {kind} key");
    }
}
