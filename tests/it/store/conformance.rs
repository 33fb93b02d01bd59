//! The store's contract. Every test here runs on every store.

use std::{collections::HashSet, sync::Arc};

use futures_util::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use waypost::{
    model::{Code, DomainId, Link, LinkId, LinkKey, WorkspaceId},
    store::{Change, ClickBatch, FEED_LENGTH, Store, UrlDigest},
};

use crate::support::{backend::Backend, key, link, target};

on_every_store!(
    a_link_comes_back_as_it_was_stored,
    a_claim_never_overwrites_and_is_safe_to_repeat,
    a_release_takes_back_only_its_own_claim,
    the_index_changes_only_from_the_expected_code,
    racers_get_one_winner_and_no_number_twice,
    a_batch_counts_once_however_often_it_arrives,
    a_batch_skips_links_that_are_gone_or_replaced,
    racing_batches_lose_nothing,
    the_feed_has_no_gaps_while_writers_race,
    the_feed_is_trimmed,
);

const URL: &str = "https://example.com/";

/// Runs the jobs at once, spread over stores opened at once, as several nodes would.
async fn race<T, F>(backend: &Backend, count: usize, job: impl Fn(Arc<dyn Store>, usize) -> F) -> Vec<T>
where
    T: Send + 'static,
    F: Future<Output = T> + Send + 'static,
{
    let nodes = join_all((0..3).map(|_| backend.open())).await;
    let tasks = (0..count).map(|n| tokio::spawn(job(Arc::clone(&nodes[n % nodes.len()]), n)));
    join_all(tasks).await.into_iter().map(Result::unwrap).collect()
}

async fn claim_many(store: &dyn Store, count: usize) -> Vec<Link> {
    let links: Vec<_> = (0..count).map(|n| link(&format!("link-{n}"), URL)).collect();
    stream::iter(&links).for_each_concurrent(8, async |link| assert!(store.claim(link).await.unwrap())).await;
    links
}

async fn clicks(store: &dyn Store, link: &Link) -> u64 {
    store.link(&link.key).await.unwrap().unwrap().clicks
}

fn batch(writer: i64, number: i64, links: &[Link], count: u64) -> ClickBatch {
    ClickBatch { writer, number, counts: links.iter().map(|link| (target(link), count)).collect() }
}

async fn a_link_comes_back_as_it_was_stored(backend: Backend) {
    let store = backend.open().await;
    let tenants = Link {
        key: LinkKey { domain: DomainId(i64::MAX), ..key("sale") },
        id: LinkId(i64::MAX),
        workspace: Some(WorkspaceId(7)),
        expires_at: Some(Timestamp::from_millisecond(4_000_000_000_999).unwrap()),
        clicks: 5_000_000_000,
        ..link("sale", "https://example.com/tenant")
    };
    let links = [
        link("sale", "https://example.com/root"),
        link("Sale", "https://example.com/'; DROP TABLE links; --"),
        link("größe/🎉", &format!("https://example.com/{}", "é".repeat(8000))),
        link("007", URL),
        link("7", URL),
        tenants,
    ];
    for link in &links {
        assert_eq!(store.link(&link.key).await.unwrap(), None);
        assert!(store.claim(link).await.unwrap());
    }
    let reopened = backend.open().await;
    reopened.add_clicks(&batch(1, 1, &links, 1)).await.unwrap();
    for link in links {
        assert_eq!(reopened.link(&link.key).await.unwrap(), Some(Link { clicks: link.clicks + 1, ..link }));
    }
}

async fn a_claim_never_overwrites_and_is_safe_to_repeat(backend: Backend) {
    let store = backend.open().await;
    let first = [link("sale", "https://example.com/first")];
    assert!(store.claim(&first[0]).await.unwrap());
    store.add_clicks(&batch(1, 1, &first, 3)).await.unwrap();

    assert!(!store.claim(&link("sale", "https://example.com/second")).await.unwrap());
    assert!(store.claim(&first[0]).await.unwrap());
    assert_eq!(store.link(&key("sale")).await.unwrap(), Some(Link { clicks: 3, ..first[0].clone() }));
}

async fn a_release_takes_back_only_its_own_claim(backend: Backend) {
    let store = backend.open().await;
    let own = link("sale", URL);
    store.claim(&own).await.unwrap();
    store.release(&link("sale", URL)).await.unwrap();
    assert_eq!(store.link(&own.key).await.unwrap().as_ref(), Some(&own));

    let before = store.latest_change().await.unwrap();
    store.release(&own).await.unwrap();
    assert_eq!(store.link(&own.key).await.unwrap(), None);
    assert_eq!(store.changes_from(before + 1, 10).await.unwrap(), [(before + 1, Change::Link(own.key))]);
}

async fn the_index_changes_only_from_the_expected_code(backend: Backend) {
    let store = backend.open().await;
    let url = UrlDigest::of(URL);
    let [a, b, c] = ["a", "b", "c"].map(|code| Code::parse(code).unwrap());
    assert_eq!(store.shared_code(&url).await.unwrap(), None);
    for (code, replacing, outcome) in [
        (&a, Some(&c), &a),
        (&a, None, &a),
        (&b, None, &a),
        (&b, Some(&c), &a),
        (&b, Some(&a), &b),
        (&b, Some(&a), &b),
    ] {
        assert_eq!(store.share(&url, code, replacing).await.unwrap(), *outcome);
        assert_eq!(store.shared_code(&url).await.unwrap().as_ref(), Some(outcome));
    }
    assert_eq!(store.shared_code(&UrlDigest::of("https://example.org/")).await.unwrap(), None);
}

