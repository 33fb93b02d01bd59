//! Redis as the cache of PostgreSQL.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{Load, start};
use crate::support::{
    eventually,
    postgres::{self, Postgres},
    redis::Redis,
    server::{Ask, Server},
    tenant::path_of,
};

fn both(postgres: &Postgres, redis: &Redis) -> [(&'static str, String); 2] {
    [("DATABASE_URL", postgres.url()), ("REDIS_URL", redis.url())]
}

async fn location(server: &Server, link: &Value) -> String {
    server.follow(link, "").reply().await.header("Location").to_owned()
}

#[tokio::test]
async fn losing_the_cache_fails_no_request() {
    let postgres = Postgres::start();
    let mut redis = Redis::start(&[]);
    let load = Load::on(&both(&postgres, &redis)).await;
    let visit_a_cold_link = async || {
        load.until_made(2).await;
        let (code, url) = load.made.borrow().last().cloned().unwrap();
        assert_eq!(load.nodes[1].visit(&code).await.redirect(), (302, url.as_str()));
        load.until_ready(200).await;
    };
    load.during(async {
        for command in ["FLUSHALL", "CONFIG SET maxmemory 1"] {
            redis.run(command);
            visit_a_cold_link().await;
        }
        for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
            redis.child.signal(signal);
            visit_a_cold_link().await;
        }
        redis.child.wait_for_exit();
        redis.restart();
        redis.run("FLUSHALL");
        let is_filled_again = async || {
            visit_a_cold_link().await;
            redis.run("DBSIZE") != "0"
        };
        eventually(is_filled_again, true).await;
        redis.child.stop(Signal::SIGKILL);
    })
    .await;
    assert_eq!(load.refused.get(), 0);
    load.check(None).await;
}

#[tokio::test]
async fn the_cache_answers_but_never_with_a_link_from_before_a_change() {
    let mut postgres = Postgres::start();
    let redis = Redis::start(&[]);
    let settings = both(&postgres, &redis);
    let writer = start(&settings);
    let follower = start(&settings);
    let tenant = writer.tenant("acme").await;
    let mut links = Vec::new();
    for _ in 0..3 {
        links.push(tenant.link(json!({"url": "https://example.com/old"})).await);
        location(&writer, links.last().unwrap()).await;
    }
    // A node that finds the cache slow leaves it unfilled, and does not load that link again.
    let fill = async || {
        let node = start(&settings);
        for link in &links {
            location(&node, link).await;
        }
        redis.run("DBSIZE")
    };
    eventually(fill, "3").await;
    let entry = |key: &str| format!("SET {key} '{}'\n", redis.run(&format!("GET {key}")));
    let old_entries: String = redis.run("KEYS *").lines().map(entry).collect();

    tenant.patch(&path_of(&links[0]), json!({"url": "https://example.com/new"})).await.expect(200);
    tenant.delete(&path_of(&links[1])).await.expect(204);
    assert_eq!(location(&writer, &links[0]).await, "https://example.com/new");
    // A later change, so that the follower is past both.
    follower.until_served(&writer.tenant("later").await.home()).await;
    // As from a fill that raced the change, or in a cache that was away.
    for node in [follower, start(&settings)] {
        redis.run(&old_entries);
        assert_eq!(
            [location(&node, &links[0]).await, location(&node, &links[1]).await],
            ["https://example.com/new", ""]
        );
    }

    // Another database behind the same Redis.
    let other = Postgres::start();
    assert_eq!(start(&both(&other, &redis)).status_of(&links[2]).await, 404);

    let cold = start(&settings);
    postgres.child.stop(Signal::SIGQUIT);
    eventually(async || location(&cold, &links[2]).await, "https://example.com/old").await;

    // It comes back with another past under the same change numbers, as a lagging standby would.
    postgres.restart();
    postgres::execute(&postgres.url(), "UPDATE links SET url = 'https://example.com/kept'").await;
    assert_eq!(location(&start(&settings), &links[2]).await, "https://example.com/kept");
}

#[tokio::test]
async fn an_empty_database_starts_without_its_cache_once_it_has_seen_it() {
    let postgres = Postgres::start();
    let mut redis = Redis::start(&[]);
    let settings = both(&postgres, &redis);
    redis.child.stop(Signal::SIGKILL);
    assert!(
        Server::refusal(&[("DATABASE_URL", &settings[0].1), ("REDIS_URL", &settings[1].1)])
            .contains("REDIS_URL")
    );
    redis.restart();
    drop(start(&settings));
    redis.child.stop(Signal::SIGKILL);
    start(&settings).code_for("https://example.com/").await;
}
