//! The store's contract. Every test here runs on every store.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures_util::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use waypost::{
    model::{Clicks, Code, Details, DomainId, Link, LinkId, LinkKey, WorkspaceId},
    store::{
        Change, ClickBatch, Collection, FEED_LENGTH, LinkWrite, Partition, Store, Swap, Table, UrlDigest,
        UrlIndexWrite,
    },
};

use crate::support::{backend::Backend, claim, key, link, now, remove};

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
    a_link_is_replaced_only_if_unchanged_and_keeps_its_clicks,
    a_long_list_of_links_is_answered_in_order,
    a_cap_is_exact_among_racers,
    bots_and_the_last_click_are_kept_apart,
    a_record_changes_only_from_the_expected_value,
    records_are_scanned_in_byte_order_within_their_collection,
    racing_updates_of_a_record_all_last,
    a_walk_meets_every_link_of_every_domain,
    a_long_list_of_mixed_swaps_is_answered_in_order,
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
    stream::iter(&links).for_each_concurrent(8, async |link| assert!(claim(store, link).await)).await;
    links
}

async fn clicks(store: &dyn Store, link: &Link) -> u64 {
    store.link(&link.key).await.unwrap().unwrap().clicks.people
}

fn batch(writer: i64, number: i64, links: &[Link], count: u64) -> ClickBatch {
    ClickBatch {
        partition: Partition::default(),
        writer,
        number,
        counts: links.iter().map(|link| (link.into(), people(count))).collect(),
    }
}

fn people(people: u64) -> Clicks {
    Clicks { people, ..Clicks::default() }
}

/// Sends the batch as the writer would: a part to each lane.
async fn send(store: &dyn Store, whole: &ClickBatch) {
    let mut partitions: HashMap<_, Vec<_>> = HashMap::new();
    whole
        .counts
        .iter()
        .for_each(|count| partitions.entry(store.partition(&count.0)).or_default().push(count.clone()));
    for (partition, counts) in partitions {
        store.add_clicks(&[&ClickBatch { partition, counts, ..*whole }]).await.remove(0).unwrap();
    }
}

async fn share(store: &dyn Store, code: &Code, replacing: Option<&Code>) -> Code {
    let share = UrlIndexWrite { url: UrlDigest::of(URL), code: code.clone(), replacing: replacing.cloned() };
    store.put_url_index(&[share]).await.unwrap().remove(0)
}

fn time(millis: i64) -> Option<Timestamp> {
    Timestamp::from_millisecond(millis).ok()
}

async fn a_link_comes_back_as_it_was_stored(backend: Backend) {
    let store = backend.open().await;
    let tenants = Link {
        key: LinkKey { domain: DomainId(i64::MAX), ..key("sale") },
        id: LinkId(i64::MAX),
        workspace: Some(WorkspaceId(7)),
        expires_at: time(4_000_000_000_999),
        clicks: Clicks { people: 5_000_000_000, bots: 2, last: time(5) },
        details: Details { title: Some("\0\"é".to_owned()), position: 9, ..Details::default() },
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
        assert!(claim(&*store, link).await);
    }
    let reopened = backend.open().await;
    send(&*reopened, &batch(1, 1, &links, 1)).await;
    for link in links {
        assert_eq!(
            reopened.link(&link.key).await.unwrap(),
            Some(Link { clicks: Clicks { people: link.clicks.people + 1, ..link.clicks }, ..link })
        );
    }
}

async fn a_claim_never_overwrites_and_is_safe_to_repeat(backend: Backend) {
    let store = backend.open().await;
    let first = [link("sale", "https://example.com/first")];
    assert!(claim(&*store, &first[0]).await);
    send(&*store, &batch(1, 1, &first, 3)).await;

    assert!(!claim(&*store, &link("sale", "https://example.com/second")).await);
    assert!(claim(&*store, &first[0]).await);
    assert_eq!(store.link(&key("sale")).await.unwrap(), Some(Link { clicks: people(3), ..first[0].clone() }));
}

