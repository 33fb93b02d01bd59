//! Stores that fail under two busy nodes. Each test ends by comparing what was acknowledged with what is stored.

mod cache;
mod cluster;
mod sentinel;
mod single;

use std::cell::{Cell, RefCell};

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{
    eventually,
    server::{Ask, Server},
    tenant::{Tenant, path_of},
};

const WARM_LINKS: usize = 12;
const CAP: u64 = 1_000_000;

struct Load {
    nodes: [Server; 2],
    settings: Vec<(&'static str, String)>,
    key: String,
    /// The last has a cap.
    warm: Vec<Value>,
    clicks: [Cell<u64>; WARM_LINKS],
    /// Each short link's code and URL.
    made: RefCell<Vec<(String, String)>>,
    /// Creates and capped visits that were answered 503.
    refused: Cell<u64>,
    is_over: Cell<bool>,
}

fn start(settings: &[(&'static str, String)]) -> Server {
    let settings = settings.iter().map(|(name, value)| (*name, value.as_str()));
    Server::start(&settings.chain([("RATE_LIMIT_KEY", "0")]).collect::<Vec<_>>())
}

fn bump(count: &Cell<u64>) {
    count.set(count.get() + 1);
}

/// What a node says while its store is away.
async fn asks_callers_to_come_back(node: &Server) {
    let (cold, create, ready) = tokio::join!(
        node.visit("cold"),
        node.shorten(json!({"long_url": "example.org"})),
        node.visit("readyz")
    );
    assert!(cold.text.contains("Back in a moment"), "{cold:?}");
    for reply in [cold, create, ready] {
        assert_ne!(reply.expect(503).header("Retry-After"), "");
    }
    node.visit("healthz").await.expect(200);
    assert!(node.child.output().contains("the store failed"), "{}", node.child.output());
}

impl Load {
    async fn on(settings: &[(&'static str, String)]) -> Self {
        let nodes = [start(settings), start(settings)];
        let tenant = nodes[0].tenant("acme").await;
        nodes[1].until_served(&tenant.home()).await;
        let mut warm = Vec::new();
        for n in 1..=WARM_LINKS {
            warm.push(tenant.link(json!({"max_clicks": (n == WARM_LINKS).then_some(CAP)})).await);
            for node in &nodes {
                node.follow(&warm[n - 1], "").reply().await.expect(302);
            }
        }
        let key = tenant.key.clone();
        let clicks = std::array::from_fn(|_| Cell::new(2));
        let made = RefCell::default();
        Self {
            nodes,
            settings: settings.to_vec(),
            key,
            warm,
            clicks,
            made,
            refused: 0.into(),
            is_over: false.into(),
        }
    }

    fn tenant<'a>(&self, server: &'a Server) -> Tenant<'a> {
        Tenant { server, name: "acme".to_owned(), key: self.key.clone() }
    }

    /// Keeps both nodes busy while the story goes on.
    async fn during(&self, story: impl Future) {
        let visit = async |node: &Server, places: std::ops::Range<usize>| {
            for place in places.cycle().take_while(|_| !self.is_over.get()) {
                match node.follow(&self.warm[place], "").reply().await.status {
                    302 => bump(&self.clicks[place]),
                    503 if place == WARM_LINKS - 1 => bump(&self.refused),
                    status => panic!("a warm link answered {status}:\n{}", node.child.output()),
                }
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        let create = async |node: &Server| {
            for n in (0..).take_while(|_| !self.is_over.get()) {
                let url = format!("https://example.com/{}/{n}", node.port);
                let (reply, field) = match n % 2 {
                    0 => (node.shorten(json!({"long_url": url})).await, "hash"),
                    _ => (self.tenant(node).try_link(json!({"url": url})).await, "code"),
                };
                match reply.status {
                    200 | 201 => self.made.borrow_mut().push((reply.field(field), url)),
                    _ => _ = (reply.expect(503), bump(&self.refused)),
                }
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        let keep_busy = async |node| {
            tokio::join!(
                visit(node, 0..WARM_LINKS - 1),
                visit(node, WARM_LINKS - 1..WARM_LINKS),
                create(node)
            )
        };
        let tell = async {
            self.until_made(10).await;
            story.await;
            self.until_made(30).await;
            self.is_over.set(true);
        };
        tokio::join!(join_all(self.nodes.iter().map(keep_busy)), tell);
    }

    async fn until_made(&self, more: usize) {
        let wanted = self.made.borrow().len() + more;
        eventually(async || self.made.borrow().len() >= wanted, true).await;
    }

    async fn until_ready(&self, status: u16) {
        for node in &self.nodes {
            eventually(async || node.visit("readyz").await.status, status).await;
        }
    }

    /// Where the store syncs, nothing is lost. Elsewhere clicks may be, and the links at the places `unsynced`.
    async fn check(mut self, unsynced: Option<std::ops::Range<usize>>) {
        for node in &mut self.nodes {
            assert!(node.child.stop(Signal::SIGTERM).success(), "{}", node.child.output());
            assert!(node.child.output().matches("the store failed").count() <= 1, "{}", node.child.output());
        }
        let server = start(&self.settings);
        let made = self.made.take();
        for (place, (code, url)) in made.iter().enumerate() {
            if !unsynced.as_ref().is_some_and(|places| places.contains(&place)) {
                assert_eq!(
                    server
                        .request(reqwest::Method::HEAD, "sho.example", &format!("/{code}"))
                        .reply()
                        .await
                        .redirect(),
                    (302, url.as_str())
                );
            }
        }
        for (link, acknowledged) in self.warm.iter().zip(self.clicks.iter().map(Cell::get)) {
            let path = path_of(link);
            let count =
                async |path: &str| self.tenant(&server).get(path).await.json()["clicks"].as_u64().unwrap();
            let total = count(&path).await;
            let in_stats = count(&format!("{path}/stats")).await;
            // A capped click is taken before its visitor is answered, and the answer may be lost.
            let most = acknowledged + if link["max_clicks"].is_null() { 0 } else { self.refused.get() };
            let least = if unsynced.is_some() { 1 } else { acknowledged };
            assert!((least..=most).contains(&total), "{total} clicks for {acknowledged} visits");
            assert!(
                (least..=acknowledged).contains(&in_stats),
                "{in_stats} in the stats for {acknowledged} visits"
            );
        }
    }

    /// The store fails until both nodes have noticed, and then comes back whole.
    async fn survives<S>(self, store: &mut S, fail: impl AsyncFn(&mut S), mend: impl AsyncFn(&mut S)) {
        self.during(async {
            fail(store).await;
            self.until_ready(503).await;
            join_all(self.nodes.iter().map(asks_callers_to_come_back)).await;
            mend(store).await;
            self.until_ready(200).await;
        })
        .await;
        // The clicks of the outage are written without a stop to force them.
        let tenant = self.tenant(&self.nodes[0]);
        let path = path_of(&self.warm[0]);
        eventually(async || tenant.get(&path).await.json()["clicks"].clone(), self.clicks[0].get()).await;
        self.check(None).await;
    }
}