async fn racers_get_one_winner_and_no_number_twice(backend: Backend) {
    let outcomes = race(&backend, 24, async |store, n| {
        let url = format!("{URL}{n}");
        let won = store.claim(&link("prize", &url)).await.unwrap().then_some(url);
        let shared = store.share(&UrlDigest::of(URL), &key(&format!("c{n}")).code, None).await.unwrap();
        (won, shared, store.next_counter().await.unwrap())
    })
    .await;

    let winners: Vec<_> = outcomes.iter().filter_map(|(won, ..)| won.clone()).collect();
    assert_eq!(winners, [backend.open().await.link(&key("prize")).await.unwrap().unwrap().url]);
    assert_eq!(outcomes.iter().map(|(_, shared, _)| shared).collect::<HashSet<_>>().len(), 1);
    assert_eq!(outcomes.iter().map(|(.., counter)| *counter).collect::<HashSet<_>>(), (1..=24).collect());
}

async fn a_batch_counts_once_however_often_it_arrives(backend: Backend) {
    let store = backend.open().await;
    let links = claim_many(&*store, 500).await;
    // Sent twice, then a later one, then the first again as a delayed packet would bring it.
    for (writer, number, count) in [(1, 1, 1), (1, 1, 1), (1, 2, 10), (1, 1, 1), (2, 1, 100)] {
        store.add_clicks(&batch(writer, number, &links, count)).await.unwrap();
    }
    for link in &links {
        assert_eq!(clicks(&*store, link).await, 111, "{:?}", link.key);
    }
}

async fn a_batch_skips_links_that_are_gone_or_replaced(backend: Backend) {
    let store = backend.open().await;
    let links = claim_many(&*store, 3).await;
    let successor = link("link-1", URL);
    store.release(&links[0]).await.unwrap();
    store.release(&links[1]).await.unwrap();
    store.claim(&successor).await.unwrap();
    let gone_from_ufus = Link { id: LinkId::UFUS, ..link("old", URL) };

    store.add_clicks(&batch(1, 1, &[&links[..], &[gone_from_ufus]].concat(), 4)).await.unwrap();
    assert_eq!([clicks(&*store, &successor).await, clicks(&*store, &links[2]).await], [0, 4]);
    for code in ["link-0", "old"] {
        assert!(store.claim(&link(code, URL)).await.unwrap(), "the batch left something at {code}");
    }
}

async fn racing_batches_lose_nothing(backend: Backend) {
    let store = backend.open().await;
    let links = Arc::new(claim_many(&*store, 30).await);
    // Each writer's batch is sent by two racers, as when a retry overtakes the first try.
    race(&backend, 16, |store, n| {
        let batch = batch(n as i64 / 2, 1, &links, 1);
        async move { store.add_clicks(&batch).await.unwrap() }
    })
    .await;
    for link in links.iter() {
        assert_eq!(clicks(&*store, link).await, 8);
    }
}

async fn the_feed_has_no_gaps_while_writers_race(backend: Backend) {
    let store = backend.open().await;
    assert_eq!((store.latest_change().await.unwrap(), store.changes_from(0, 10).await.unwrap()), (0, vec![]));
    let write = race(&backend, 12, async |store, n| {
        for round in 0..5 {
            let link = link(&format!("é-{}", n * 5 + round), URL);
            store.claim(&link).await.unwrap();
            store.release(&link).await.unwrap();
        }
    });
    let follow = async {
        let mut seen = Vec::new();
        while seen.len() < 60 {
            for (number, change) in store.changes_from(seen.len() as u64 + 1, 7).await.unwrap() {
                seen.push(change);
                assert_eq!(number, seen.len() as u64);
            }
        }
        seen
    };
    let (_, seen) = tokio::join!(write, follow);
    assert!((0..60).all(|n| seen.contains(&Change::Link(key(&format!("é-{n}"))))));
    assert_eq!(store.latest_change().await.unwrap(), 60);
}

async fn the_feed_is_trimmed(backend: Backend) {
    let store = backend.open().await;
    let filler = FEED_LENGTH + 290;
    let sql = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {filler})
         INSERT INTO changes SELECT i, 'from a later release' FROM n;
         UPDATE counters SET value = {filler} WHERE name = 'changes'"
    );
    let redis = format!(
        "EVAL \"for i = 1, {filler} do redis.call('XADD', KEYS[1], '0-*', 'change', 'later') end\" 1 ufus:changes"
    );
    backend.write(&sql, &redis).await;
    for link in claim_many(&*store, 10).await {
        store.release(&link).await.unwrap();
    }

    let (oldest, change) = store.changes_from(0, 1).await.unwrap().remove(0);
    assert!((2..=301).contains(&oldest), "{oldest}");
    assert_eq!(change, Change::Everything);
}