async fn a_release_takes_back_only_its_own_claim(backend: Backend) {
    let store = backend.open().await;
    let own = link("sale", URL);
    claim(&*store, &own).await;
    remove(&*store, &link("sale", URL)).await;
    assert_eq!(store.link(&own.key).await.unwrap().as_ref(), Some(&own));

    let before = store.latest_change().await.unwrap();
    remove(&*store, &own).await;
    assert_eq!(store.link(&own.key).await.unwrap(), None);
    assert_eq!(store.changes_from(before + 1, 10).await.unwrap(), [(before + 1, Change::Link(own.key))]);
}

async fn the_index_changes_only_from_the_expected_code(backend: Backend) {
    let store = backend.open().await;
    let url = UrlDigest::of(URL);
    let [a, b, c] = ["a", "b", "c"].map(|code| Code::parse(code).unwrap());
    assert_eq!(store.codes_for_urls(std::slice::from_ref(&url)).await.unwrap()[0], None);
    for (code, replacing, outcome) in [
        (&a, Some(&c), &a),
        (&a, None, &a),
        (&b, None, &a),
        (&b, Some(&c), &a),
        (&b, Some(&a), &b),
        (&b, Some(&a), &b),
    ] {
        assert_eq!(share(&*store, code, replacing).await, *outcome);
        assert_eq!(
            store.codes_for_urls(std::slice::from_ref(&url)).await.unwrap()[0].as_ref(),
            Some(outcome)
        );
    }
    let other = UrlDigest::of("https://example.org/");
    assert_eq!(
        store
            .codes_for_urls(&[other.clone(), url])
            .await
            .unwrap()
            .iter()
            .map(Option::is_some)
            .collect::<Vec<_>>(),
        [false, true]
    );
    let shares =
        ["x", "y"].map(|code| UrlIndexWrite { url: other.clone(), code: key(code).code, replacing: None });
    assert_eq!(store.put_url_index(&shares).await.unwrap(), [key("x").code, key("x").code]);
}

async fn racers_get_one_winner_and_no_number_twice(backend: Backend) {
    let outcomes = race(&backend, 24, async |store, n| {
        let url = format!("{URL}{n}");
        let won = claim(&*store, &link("prize", &url)).await.then_some(url);
        let shared = share(&*store, &key(&format!("c{n}")).code, None).await;
        (won, shared, store.next_counter(2).await.unwrap())
    })
    .await;

    let winners: Vec<_> = outcomes.iter().filter_map(|(won, ..)| won.clone()).collect();
    assert_eq!(winners, [backend.open().await.link(&key("prize")).await.unwrap().unwrap().url]);
    assert_eq!(outcomes.iter().map(|(_, shared, _)| shared).collect::<HashSet<_>>().len(), 1);
    assert_eq!(
        outcomes.iter().map(|(.., counter)| *counter).collect::<HashSet<_>>(),
        (1..48).step_by(2).collect()
    );
}

async fn a_batch_counts_once_however_often_it_arrives(backend: Backend) {
    let store = backend.open().await;
    let links = claim_many(&*store, 500).await;
    // Sent twice, then a later one, then the first again as a delayed packet would bring it.
    for (writer, number, count) in [(1, 1, 1), (1, 1, 1), (1, 2, 10), (1, 1, 1), (2, 1, 100)] {
        send(&*store, &batch(writer, number, &links, count)).await;
    }
    for link in &links {
        assert_eq!(clicks(&*store, link).await, 111, "{:?}", link.key);
    }
}

async fn a_batch_skips_links_that_are_gone_or_replaced(backend: Backend) {
    let store = backend.open().await;
    let links = claim_many(&*store, 3).await;
    let successor = link("link-1", URL);
    remove(&*store, &links[0]).await;
    remove(&*store, &links[1]).await;
    claim(&*store, &successor).await;
    let gone_from_ufus = Link { id: LinkId::UFUS, ..link("old", URL) };

    send(&*store, &batch(1, 1, &[&links[..], &[gone_from_ufus]].concat(), 4)).await;
    assert_eq!([clicks(&*store, &successor).await, clicks(&*store, &links[2]).await], [0, 4]);
    for code in ["link-0", "old"] {
        assert!(claim(&*store, &link(code, URL)).await, "the batch left something at {code}");
    }
}

