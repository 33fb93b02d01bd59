//! One Redis, PostgreSQL or SQLite.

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

use super::Load;
use crate::support::{backend::Backend, eventually, postgres::Postgres, redis::Redis, server::Server};

#[tokio::test]
async fn redis_is_killed() {
    let mut redis = Redis::start(&["--appendfsync", "always"]);
    let load = Load::on(&[("REDIS_URL", redis.url())]).await;
    load.survives(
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
    load.survives(&mut redis, signal(Signal::SIGSTOP), signal(Signal::SIGCONT)).await;
}

#[tokio::test]
async fn postgres_is_killed() {
    let mut postgres = Postgres::start();
    let load = Load::on(&[("DATABASE_URL", postgres.url())]).await;
    let kill = async |postgres: &mut Postgres| _ = postgres.child.stop(Signal::SIGQUIT);
    load.survives(&mut postgres, kill, async |postgres| postgres.restart()).await;
}

#[tokio::test]
async fn postgres_is_frozen() {
    let mut postgres = Postgres::start();
    let signal = |signal| async move |postgres: &mut Postgres| postgres.signal_all(signal);
    let load = Load::on(&[("DATABASE_URL", postgres.url())]).await;
    load.survives(&mut postgres, signal(Signal::SIGSTOP), signal(Signal::SIGCONT)).await;
}

const BATCHES_TO_LOSE: u32 = 6;

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn redis_applies_writes_whose_answers_never_arrive() {
    let redis = Redis::start(&[]);
    let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("redis://{}", front.local_addr().unwrap());
    let port = redis.port;
    let shared = Arc::new((AtomicBool::new(false), AtomicU32::new(0), AtomicU32::new(0)));
    let for_relay = Arc::clone(&shared);
    tokio::spawn(async move {
        while let Ok((node, _)) = front.accept().await {
            tokio::spawn(relay(node, port, Arc::clone(&for_relay)));
        }
    });
    let load = Load::on(&[("REDIS_URL", url)]).await;
    let (is_lossy, _, lost_batches) = &*shared;
    load.during(async {
        is_lossy.store(true, Ordering::Relaxed);
        eventually(async || lost_batches.load(Ordering::Relaxed) >= BATCHES_TO_LOSE, true).await;
    })
    .await;
    load.check(None).await;
}

/// While lossy, it hangs up in place of the answer to each batch of clicks, and to every seventh other script.
/// It ends that itself, since a longer spell could be logged as several outages.
async fn relay(
    mut node: TcpStream,
    port: u16,
    shared: Arc<(AtomicBool, AtomicU32, AtomicU32)>,
) -> std::io::Result<()> {
    let mut redis = TcpStream::connect(("127.0.0.1", port)).await?;
    let (is_lossy, scripts, lost_batches) = &*shared;
    let mut up = vec![0; 1 << 16];
    let mut down = vec![0; 1 << 16];
    let mut is_doomed = false;
    loop {
        tokio::select! {
            Ok(count @ 1..) = node.read(&mut up) => {
                let text = String::from_utf8_lossy(&up[..count]);
                if is_lossy.load(Ordering::Relaxed) && text.contains("EVALSHA") {
                    let is_batch = text.contains(":batch:");
                    if is_batch && lost_batches.fetch_add(1, Ordering::Relaxed) + 1 >= BATCHES_TO_LOSE {
                        is_lossy.store(false, Ordering::Relaxed);
                    }
                    is_doomed |= is_batch || scripts.fetch_add(1, Ordering::Relaxed) % 7 == 0;
                }
                redis.write_all(&up[..count]).await?;
            }
            Ok(count @ 1..) = redis.read(&mut down) => match is_doomed {
                true => return Ok(()),
                false => node.write_all(&down[..count]).await?,
            },
            else => return Ok(()),
        }
    }
}

#[tokio::test]
async fn a_full_disk_under_sqlite_refuses_links_and_damages_nothing() {
    let mut server = Server::start(&[]);
    let limit_files = |server: &Server, bytes: &str| {
        let mut prlimit = Command::new("prlimit");
        assert!(
            prlimit
                .arg(format!("--pid={}", server.child.pid()))
                .arg(format!("--fsize={bytes}:"))
                .status()
                .unwrap()
                .success()
        );
    };
    limit_files(&server, "400000");
    let mut made = Vec::new();
    let refusal = loop {
        let url = format!("https://example.com/{}/{}", made.len(), "x".repeat(8000));
        match server.shorten(json!({"long_url": url})).await {
            reply if reply.status == 200 => made.push((reply.field("hash"), url)),
            reply => break reply,
        }
        assert!(made.len() < 100);
    };
    assert!(refusal.expect(503).header("X-Error").contains("full"));
    assert!(server.child.output().contains("disk"), "{}", server.child.output());
    for (code, url) in &made {
        assert_eq!(server.visit(code).await.redirect(), (302, url.as_str()));
    }
    limit_files(&server, "unlimited");
    server.code_for("https://example.com/after").await;
    assert!(server.child.stop(Signal::SIGTERM).success());
    let again = Server::start(&[("DATA_DIR", server.folder.path().join("data").to_str().unwrap())]);
    for (code, _) in &made {
        assert_eq!(again.clicks(code).await, Some(1));
    }
}

#[tokio::test]
async fn a_damaged_link_is_named_and_fails_alone() {
    let backend = Backend::sqlite();
    let server = Server::on(&backend);
    let codes = (0..40).map(|n| format!("c{n}")).collect::<Vec<_>>();
    join_all(codes.iter().map(|code| server.name(code, "https://example.com/"))).await;
    backend.write("UPDATE links SET details = '{' WHERE code = 'c20'", "").await;
    let statuses = join_all(codes.iter().map(async |code| server.visit(code).await.status)).await;
    assert_eq!(statuses, [&[302; 20][..], &[503], &[302; 19]].concat());
    assert!(server.child.output().contains("'c20'"));
}
