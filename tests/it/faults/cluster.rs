//! A Redis Cluster.

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::json;

use super::load::Load;
use crate::support::{
    backend::Backend,
    child::free_port,
    eventually,
    redis::{Certificate, Redis},
    server::{ROOT, SendRequest, Server},
};

fn slot_of(node: &Redis, key: &str) -> String {
    node.run(&format!("CLUSTER KEYSLOT {key}"))
}

/// The index of the shard that stores the key. The command used here is never redirected to another shard.
fn shard_of(nodes: &[Redis], key: &str) -> usize {
    let slot = slot_of(&nodes[0], key);
    nodes.iter().position(|node| node.run(&format!("CLUSTER COUNTKEYSINSLOT {slot}")) != "0").unwrap()
}

/// Makes the shard with the change feed fail, because every node polls that shard.
async fn assert_survives_shard_outage(fail: impl Fn(&mut Redis), recover: impl Fn(&mut Redis)) {
    let mut backend = Backend::own_cluster();
    for shard in backend.nodes() {
        shard.run("CONFIG SET appendfsync always");
    }
    let load = Load::on(&[backend.setting()]).await;
    let Backend::Redis(shards) = &mut backend else { unreachable!() };
    let failing = shard_of(shards, "ufus:changes");
    let mut expected_statuses = Vec::new();
    for n in 0..12 {
        load.nodes[0].shorten_with_code(&format!("uncached{n}"), "https://example.com/").await;
        expected_statuses.push(if shard_of(shards, &format!("ufus:hash:uncached{n}")) == failing {
            503
        } else {
            302
        });
    }
    assert!(expected_statuses.contains(&503) && expected_statuses.contains(&302));
    load.during(async {
        fail(&mut shards[failing]);
        load.wait_for_readiness(503).await;
        let visits = (0..12).map(async |n| load.nodes[1].visit(&format!("uncached{n}")).await.status);
        assert_eq!(join_all(visits).await, expected_statuses);
        recover(&mut shards[failing]);
        load.wait_for_readiness(200).await;
    })
    .await;
    load.assert_nothing_lost().await;
}

#[tokio::test]
async fn a_shard_is_killed() {
    assert_survives_shard_outage(|shard| _ = shard.child.stop(Signal::SIGKILL), Redis::restart).await;
}

#[tokio::test]
async fn a_shard_is_frozen() {
    assert_survives_shard_outage(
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
    let node_id = |index: usize| shards[index].run("CLUSTER MYID");
    let link_key = |link: &serde_json::Value| format!("ufus:hash:{}", link["code"].as_str().unwrap());
    let keys = ["ufus:counter".to_owned(), "ufus:changes".to_owned(), link_key(&load.cached_links[0])];
    load.during(async {
        for key in keys {
            let from = shard_of(shards, &key);
            let slot = slot_of(&shards[0], &key);
            let to = (from + 1) % 3;
            shards[to].run(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", node_id(from)));
            shards[from].run(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", node_id(to)));
            let slot_keys =
                shards[from].run(&format!("CLUSTER GETKEYSINSLOT {slot} 1000")).replace('\n', " ");
            assert_eq!(
                shards[from]
                    .run(&format!("MIGRATE 127.0.0.1 {} \"\" 0 5000 KEYS {slot_keys}", shards[to].port)),
                "OK"
            );
            // Until the move is complete, the old shard responds with ASK redirections.
            load.wait_for_more_links(6).await;
            for index in [to, from, (to + 1) % 3] {
                assert_eq!(shards[index].run(&format!("CLUSTER SETSLOT {slot} NODE {}", node_id(to))), "OK");
            }
        }
    })
    .await;
    assert_eq!(load.refusals.get(), 0, "{}", load.nodes[0].child.output());
    load.assert_nothing_lost().await;
}

#[tokio::test]
async fn a_replica_takes_over_from_a_frozen_primary() {
    let backend = Backend::own_cluster();
    let shards = backend.nodes();
    let mut replica = Redis::start(&["--cluster-enabled", "yes", "--cluster-port", &free_port().to_string()]);
    let server = Server::on(&backend);
    let code = server.code_for("https://example.com/").await;
    let primary = &shards[shard_of(shards, "ufus:counter")];
    primary.run("CONFIG SET repl-diskless-sync-delay 0");
    let bus_port = primary.run("CONFIG GET cluster-port").replace("cluster-port\n", "");
    replica.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", primary.port));
    let primary_id = primary.run("CLUSTER MYID");
    eventually(async || replica.run(&format!("CLUSTER REPLICATE {primary_id}")), "OK").await;
    replica.child.wait_for_line("sync: Finished with success");
    let knows_every_node = |node: &Redis| {
        let nodes = node.run("CLUSTER NODES");
        nodes.matches("master -").count() == 3 && nodes.contains(&format!("slave {primary_id}"))
    };
    eventually(async || shards.iter().chain([&replica]).all(knows_every_node), true).await;

    primary.wait_for_replica("SET {ufus:counter}sync-marker 1");
    primary.child.signal(Signal::SIGSTOP);
    assert_eq!(replica.run("CLUSTER FAILOVER TAKEOVER"), "OK");
    eventually(async || server.shorten(json!({"long_url": "https://example.com/after"})).await.status, 200)
        .await;
    assert_eq!(server.code_for("https://example.com/").await, code);
}

#[tokio::test]
async fn a_cluster_works_with_tls_and_a_password() {
    let certificate = Certificate::new();
    let node = || {
        let bus_port = free_port().to_string();
        Redis::start_with_tls(
            &certificate,
            &[
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                &bus_port,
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