async fn racing_batches_lose_nothing(backend: Backend) {
    let store = backend.open().await;
    let links = Arc::new(claim_many(&*store, 30).await);
    // Each writer's batch is sent by two racers, as when a retry overtakes the first try.
    race(&backend, 16, |store, n| {
        let batch = batch(n as i64 / 2, 1, &links, 1);
        async move { send(&*store, &batch).await }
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
            claim(&*store, &link).await;
            remove(&*store, &link).await;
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
        remove(&*store, &link).await;
    }

    let (oldest, change) = store.changes_from(0, 1).await.unwrap().remove(0);
    assert!((2..=301).contains(&oldest), "{oldest}");
    assert_eq!(change, Change::Everything);
}

async fn a_link_is_replaced_only_if_unchanged_and_keeps_its_clicks(backend: Backend) {
    let store = backend.open().await;
    let replace = async |old: &Link, new: &Link| {
        store.put_link(LinkWrite { link: new.clone(), replacing: Some(old.revision) }).await.unwrap()
    };
    let first = Link { expires_at: time(9), ..link("sale", URL) };
    let second = Link { expires_at: None, url: format!("{URL}2"), ..first.clone().next_revision() };
    assert!(!replace(&first, &second).await, "there is nothing to replace yet");
    claim(&*store, &first).await;
    send(&*store, &batch(1, 1, std::slice::from_ref(&first), 3)).await;

    assert!(replace(&first, &second).await && replace(&first, &second).await);
    assert!(!replace(&first, &first.clone().next_revision()).await);
    assert_eq!(store.link(&first.key).await.unwrap(), Some(Link { clicks: people(3), ..second.clone() }));
    assert_eq!(store.changes_from(1, 1).await.unwrap(), [(1, Change::Link(first.key.clone()))]);

    let successor = link("sale", URL);
    assert!(replace(&second, &successor).await);
    assert_eq!(store.link(&first.key).await.unwrap().as_ref(), Some(&successor));
    let wins = race(&backend, 12, |store, _| {
        let write =
            LinkWrite { link: successor.clone().next_revision(), replacing: Some(successor.revision) };
        async move { store.put_link(write).await.unwrap() }
    });
    assert_eq!(wins.await.into_iter().filter(|won| *won).count(), 1);
}

async fn a_long_list_of_links_is_answered_in_order(backend: Backend) {
    let store = backend.open().await;
    let mut stored: Vec<_> = (0..700).map(|n| link(&format!("{}", n * 37 % 700), URL)).collect();
    let writes: Vec<_> =
        stored.iter().map(|link| LinkWrite { link: link.clone(), replacing: None }).collect();
    stored[600] = link(stored[600].key.code.as_str(), URL);
    claim(&*store, &stored[600]).await;
    assert_eq!(store.put_links(&writes).await.unwrap(), (0..700).map(|n| n != 600).collect::<Vec<_>>());

    store.remove_links(&stored[..300].iter().map(Into::into).collect::<Vec<_>>()).await.unwrap();
    let keys: Vec<_> = stored.iter().map(|link| link.key.clone()).collect();
    let expected: Vec<_> =
        stored.into_iter().enumerate().map(|(n, link)| (n >= 300).then_some(link)).collect();
    assert_eq!(store.links(&keys).await.unwrap(), expected);
    assert_eq!(store.likely_absent_links(&keys).await.unwrap(), expected);
    assert_eq!(store.links(&[]).await.unwrap(), []);
}

async fn a_cap_is_exact_among_racers(backend: Backend) {
    let store = backend.open().await;
    let capped = link("capped", URL);
    assert!(!store.take_click(&(&capped).into(), 10, now()).await.unwrap(), "it is not there yet");
    claim(&*store, &capped).await;
    assert!(
        !store.take_click(&(&link("capped", URL)).into(), 10, now()).await.unwrap(),
        "that is another link"
    );

    let taken = race(&backend, 40, |store, _| {
        let link = (&capped).into();
        async move { store.take_click(&link, 10, now()).await.unwrap() }
    });
    assert_eq!(taken.await.into_iter().filter(|taken| *taken).count(), 10);
    let clicks = store.link(&capped.key).await.unwrap().unwrap().clicks;
    assert_eq!((clicks.people, clicks.last.is_some()), (10, true));
}

async fn bots_and_the_last_click_are_kept_apart(backend: Backend) {
    let store = backend.open().await;
    let sale = link("sale", URL);
    claim(&*store, &sale).await;
    for (writer, people, bots, last) in
        [(1, 0, 2, None), (2, 1, 0, time(2000)), (3, 1, 1, time(1000)), (4, 0, 1, None)]
    {
        send(
            &*store,
            &ClickBatch {
                counts: vec![((&sale).into(), Clicks { people, bots, last })],
                ..batch(writer, 1, &[], 0)
            },
        )
        .await;
    }
    assert_eq!(
        store.link(&sale.key).await.unwrap().unwrap().clicks,
        Clicks { people: 2, bots: 4, last: time(2000) }
    );
}

async fn a_record_changes_only_from_the_expected_value(backend: Backend) {
    let store = backend.open().await;
    let things = Collection { is_followed: true, ..Collection::named("things") };
    let keys = ["a key".to_owned(), "absent".to_owned()];
    for (expected, wanted, after) in [
        (Some("x"), Some("a"), None),
        (None, Some("a"), Some("a")),
        (None, Some("a"), Some("a")),
        (None, Some("b"), Some("a")),
        (Some("x"), None, Some("a")),
        (Some("a"), Some("b"), Some("b")),
        (Some("b"), None, None),
        (Some("b"), None, None),
    ] {
        let swap =
            Swap { key: keys[0].clone(), expected: expected.map(Into::into), wanted: wanted.map(Into::into) };
        assert_eq!(
            store.swap(&things, &[swap]).await.unwrap(),
            [wanted == after],
            "{expected:?} to {wanted:?}"
        );
        assert_eq!(store.records(&things, &keys).await.unwrap(), [after.map(Into::into), None]);
        assert_eq!(store.count(&things).await.unwrap(), after.iter().len() as u64);
    }
    let changes = store.changes_from(1, 100).await.unwrap();
    let change = Change::Record { collection: "things".to_owned(), key: keys[0].clone() };
    assert!(changes.len() >= 3 && changes.iter().all(|(_, seen)| *seen == change), "{changes:?}");
}

async fn records_are_scanned_in_byte_order_within_their_collection(backend: Backend) {
    let store = backend.open().await;
    let table =
        |workspace: i64| Table::<usize>::new(&*store, Collection::named(&format!("things:{workspace}")));
    let mut keys: Vec<_> = ["1/B", "1/a", "1/a-b", "1/a.b", "1/ab", "1/é", "10/a"].map(String::from).into();
    keys.extend((0..1100).map(|n| format!("2/{n:04}")));
    table(1).swap(keys.iter().enumerate().rev().map(|(n, key)| (key.clone(), None, Some(n)))).await.unwrap();
    table(2).insert("1/a", 99).await.unwrap();

    assert_eq!(table(1).values("1/").await.unwrap(), [0, 1, 2, 3, 4, 5]);
    assert_eq!(
        table(1).page("1/", "1/a", 2).await.unwrap(),
        [("1/a-b".to_owned(), 2), ("1/a.b".to_owned(), 3)]
    );
    assert_eq!(table(1).values("").await.unwrap(), Vec::from_iter(0..keys.len()));
    assert_eq!(table(1).get_many(&keys).await.unwrap(), Vec::from_iter((0..keys.len()).map(Some)));
    assert_eq!((table(2).count().await.unwrap(), table(3).values("").await.unwrap()), (1, vec![]));
    assert_eq!(store.latest_change().await.unwrap(), 0, "nobody follows these");
}

async fn racing_updates_of_a_record_all_last(backend: Backend) {
    race(&backend, 20, async |store, n| {
        let add = |all: Option<Vec<usize>>| {
            Ok::<_, waypost::store::StoreError>(Some([all.unwrap_or_default(), vec![n]].concat()))
        };
        Table::new(&*store, Collection::named("lists")).update("one", add).await.unwrap();
    })
    .await;
    let all = Table::<HashSet<usize>>::new(&*backend.open().await, Collection::named("lists"))
        .get("one")
        .await
        .unwrap();
    assert_eq!(all, Some((0..20).collect()));
}

async fn a_walk_meets_every_link_of_every_domain(backend: Backend) {
    let store = backend.open().await;
    assert_eq!(walk(&*store).await, HashMap::new());
    let on_a_domain = |n: usize| {
        let code = format!("{}{}", ["a", "B", "größe/"][n % 3], n / 12);
        Link::new(
            LinkKey { domain: DomainId([0, 7, 10, i64::MAX][n % 4]), ..key(&code) },
            None,
            URL.to_owned(),
            now(),
        )
    };
    let links: Vec<_> = (0..2400).map(on_a_domain).collect();
    for links in links.chunks(200) {
        let writes: Vec<_> =
            links.iter().map(|link| LinkWrite { link: link.clone(), replacing: None }).collect();
        assert!(!store.put_links(&writes).await.unwrap().contains(&false));
    }
    // What is stored beside the links is no link.
    send(&*store, &batch(1, 1, &links[..1], 1)).await;
    assert!(store.take_click(&(&links[1]).into(), 5, now()).await.unwrap());
    assert_eq!(walk(&*store).await, links.into_iter().map(|link| (link.key, link.id)).collect());
}

async fn walk(store: &dyn Store) -> HashMap<LinkKey, LinkId> {
    let mut met = HashMap::new();
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let (links, next) = store.scan_links(&after).await.unwrap();
        met.extend(links.into_iter().map(|link| (link.key, link.id)));
        cursor = next;
    }
    met
}

