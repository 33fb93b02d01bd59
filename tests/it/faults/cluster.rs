use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::json;

use super::Load;
use crate::support::{
    backend::Backend,
    child::free_port,
    eventually,
    redis::{Certificate, Redis},
    server::{Ask, ROOT, Server},
};

fn slot(node: &Redis, key: &str) -> String {
    node.run(&format!("CLUSTER KEYSLOT {key}"))
}

/// Asks each node alone, without following its redirect.
fn owner(nodes: &[Redis], key: &str) -> usize {
    let slot = slot(&nodes[0], key);
    nodes.iter().position(|node| node.run(&format!("CLUSTER COUNTKEYSINSLOT {slot}")) != "0").unwrap()
}

/// The shard with the change feed fails, which every node keeps asking.
async fn outlives_a_shard(fail: impl Fn(&mut Redis), mend: impl Fn(&mut Redis)) {
    let mut backend = Backend::own_cluster();
    backend.nodes().iter().for_each(|node| _ = node.run("CONFIG SET appendfsync always"));
    let load = Load::on(&[backend.setting()]).await;
    let Backend::Redis(shards) = &mut backend else { unreachable!() };
    let dead = owner(shards, "ufus:changes");
    let mut cold = Vec::new();
    for n in 0..12 {
        load.nodes[0].name(&format!("cold{n}"), "https://example.com/").await;
        cold.push(if owner(shards, &format!("ufus:hash:cold{n}")) == dead { 503 } else { 302 });
    }
    assert!(cold.contains(&503) && cold.contains(&302));
    load.during(async {
        fail(&mut shards[dead]);
        load.until_ready(503).await;
        let visits = (0..12).map(async |n| load.nodes[1].visit(&format!("cold{n}")).await.status);
        assert_eq!(join_all(visits).await, cold);
        mend(&mut shards[dead]);
        load.until_ready(200).await;
    })
    .await;
    load.check(None).await;
}

#[tokio::test]
async fn a_shard_is_killed() {
    outlives_a_shard(|shard| _ = shard.child.stop(Signal::SIGKILL), Redis::restart).await;
}

#[tokio::test]
async fn a_shard_is_frozen() {
    outlives_a_shard(
        |shard| shard.child.signal(Signal::SIGSTOP),
        |shard| shard.child.signal(Signal::SIGCONT),
    )
    .await;
}

#[tokio::test]
async fn slots_move_and_no_request_fails() {
    let backend = Backend::own_cluster();
    let load = Load::on(&[backend.setting()]).await;
    let shards = backend.nodes();
    let id = |place: usize| shards[place].run("CLUSTER MYID");
    let link_key = |link: &serde_json::Value| format!("ufus:hash:{}", link["code"].as_str().unwrap());
    let keys = ["ufus:counter".to_owned(), "ufus:changes".to_owned(), link_key(&load.warm[0])];
    load.during(async {
        for key in keys {
            let from = owner(shards, &key);
            let slot = slot(&shards[0], &key);
            let to = (from + 1) % 3;
            shards[to].run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from)));
            shards[from].run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to)));
            let keys = shards[from].run(&format!("CLUSTER GETKEYSINSLOT {slot} 1000")).replace('\n', " ");
            assert_eq!(
                shards[from].run(&format!("MIGRATE 127.0.0.1 {} \"\" 0 5000 KEYS {keys}", shards[to].port)),
                "OK"
            );
            // Meanwhile the old owner answers ASK.
            load.until_made(6).await;
            for place in [to, from, (to + 1) % 3] {
                assert_eq!(shards[place].run(&format!("CLUSTER SETSLOT {slot} NODE {}", id(to))), "OK");
            }
        }
    })
    .await;
    assert_eq!(load.refused.get(), 0, "{}", load.nodes[0].child.output());
    load.check(None).await;
}

#[tokio::test]
async fn a_replica_takes_over_from_a_frozen_primary() {
    let backend = Backend::own_cluster();
    let shards = backend.nodes();
    let mut replica = Redis::start(&["--cluster-enabled", "yes", "--cluster-port", &free_port().to_string()]);
    let server = Server::on(&backend);
    let code = server.code_for("https://example.com/").await;
    let primary = &shards[owner(shards, "ufus:counter")];
    primary.run("CONFIG SET repl-diskless-sync-delay 0");
    let bus = primary.run("CONFIG GET cluster-port").replace("cluster-port\n", "");
    replica.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", primary.port));
    let id = primary.run("CLUSTER MYID");
    eventually(async || replica.run(&format!("CLUSTER REPLICATE {id}")), "OK").await;
    replica.child.wait_for_line("sync: Finished with success");
    let knows_all = |node: &Redis| {
        let nodes = node.run("CLUSTER NODES");
        nodes.matches("master -").count() == 3 && nodes.contains(&format!("slave {id}"))
    };
    eventually(async || shards.iter().chain([&replica]).all(knows_all), true).await;

    primary.wait_for_replica("SET {ufus:counter}mark 1");
    primary.child.signal(Signal::SIGSTOP);
    assert_eq!(replica.run("CLUSTER FAILOVER TAKEOVER"), "OK");
    eventually(async || server.shorten(json!({"long_url": "https://example.com/after"})).await.status, 200)
        .await;
    assert_eq!(server.code_for("https://example.com/").await, code);
}

#[tokio::test]
async fn it_takes_tls_and_a_password() {
    let certificate = Certificate::new();
    let node = || {
        let bus = free_port().to_string();
        Redis::start_with_tls(
            &certificate,
            &[
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                &bus,
                "--tls-cluster",
                "yes",
                "--requirepass",
                "p",
            ],
        )
    };
    let shards = Redis::join([node(), node(), node()].into(), &["--tls", "--insecure", "-a", "p"]);
    let url = format!("rediss+cluster://:p@{}", shards[0].address());
    let server = Server::start(&[("REDIS_URL", &url), ("REDIS_TLS_VERIFY", "false")]);
    for n in 0..10 {
        let code = server.code_for(&format!("https://example.com/{n}")).await;
        server.get(ROOT, &format!("/{code}")).reply().await.expect(302);
    }
}
