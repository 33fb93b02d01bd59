//! Waypost writes the same Redis keys as ufus.

use futures_util::future::join_all;
use serde_json::json;

use crate::support::{eventually, redis::Redis, server::Server};

const URL: &str = "https://example.com/keys";
const URL_INDEX_KEY: &str = "ufus:url:7d28cd2500ce761cf1b06063df14d142";

fn start_on_redis() -> (Redis, Server) {
    let redis = Redis::start(&[]);
    let server = Server::start(&[("REDIS_URL", &redis.url())]);
    (redis, server)
}

#[tokio::test]
async fn a_new_link_writes_the_counter_the_url_index_and_a_hash() {
    let (redis, server) = start_on_redis();
    let code = server.code_for(URL).await;
    server.visit(&code).await.expect(302);
    assert_eq!(redis.run(&format!("GET ufus:counter\nGET {URL_INDEX_KEY}")), format!("1\n{code}"));
    eventually(
        async || redis.run(&format!("HMGET ufus:hash:{code} url hash clicks")),
        format!("{URL}\n{code}\n1"),
    )
    .await;
}

#[tokio::test]
async fn the_losers_of_a_race_leave_no_link_behind() {
    let (redis, server) = start_on_redis();
    let codes = join_all((0..24).map(|_| server.code_for(URL))).await;
    assert_eq!(redis.run("KEYS ufus:hash:*"), format!("ufus:hash:{}", codes[0]));
}

#[tokio::test]
async fn a_wrong_code_in_the_url_index_is_replaced() {
    let (redis, server) = start_on_redis();
    let expiring = server.shorten(json!({"long_url": URL, "expires_in": 60})).await.field("hash");
    for wrong_code in [server.code_for("https://example.com/other").await, expiring, "gone".to_owned()] {
        redis.run(&format!("SET {URL_INDEX_KEY} {wrong_code}"));
        let codes = join_all((0..8).map(|_| server.code_for(URL))).await;
        assert!(codes.iter().all(|code| *code == codes[0] && *code != wrong_code), "{codes:?}");
        assert_eq!(server.visit(&codes[0]).await.redirect(), (302, URL));
    }
}

#[tokio::test]
async fn a_damaged_link_does_not_lose_the_clicks_of_other_links() {
    let (redis, server) = start_on_redis();
    redis.run(&format!("HSET ufus:hash:broken url {URL} hash broken clicks many"));
    server.shorten_with_code("intact", URL).await;
    server.visit("broken").await.expect(302);
    server.visit("intact").await.expect(302);
    eventually(async || server.clicks("intact").await, Some(1)).await;
}

#[tokio::test]
async fn every_key_starts_with_the_prefix() {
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