async fn a_long_list_of_mixed_swaps_is_answered_in_order(backend: Backend) {
    let store = backend.open().await;
    let table = Table::<u8>::new(&*store, Collection::named("things"));
    // What a key holds, its swaps with their answers, and what it holds afterwards.
    let cases = [
        (None, vec![(None, Some(1), true)], Some(1)),
        (Some(1), vec![(Some(1), Some(2), true)], Some(2)),
        (Some(1), vec![(Some(1), None, true)], None),
        (Some(1), vec![(Some(9), Some(2), false)], Some(1)),
        (Some(1), vec![(Some(9), None, false)], Some(1)),
        (Some(1), vec![(None, Some(2), false)], Some(1)),
        (None, vec![(Some(1), Some(2), false)], None),
        (Some(2), vec![(Some(1), Some(2), true)], Some(2)),
        (None, vec![(None, Some(1), true), (None, Some(2), false)], Some(1)),
        (Some(1), vec![(Some(1), Some(2), true), (Some(1), Some(3), false)], Some(2)),
    ];
    // Not in the order of the keys, which a store may prefer.
    let keys: Vec<_> = (0..720).map(|n| format!("{:03}", n * 7 % 720)).collect();
    let all = || keys.iter().zip(cases.iter().cycle());
    table.swap(all().map(|(key, case)| (key.clone(), None, case.0))).await.unwrap();
    let swaps: Vec<_> = all().flat_map(|(key, case)| case.1.iter().map(move |swap| (key, *swap))).collect();
    let answers =
        table.swap(swaps.iter().map(|(key, swap)| (key.to_string(), swap.0, swap.1))).await.unwrap();
    assert_eq!(answers.len(), swaps.len());
    for (place, ((key, swap), answer)) in swaps.iter().zip(answers).enumerate() {
        assert_eq!(answer, swap.2, "swap {place}, of {key}: {swap:?}");
    }
    assert_eq!(table.get_many(&keys).await.unwrap(), Vec::from_iter(all().map(|(_, case)| case.2)));
    assert_eq!(table.count().await.unwrap(), all().filter(|(_, case)| case.2.is_some()).count() as u64);
}
