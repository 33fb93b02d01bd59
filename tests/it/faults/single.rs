//! A single Redis server, PostgreSQL and SQLite.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::load::Load;
use crate::support::{backend::Backend, eventually, postgres::Postgres, redis::Redis, server::Server};

#[tokio::test]
async fn redis_is_killed() {
    let mut redis = Redis::start(&["--appendfsync", "always"]);
    let load = Load::on(&[("REDIS_URL", redis.url())]).await;
    load.assert_survives_outage(
        &mut redis,
        async |redis| _ = redis.child.stop(Signal::SIGKILL),
        async |redis| redis.restart(),
    )
    .await;
}

#[tokio::test]
async fn redis_is_frozen() {
    let mut redis = Redis::start(&[]);
    let signal = |signal| async move |redis: &mut Redis| redis.child.signal(signal);
    let load = Load::on(&[("REDIS_URL", redis.url())]).await;
    load.assert_survives_outage(&mut redis, signal(Signal::SIGSTOP), signal(Signal::SIGCONT)).await;
}

#[tokio::test]
async fn postgres_is_killed() {
    let mut postgres = Postgres::start();
    let load = Load::on(&[("DATABASE_URL", postgres.url())]).await;
    let kill = async |postgres: &mut Postgres| _ = postgres.child.stop(Signal::SIGQUIT);
    load.assert_survives_outage(&mut postgres, kill, async |postgres| postgres.restart()).await;
}

#[tokio::test]
async fn postgres_is_frozen() {
    let mut postgres = Postgres::start();
    let signal = |signal| async move |postgres: &mut Postgres| postgres.signal_all(signal);
    let load = Load::on(&[("DATABASE_URL", postgres.url())]).await;
    load.assert_survives_outage(&mut postgres, signal(Signal::SIGSTOP), signal(Signal::SIGCONT)).await;
}

const CLICK_BATCHES_TO_LOSE: u32 = 6;

/// The state of the relay, a TCP proxy between a node and Redis. All of its connections share it.
#[derive(Default)]
struct RelayState {
    is_losing_replies: AtomicBool,
    other_scripts: AtomicU32,
    lost_click_batches: AtomicU32,
}

impl RelayState {
    /// The relay loses the reply to each batch of clicks, and to every seventh call of another script.
    fn should_lose_reply(&self, request: &str) -> bool {
        if !self.is_losing_replies.load(Ordering::Relaxed) || !request.contains("EVALSHA") {
            return false;
        }
        if !request.contains(":batch:") {
            return self.other_scripts.fetch_add(1, Ordering::Relaxed).is_multiple_of(7);
        }
        // The relay itself stops losing replies, because a node could log a longer period as several outages.
        if self.lost_click_batches.fetch_add(1, Ordering::Relaxed) + 1 >= CLICK_BATCHES_TO_LOSE {
            self.is_losing_replies.store(false, Ordering::Relaxed);
        }
        true
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn redis_applies_writes_whose_replies_never_arrive() {
    let redis = Redis::start(&[]);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relay_url = format!("redis://{}", listener.local_addr().unwrap());
    let redis_port = redis.port;
    let state = Arc::new(RelayState::default());
    let state_for_relay = Arc::clone(&state);
    tokio::spawn(async move {
        while let Ok((node, _)) = listener.accept().await {
            tokio::spawn(relay(node, redis_port, Arc::clone(&state_for_relay)));
        }
    });
    let load = Load::on(&[("REDIS_URL", relay_url)]).await;
    load.during(async {
        state.is_losing_replies.store(true, Ordering::Relaxed);
        eventually(async || state.lost_click_batches.load(Ordering::Relaxed) >= CLICK_BATCHES_TO_LOSE, true)
            .await;
    })
    .await;
    load.assert_nothing_lost().await;
}

/// Forwards one connection between a node and Redis. To lose a reply, it closes the connection when the reply
/// arrives.
async fn relay(mut node: TcpStream, redis_port: u16, state: Arc<RelayState>) -> std::io::Result<()> {
    let mut redis = TcpStream::connect(("127.0.0.1", redis_port)).await?;
    let mut request = vec![0; 1 << 16];
    let mut reply = vec![0; 1 << 16];
    let mut loses_next_reply = false;
    loop {
        tokio::select! {
            Ok(length @ 1..) = node.read(&mut request) => {
                loses_next_reply |= state.should_lose_reply(&String::from_utf8_lossy(&request[..length]));
                redis.write_all(&request[..length]).await?;
            }
            Ok(length @ 1..) = redis.read(&mut reply) => {
                if loses_next_reply {
                    return Ok(());
                }
                node.write_all(&reply[..length]).await?;
            }
            else => return Ok(()),
        }
    }
}

#[tokio::test]
async fn a_full_disk_under_sqlite_refuses_links_and_damages_nothing() {
    let mut server = Server::start(&[]);
    let limit_file_size = |server: &Server, bytes: &str| {
        let mut prlimit = Command::new("prlimit");
        prlimit.arg(format!("--pid={}", server.child.pid())).arg(format!("--fsize={bytes}:"));
        assert!(prlimit.status().unwrap().success());
    };
    limit_file_size(&server, "400000");
    let mut created = Vec::new();
    let refusal = loop {
        let url = format!("https://example.com/{}/{}", created.len(), "x".repeat(8000));
        match server.shorten(json!({"long_url": url})).await {
            reply if reply.status == 200 => created.push((reply.field("hash"), url)),
            reply => break reply,
        }
        assert!(created.len() < 100);
    };
    assert!(refusal.expect(503).header("X-Error").contains("full"));
    assert!(server.child.output().contains("disk"), "{}", server.child.output());
    for (code, url) in &created {
        assert_eq!(server.visit(code).await.redirect(), (302, url.as_str()));
    }
    limit_file_size(&server, "unlimited");
    server.code_for("https://example.com/after").await;
    assert!(server.child.stop(Signal::SIGTERM).success());
    let restarted = Server::start(&[("DATA_DIR", server.folder.path().join("data").to_str().unwrap())]);
    for (code, _) in &created {
        assert_eq!(restarted.clicks(code).await, Some(1));
    }
}

#[tokio::test]
async fn a_damaged_link_is_logged_and_does_not_affect_other_links() {
    let backend = Backend::sqlite();
    let server = Server::on(&backend);
    let codes = (0..40).map(|n| format!("c{n}")).collect::<Vec<_>>();
    join_all(codes.iter().map(|code| server.shorten_with_code(code, "https://example.com/"))).await;
    backend.write("UPDATE links SET details = '{' WHERE code = 'c20'", "").await;
    let statuses = join_all(codes.iter().map(async |code| server.visit(code).await.status)).await;
    assert_eq!(statuses, [&[302; 20][..], &[503], &[302; 19]].concat());
    assert!(server.child.output().contains("'c20'"));
}
